"""What users call from Python: simulations, analyses and the scikit-learn estimators."""
