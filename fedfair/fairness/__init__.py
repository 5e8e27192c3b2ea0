"""Fairness methods, one a file. Each is a subclass of `method.Method`."""

from typing import Literal, NamedTuple


class Entry(NamedTuple):
    method: str
    needs_group: Literal["never", "in training", "at decision time"]
    kinds: tuple[str, ...] = ("trees", "nets")


METHODS = {
    "none": Entry("fedfair.fairness.method:Method", "never"),
    "reweight": Entry("fedfair.fairness.reweight:Reweight", "in training"),
    "thresholds": Entry("fedfair.fairness.thresholds:Thresholds", "at decision time"),
}
