"""Nullspace projection: remove what a linear model could learn about the group."""
