"""Fitted trees, as sites evaluate them and as XGBoost reads them."""
