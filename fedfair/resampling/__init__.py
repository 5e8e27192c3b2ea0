"""Resamplers, one a file. Each is a subclass of `fedfair.data.dataset.Resampler`."""

RESAMPLERS: dict[str, str] = {}
