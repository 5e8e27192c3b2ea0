"""Fairness methods, one a file. Each is a subclass of `method.Method`."""

from fedfair.catalog import METHODS, Entry

__all__ = ["METHODS", "Entry"]
