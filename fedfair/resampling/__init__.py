"""Resamplers."""
