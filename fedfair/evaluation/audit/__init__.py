"""Who a model's flags fall on: every group's rates, the five ratios and the ranges."""
