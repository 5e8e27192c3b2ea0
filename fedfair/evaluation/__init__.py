"""Metrics, audits, selection and explanation, all from counts."""
