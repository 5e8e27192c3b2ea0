"""The partner's program."""

# First: it turns off the telemetry that Flower sets up when imported.
from fedfair import __version__

__all__ = ["__version__"]
