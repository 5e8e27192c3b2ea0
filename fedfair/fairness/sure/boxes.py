"""Boxes in feature space, and the two things that a site does with them: count and weigh."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numba import njit

from fedfair.data.dataset import Dataset, Part
from fedfair.data.edges import MAX_BINS
from fedfair.fairness.method import Weighting
from fedfair.federation.questions import Question, Sums
from fedfair.federation.site import Site
from fedfair.models.scorer import Scorer

Side: TypeAlias = tuple[int, int, int]
"""A feature, and the first and last of its bins that are inside."""
Box: TypeAlias = tuple[Side, ...]


def inside(box: Box, bins: np.ndarray) -> np.ndarray:
    rows = np.ones(bins.shape[1], bool)
    for feature, first, last in box:
        rows &= bins[feature] - np.uint8(first) <= last - first  # Lower bins wrap around.
    return rows


class CountErrors(Question):
    """The training rows in each box, by feature, bin, and whether a score of 0.5 gets them wrong."""

    dataset: Dataset
    scorer: Scorer
    boxes: tuple[Box, ...]

    def answer(self, site: Site) -> Sums:
        part = self.dataset.part(site, "train")
        wrong = ((self.scorer.margins(part) >= 0) != part.labels).view(np.uint8)
        counts = np.zeros((len(self.boxes), len(part.bins), MAX_BINS + 1, 2), np.int64)
        for box, of_box in zip(self.boxes, counts, strict=True):
            _count(part.bins, np.flatnonzero(inside(box, part.bins)), wrong, of_box)
        return {"counts": counts}


class BoxWeights(Weighting):
    """1, plus the share of each search that put the row in a box."""

    searches: tuple[tuple[Box, ...], ...]
    shares: tuple[float, ...]

    def weights(self, part: Part) -> np.ndarray:
        if part.memo.get("box weights", (None,))[0] != self.digest:
            weights = np.ones(len(part), np.float32)
            for boxes, share in zip(self.searches, self.shares, strict=True):
                weights += np.float32(share) * _in_any(boxes, part.bins)
            part.memo["box weights"] = self.digest, weights
        return part.memo["box weights"][1]


def _in_any(boxes: Sequence[Box], bins: np.ndarray) -> np.ndarray:
    rows = np.zeros(bins.shape[1], bool)
    for box in boxes:
        rows |= inside(box, bins)
    return rows


@njit(cache=True, nogil=True)
def _count(bins: np.ndarray, rows: np.ndarray, wrong: np.ndarray, counts: np.ndarray) -> None:
    for feature in range(len(bins)):
        of_row, of_feature = bins[feature], counts[feature]
        for row in rows:
            of_feature[of_row[row], wrong[row]] += 1
