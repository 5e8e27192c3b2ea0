"""Boxes in feature space, and the two things that a site does with them: count and weigh."""

from typing import TypeAlias

import numpy as np
from numba import njit

from fedfair.data.dataset import Dataset, Part
from fedfair.data.edges import MAX_BINS
from fedfair.data.hashing import salted
from fedfair.fairness.method import Weighting
from fedfair.federation.questions import Question, Sums
from fedfair.federation.site import Site
from fedfair.models.scorer import Scorer

Side: TypeAlias = tuple[int, int, int]
"""A feature, and the first and last of its bins that are inside."""
Box: TypeAlias = tuple[Side, ...]
_SALT = np.uint64(0xB0C5)


def inside(box: Box, bins: np.ndarray) -> np.ndarray:
    rows = np.ones(bins.shape[1], bool)
    for feature, first, last in box:
        rows &= bins[feature] - np.uint8(first) <= last - first  # Lower bins wrap around.
    return rows


class CountErrors(Question):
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

    boxes: tuple[Box, ...]
    extras: tuple[float, ...]

    def weights(self, part: Part) -> np.ndarray:
        if part.memo.get("box weights", (None,))[0] != self.digest:
            weights = np.ones(len(part), np.float32)
            for box, extra in zip(self.boxes, self.extras, strict=True):
                weights += np.float32(extra) * inside(box, part.bins)
            part.memo["box weights"] = self.digest, weights
        return part.memo["box weights"][1]


def _sample(part: Part, share: float) -> Part:
    if share >= 1:
        return part
    if part.memo.get("box sample", (None,))[0] != share:
        at = salted(part.hashes, _SALT) < share * 2.0**64
        matrix = np.array([part.column(index)[at] for index in range(len(part.edges))]).T
        sample = Part.of(matrix, part.edges, part.labels[at], [], part.hashes[at])
        part.memo["box sample"] = share, sample
    return part.memo["box sample"][1]


@njit(cache=True, nogil=True)
def _count(bins: np.ndarray, rows: np.ndarray, wrong: np.ndarray, counts: np.ndarray) -> None:
    for feature in range(len(bins)):
        of_row, of_feature = bins[feature], counts[feature]
        for row in rows:
            of_feature[of_row[row], wrong[row]] += 1
