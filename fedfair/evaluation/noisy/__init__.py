"""Figures from noisy counts, with the noise in their intervals."""
