"""Differential privacy: what one customer can add to an answer, and what an answer costs."""
