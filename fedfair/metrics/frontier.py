"""The frontier of TPR against a fairness ratio."""

from collections.abc import Iterable
from typing import TypeAlias

Point: TypeAlias = tuple[float | None, float | None]


def undominated(point: Point, rivals: Iterable[Point]) -> bool:
    """Whether no rival is as good on both figures and better on one. Unknown figures never win."""
    tpr, ratio = point
    if tpr is None or ratio is None:
        return False
    known = [(a, b) for a, b in rivals if a is not None and b is not None]
    return not any(a >= tpr and b >= ratio and (a, b) != point for a, b in known)
