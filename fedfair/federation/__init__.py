"""Questions, sums and the Flower apps that carry them."""
