"""Faults that a user can put right."""


class FedfairError(ValueError):
    """Says what is wrong, where, and what to do.

    A message may quote a cell, so a deployed site never passes it on. It sends `shareable`, the
    same fault told without any of its data.
    """

    def __init__(self, message: str, *, shareable: str | None = None) -> None:
        super().__init__(message)
        self.shareable = shareable


class NotEnoughData(FedfairError):
    """The rows hold too few positives or negatives for what was asked."""


def refusal(reason: str) -> FedfairError:
    """A fault that quotes no data, so that the coordinator may be told it."""
    return FedfairError(reason, shareable=reason)


class FedfairWarning(UserWarning):
    """A doubt about the rows given to a model or an audit."""
