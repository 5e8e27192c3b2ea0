"""Fitted nets: logistic regression and neural networks."""
