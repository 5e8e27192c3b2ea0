"""Logistic regression and neural networks, trained by local steps whose updates are summed."""
