"""Atomic outputs, and stored documents with their format's version."""
