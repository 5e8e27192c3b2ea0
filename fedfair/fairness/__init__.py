"""Fairness methods, one a file. Each is a subclass of `method.Method`."""

from typing import Literal, NamedTuple


class Entry(NamedTuple):
    method: str
    needs_group: Literal["never", "in training", "at decision time"]
    kinds: tuple[str, ...] = ("trees", "nets")


METHODS = {
    "none": Entry("fedfair.fairness.method:Method", "never"),
    "reweight": Entry("fedfair.fairness.reweight:Reweight", "in training"),
    "adversarial": Entry("fedfair.fairness.adversarial:Adversarial", "in training", ("nets",)),
    "fairfed": Entry("fedfair.fairness.fairfed:FairFed", "in training", ("nets",)),
    "sure": Entry("fedfair.fairness.sure.method:Sure", "never"),
    "nullspace": Entry("fedfair.fairness.nullspace.method:Nullspace", "in training"),
    "thresholds": Entry("fedfair.fairness.thresholds:Thresholds", "at decision time"),
}
