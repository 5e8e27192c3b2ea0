"""Training from noisy sums, each of which one customer can move only so far."""
