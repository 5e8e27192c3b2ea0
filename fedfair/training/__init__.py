"""From the sites' rows to a study: set-up, fitting, stopping, and the trainers."""

from fedfair.training.loop import federated_study

__all__ = ["federated_study"]
