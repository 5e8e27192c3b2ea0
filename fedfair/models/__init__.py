"""Fitted models: how they score rows, and how they are saved."""

from fedfair.catalog import FAMILIES, SCORERS

__all__ = ["FAMILIES", "SCORERS"]
