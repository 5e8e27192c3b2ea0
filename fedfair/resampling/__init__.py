"""Resamplers, one a file. Each is a subclass of `fedfair.schema.dataset.Resampler`."""

from fedfair.catalog import RESAMPLERS

__all__ = ["RESAMPLERS"]
