"""Boxes in feature space, and the two things that a site does with them: count and weigh."""

from typing import Self, TypeAlias

import numpy as np
from pydantic import model_validator

from fedfair.data.hashing import sampled
from fedfair.data.sites import Site
from fedfair.fairness.method import Weighting
from fedfair.federation.questions import Question, Sums
from fedfair.models.scorer import Scorer
from fedfair.schema.dataset import Dataset
from fedfair.schema.edges import MAX_BINS
from fedfair.schema.part import Part
from fedfair.threads import kernel

Side: TypeAlias = tuple[int, int, int]
"""A feature, and the first and last of its bins that are inside."""
Box: TypeAlias = tuple[Side, ...]
MAX_SIDES = 3
_SALT = 0xB0C5


def inside(box: Box, bins: np.ndarray) -> np.ndarray:
    rows = np.ones(bins.shape[1], bool)
    for feature, first, last in box:
        rows &= bins[feature] - np.uint8(first) <= last - first  # Lower bins wrap around.
    return rows


class CountErrors(Question, family="fairness"):
    """The training rows in each box, by feature, bin, and whether a score of 0.5 is wrong."""

    dataset: Dataset
    scorer: Scorer
    boxes: tuple[Box, ...]
    share: float
    """Of the rows that are counted. It is the same sample in every round."""

    def answer(self, site: Site) -> Sums:
        part = _sample(self.dataset.part(site, "train"), self.share)
        wrong = ((self.scorer.margins(part) >= 0) != part.labels).view(np.uint8)
        counts = np.zeros((len(self.boxes), len(part.bins), MAX_BINS + 1, 2), np.int64)
        for box, of_box in zip(self.boxes, counts, strict=True):
            _count(part.bins, np.flatnonzero(inside(box, part.bins)), wrong, of_box)
        return {"counts": counts}


class BoxWeights(Weighting):
    """1, plus the extra weight of each box that holds the row."""

    sides: np.ndarray
    """Boxes by sides by (feature, first, last). A box with fewer sides repeats one."""
    extras: np.ndarray

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        if not (
            self.extras.ndim == 1
            and self.sides.shape == (len(self.extras), MAX_SIDES, 3)
            and self.sides.dtype == np.uint32
        ):
            raise ValueError("the boxes have a bad shape")
        return self

    @classmethod
    def of(cls, extras: dict[Box, float]) -> Self:
        sides = np.array([(box * MAX_SIDES)[:MAX_SIDES] for box in extras], np.uint32)
        return cls(sides=sides, extras=np.array(list(extras.values()), np.float32))

    def weights(self, part: Part) -> np.ndarray:
        def build() -> np.ndarray:
            if self.sides[..., 0].max(initial=0) >= len(part.bins):  # The kernel checks no bounds.
                raise ValueError("a box has a feature that does not exist")
            weights = np.ones(len(part), np.float32)
            _add_extras(part.bins, self.sides.copy(), self.extras.copy(), weights)
            return weights

        return part.derived("box weights", self.digest, build)


def _sample(part: Part, share: float) -> Part:
    if share >= 1:
        return part
    return part.derived(
        "box sample", share, lambda: part.taken(np.flatnonzero(sampled(part.hashes, _SALT, share)))
    )


@kernel
def _count(bins: np.ndarray, rows: np.ndarray, wrong: np.ndarray, counts: np.ndarray) -> None:
    for feature in range(len(bins)):
        of_row, of_feature = bins[feature], counts[feature]
        for row in rows:
            of_feature[of_row[row], wrong[row]] += 1


@kernel
def _add_extras(
    bins: np.ndarray, sides: np.ndarray, extras: np.ndarray, weights: np.ndarray
) -> None:
    for box in range(len(extras)):
        (a, a_first, a_last), (b, b_first, b_last), (c, c_first, c_last) = sides[box]
        in_a, in_b, in_c, extra = bins[a], bins[b], bins[c], extras[box]
        for row in range(len(weights)):
            held = (a_first <= in_a[row]) & (in_a[row] <= a_last)
            held &= (b_first <= in_b[row]) & (in_b[row] <= b_last)
            held &= (c_first <= in_c[row]) & (in_c[row] <= c_last)
            weights[row] += extra * np.float32(held)
