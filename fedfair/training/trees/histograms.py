"""The one question that grows trees: gradient histograms for every open node."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.errors import FedfairError
from fedfair.fairness.method import Job, Weighting, row_weights
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.federation.wire import Value
from fedfair.models.scorer import MARGIN_UNIT, Scorer
from fedfair.models.trees.ensemble import check_splits
from fedfair.models.trees.kernels import NO_SPLIT
from fedfair.schema.dataset import Dataset
from fedfair.schema.part import Part
from fedfair.schema.thinning import Thinning
from fedfair.threads import over_rows
from fedfair.training.trees.kernels import CHANCES, fill_histograms, sample_gradients

_PACKED_LIMIT = 2**31
_HEADROOM = 8
_MIN_SAMPLE, _THINNED_SAMPLE = 80_000, 40_000
_UNWEIGHTED = np.empty(0, np.float32)


class OpenTrees(Value):
    """The trees whose next level is wanted, as the sites get them."""

    splits: np.ndarray
    depths: np.ndarray
    bags: np.ndarray
    chosen: np.ndarray
    """Trees by features: whether that histogram is wanted."""

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        depth = check_splits(self.splits)
        if not (
            self.chosen.ndim == 2
            and self.depths.shape
            == self.bags.shape
            == self.chosen.shape[:1]
            == self.splits.shape[:1]
            and self.depths.dtype == np.int64
            and ((self.depths >= 0) & (self.depths <= depth)).all()
            and self.splits[..., 0].max(initial=0) < self.chosen.shape[1]
        ):
            raise ValueError("the open trees do not fit the features")
        return self

    @classmethod
    def of(cls, trees: Sequence["OpenTree"]) -> Self:
        return cls(
            splits=np.array([tree.splits for tree in trees]),
            depths=np.array([tree.depth for tree in trees], np.int64),
            bags=np.array([tree.bag for tree in trees], np.int64),
            chosen=np.array([tree.chosen for tree in trees]),
        )

    def sizes(self, bin_counts: np.ndarray) -> np.ndarray:
        """The entries of each tree's histograms. It fails where the features do not fit."""
        return ((self.chosen != 0) @ bin_counts) << self.depths

    def fill(
        self,
        part: Part,
        rows: np.ndarray,
        packed: np.ndarray,
        bin_counts: np.ndarray,
        sums: np.ndarray,
    ) -> None:
        fill_histograms(part.bins, rows, packed, part.hashes, *self._arrays, bin_counts, sums)

    def by_tree(self, sums: np.ndarray, bin_counts: np.ndarray) -> list[np.ndarray]:
        """From series by entries: for each tree, series by nodes by the bins of its features."""
        trees = np.split(sums, np.cumsum(self.sizes(bin_counts))[:-1], axis=1)
        return [
            one.reshape(len(sums), 1 << depth, -1)
            for one, depth in zip(trees, self.depths, strict=True)
        ]

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        """Writable copies, as Numba would compile a second kernel for read-only ones."""
        return self.splits.copy(), self.depths.copy(), self.bags.copy(), self.chosen.copy()


class SumGradients(Question, family="trees"):
    """Histograms of the training rows' gradients at the margins of `scorer`.

    The margins are moved to fit the thinned rows, as in a case-control study. That is steadier
    than weighting those rows up, and no row counts for more than one in a leaf.

    Each entry holds a gradient in its high 32 bits and a hessian in its low 32, times `scale`.
    Where rows have weights, as many entries follow that count the rows themselves.
    """

    dataset: Dataset
    thinning: Thinning
    scorer: Scorer
    weighting: Weighting | None
    growing: OpenTrees
    salt: int
    floor: float
    scale: float

    def answer(self, site: Site) -> Sums:
        part = self.dataset.part(site, "train").thinned(self.thinning)
        margins, widths = self.scorer.margins(part), self.dataset.encoding.bin_counts
        entries, counted = int(self.growing.sizes(widths).sum()), part.weights is not None
        weights = row_weights(self.dataset, part, self.weighting)
        weights, _ = _UNWEIGHTED if weights is None else weights, part.bins  # Before the threads.
        shift = round(self.thinning.log_odds * MARGIN_UNIT)
        sampling = CHANCES, shift, np.uint64(self.salt), self.floor, self.scale

        def span(start: int, stop: int) -> np.ndarray:
            sums = np.zeros(entries * (1 + counted) + 1, np.int64)
            rows, packed, sums[-1] = sample_gradients(
                start, stop, margins, part.labels, weights, part.hashes, *sampling
            )
            self.growing.fill(part, rows, packed, widths, sums)
            if counted:
                self.growing.fill(part, rows, np.ones_like(packed), widths, sums[entries:])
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

    def __init__(self, job: Job, thinning: Thinning) -> None:
        negatives, positives = job.masses.tolist()
        self._job, self._thinning, self._asked = job, thinning, 0
        self._rows = (job.labels[0] / thinning.steps).sum()
        self._mass = 2 / np.divide(thinning.steps, job.masses).sum()
        self.rate = positives / (negatives + positives)
        self.least_rows = MIN_ROWS_TO_NAME * job.rows_per_customer * bool(job.dataset.schema.weight)
        """In a leaf, where weights keep the hessians from showing how many it has."""
        self.log_odds = float(np.log(positives / negatives))

    def histograms(
        self, scorer: Scorer, growing: list[OpenTree], weighting: Weighting | None
    ) -> Exchange[list[np.ndarray]]:
        """For each open tree: (gradient, hessian) by nodes by the bins of its chosen features.

        With `least_rows`, the rows are a third series.
        """
        sample = max(_THINNED_SAMPLE if self._thinning.thins else _MIN_SAMPLE, self._rows / 10)
        for _ in range(8):
            self._asked += 1
            question = SumGradients(
                dataset=self._job.dataset,
                thinning=self._thinning,
                scorer=scorer,
                weighting=weighting,
                growing=OpenTrees.of(growing),
                salt=self._job.options.seed << 16 | self._asked,
                floor=self._mass / sample if self._rows > sample / 2 else 0.0,
                scale=_PACKED_LIMIT / _HEADROOM / self._mass,
            )
            total = yield from ask(question)
            mass = int(total["mass"][0])
            self._mass = max(mass / question.scale, 1e-3)
            if mass < _PACKED_LIMIT:  # Otherwise the halves ran into each other, so ask again.
                packed, *rows = np.split(total["histograms"], 2 if self.least_rows else 1)
                sums = np.array([packed >> 32, packed & 0xFFFFFFFF]) / question.scale
                sums = np.vstack([sums, *rows]) if rows else sums
                return question.growing.by_tree(sums, self._job.dataset.encoding.bin_counts)
        raise FedfairError("The rows' weights are too large to add up, so the run was stopped.")
