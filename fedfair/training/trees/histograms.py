"""The one question that grows trees: gradient histograms for every open node."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from fedfair.data.sites import Site
from fedfair.errors import FedfairError
from fedfair.fairness.method import Job, Weighting
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.models.trees.ensemble import Trees, check_splits
from fedfair.models.trees.kernels import NO_SPLIT
from fedfair.schema.dataset import Dataset
from fedfair.threads import over_rows
from fedfair.training.trees.kernels import CHANCES, fill_histograms, sample_gradients

_PACKED_LIMIT = 2**31
_HEADROOM = 8
_MIN_SAMPLE = 80_000
_UNWEIGHTED = np.empty(0, np.float32)


class SumGradients(Question, family="trees"):
    """Histograms of the training rows' gradients at the margins of `trees`.

    Each entry holds a gradient in its high 32 bits and a hessian in its low 32, times `scale`.
    """

    dataset: Dataset
    trees: Trees
    weighting: Weighting | None
    splits: np.ndarray
    depths: np.ndarray
    bags: np.ndarray
    chosen: np.ndarray
    """Open trees by features: whether that histogram is wanted."""
    salt: int
    floor: float
    scale: float

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        trees, features = len(self.splits), len(self.dataset.encoding.edges)
        depth = check_splits(self.splits)
        if not (
            self.chosen.shape == (trees, features)
            and self.depths.shape == self.bags.shape == (trees,)
            and self.depths.dtype == np.int64
            and ((self.depths >= 0) & (self.depths <= depth)).all()
            and self.splits[..., 0].max(initial=0) < features
        ):
            raise ValueError("the open trees do not fit the features")
        return self

    @cached_property
    def sizes(self) -> np.ndarray:
        """The entries of each open tree."""
        return ((self.chosen != 0) @ self.dataset.encoding.bin_counts) << self.depths

    @cached_property
    def _plan(self) -> tuple[np.ndarray, ...]:
        """Writable copies, as Numba would compile a second kernel for read-only ones."""
        arrays = self.splits, self.depths, self.bags, self.chosen, self.dataset.encoding.bin_counts
        return tuple(array.copy() for array in arrays)

    def answer(self, site: Site) -> Sums:
        part = self.dataset.part(site, "train")
        bins, margins, entries = part.bins, self.trees.margins(part), int(self.sizes.sum())
        weights = self.weighting.weights(part) if self.weighting else _UNWEIGHTED
        splits, depths, bags, chosen, widths = self._plan
        sampling = CHANCES, np.uint64(self.salt), self.floor, self.scale

        def span(start: int, stop: int) -> np.ndarray:
            sums = np.zeros(entries + 1, np.int64)
            rows, packed, sums[-1] = sample_gradients(
                start, stop, margins, part.labels, weights, part.hashes, *sampling
            )
            fill_histograms(
                bins, rows, packed, part.hashes, splits, depths, bags, chosen, widths, sums
            )
            return sums

        total, *others = over_rows(span, len(part))
        for other in others:
            total += other
        return {"histograms": total[:-1], "mass": total[-1:]}


@dataclass
class OpenTree:
    """A tree that is `depth` levels into its growth."""

    splits: np.ndarray
    depth: int = 0
    bag: int = 0
    chosen: np.ndarray = field(default_factory=lambda: np.empty(0, bool))

    @classmethod
    def seedling(cls, full_depth: int, bag: int = 0) -> Self:
        splits = np.zeros(((1 << full_depth) - 1, 3), np.int16)
        splits[:, 1] = NO_SPLIT
        return cls(splits, bag=bag)


class Gradients:
    """Asks for histograms, and keeps the fixed-point scale and the sampling in step with them."""

    def __init__(self, job: Job) -> None:
        negatives, positives = job.labels[0].tolist()
        self._job, self._rows, self._asked = job, negatives + positives, 0
        self._mass = 2 * negatives * positives / self._rows
        self.rate = positives / self._rows
        self.log_odds = float(np.log(positives / negatives))

    def histograms(
        self, trees: Trees, growing: list[OpenTree], weighting: Weighting | None
    ) -> Exchange[list[np.ndarray]]:
        """For each open tree: (gradient, hessian) by nodes by the bins of its chosen features."""
        sample = max(_MIN_SAMPLE, self._rows / 10)
        for _ in range(8):
            self._asked += 1
            question = SumGradients(
                dataset=self._job.dataset,
                trees=trees,
                weighting=weighting,
                splits=np.array([tree.splits for tree in growing]),
                depths=np.array([tree.depth for tree in growing], np.int64),
                bags=np.array([tree.bag for tree in growing], np.int64),
                chosen=np.array([tree.chosen for tree in growing]),
                salt=self._job.options.seed << 16 | self._asked,
                floor=self._mass / sample if self._rows > sample / 2 else 0.0,
                scale=_PACKED_LIMIT / _HEADROOM / self._mass,
            )
            total = yield from ask(question)
            mass = int(total["mass"][0])
            self._mass = max(mass / question.scale, 1e-3)
            if mass < _PACKED_LIMIT:  # Otherwise the halves ran into each other, so ask again.
                packed = total["histograms"]
                sums = np.array([packed >> 32, packed & 0xFFFFFFFF]) / question.scale
                by_tree = np.split(sums, np.cumsum(question.sizes)[:-1], axis=1)
                return [
                    s.reshape(2, 1 << t.depth, -1) for s, t in zip(by_tree, growing, strict=True)
                ]
        raise FedfairError("The rows' weights are too large to add up, so the run was stopped.")
