"""Small trees with a leaf value for each group: how much likelier than usual a row is in it."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from fedfair.data.hashing import sampled
from fedfair.data.sites import Site
from fedfair.fairness.method import Job
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.federation.wire import Value
from fedfair.metrics.constraint import Constraint
from fedfair.models.scorer import MARGIN_UNIT
from fedfair.models.trees.ensemble import Trees, check_splits
from fedfair.models.trees.kernels import add_trees
from fedfair.schema.dataset import Dataset
from fedfair.schema.part import Part
from fedfair.training.trees.histograms import OpenTree, OpenTrees
from fedfair.training.trees.splitting import choose_features, grow

DIAL_FOLDS = 3
MAX_DIRECTIONS = 16
_DEPTH, _BATCH, _ROUNDS, _RATE = 3, 4, 18, 0.22
_FEATURE_SHARE, _MIN_FEATURES, _MAX_FEATURES = 0.5, 4, 24
_L2, _MIN_LEAF = 100.0, 30
_ROWS, _ROWS_OF_A_GROUP, _MOST_ROWS = 25_000, 1500, 150_000
"""To learn from: so many, or more where the smallest group would have too few."""
_COARSER = 16
"""Residuals are summed in steps of this many units of a margin."""


class Directions(Value):
    """One ensemble, which has learnt from the rows of some folds."""

    recurs: ClassVar[bool] = True

    folds: tuple[int, ...]
    splits: np.ndarray
    leaves: np.ndarray
    """Directions by trees by leaves, as margins."""
    covers: np.ndarray

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        shape = len(self.splits), 1 << check_splits(self.splits)
        if not (
            self.leaves.shape[1:] == self.covers.shape == shape and self.leaves.dtype == np.int32
        ):
            raise ValueError("the leaves do not fit the trees")
        return self

    def margins(self, part: Part) -> np.ndarray:
        """Directions by rows. Only the trees that are new since the last call are evaluated."""
        slot, (splits, by_direction, identity) = f"directions {self.folds}", self._arrays
        done, known, margins = part.memo.pop(slot, (0, None, None))
        if (
            known is None
            or not all(map(bytes.startswith, identity, known))
            or len(margins) != len(by_direction)
        ):
            done, margins = 0, np.zeros((len(self.leaves), len(part)), np.int32)
        if splits[done:, :, 0].max(initial=0) >= len(part.edges):
            raise ValueError("the trees split on a feature that does not exist")
        depth = splits.shape[1].bit_length()
        for leaves, own in zip(by_direction, margins, strict=True):
            add_trees(part.bins, 0, len(part), splits[done:], leaves[done:], depth, own)
        part.memo[slot] = len(splits), identity, margins
        return margins

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, list[bytes]]:
        """Writable copies, as Numba would compile a second kernel for others, and their bytes."""
        identity = [one.tobytes() for one in (self.splits, *self.leaves)]
        return self.splits.copy(), self.leaves.copy(), identity

    def weighted(self, weights: np.ndarray) -> Trees:
        leaves = np.rint(np.tensordot(weights, self.leaves, 1)).astype(np.int32)
        return Trees(base=0, splits=self.splits, leaves=leaves, covers=self.covers)


class Targets(Value):
    """What the directions learn: each group's indicator, standardised among the rows that count."""

    recurs: ClassVar[bool] = True

    groupings: np.ndarray
    groups: np.ndarray
    shares: np.ndarray
    """Of each group, among the rows whose group is known."""
    labels: tuple[bool, bool]
    sample: float = Field(gt=0, le=1)

    def at(self, whole: Part, sizes: list[int]) -> tuple[Part, np.ndarray]:
        """The rows to learn from, and their targets in units of a margin. Unknown groups give 0."""

        def build() -> tuple[Part, np.ndarray]:
            used = np.array(self.labels)[whole.labels] & sampled(whole.hashes, 0xD1A1, self.sample)
            known = [
                whole.membership(g, np.array([sizes[g] - 1]))[:, 0] < 1
                for g in set(self.groupings.tolist())
            ]
            part, targets = whole.taken(np.flatnonzero(used & np.any(known, axis=0))), []
            for grouping, group, share in zip(
                self.groupings, self.groups, self.shares, strict=True
            ):
                inside, unknown = part.membership(
                    grouping, np.array([group, sizes[grouping] - 1])
                ).T
                targets.append((inside - share * (1 - unknown)) / math.sqrt(share * (1 - share)))
            return part, np.rint(np.array(targets) * MARGIN_UNIT).astype(np.int32)

        return whole.derived("targets", self.digest, build)


class SumResiduals(Question, family="trees"):
    """For each direction, histograms with its residuals in the high 32 bits and rows in the low."""

    dataset: Dataset
    targets: Targets
    directions: Directions
    growing: OpenTrees

    def answer(self, site: Site) -> Sums:
        part, targets = self.targets.at(self.dataset.part(site, "train"), self.dataset.schema.sizes)
        widths = self.dataset.encoding.bin_counts
        folds = self.directions.folds
        rows = part.derived(
            f"rows of {folds}",
            1,
            lambda: np.flatnonzero(np.isin(part.folds(DIAL_FOLDS), folds)).astype(np.uint32),
        )
        residuals = (targets - self.directions.margins(part)).take(rows, axis=1).astype(np.int64)
        sums = np.zeros((len(targets), self.growing.sizes(widths).sum()), np.int64)
        for own, into in zip((residuals + _COARSER // 2) // _COARSER, sums, strict=True):
            self.growing.fill(part, rows, (own << 32) + 1, widths, into)
        return {"histograms": sums}


def plan_targets(
    constraints: Sequence[Constraint], counts: list[np.ndarray], folds: int
) -> Targets | None:
    """A direction for each group that may have to be steered, the largest first. Two need one."""
    found = []
    for constraint in constraints:
        rows = constraint.compared(counts[constraint.grouping]) * constraint.is_group
        large = [
            g
            for g in np.argsort(-rows, kind="stable")
            if rows[g] >= _MIN_LEAF * constraint.rows_per_customer
        ]
        all_there_are = int(len(large) == np.count_nonzero(rows))
        for rank, group in enumerate(large[all_there_are:] if len(large) > 1 else []):
            found.append((rank, constraint.grouping, group, rows[group] / rows.sum(), rows[group]))
    if not found:
        return None
    _, groupings, groups, shares, rows = map(
        np.array, zip(*sorted(found)[:MAX_DIRECTIONS], strict=True)
    )
    measure = constraints[0].measure
    every = counts[0][:, list(measure.labels)].sum()
    wanted = min(max(_ROWS / every, _ROWS_OF_A_GROUP / rows.min()), _MOST_ROWS / every)
    return Targets(
        groupings=groupings,
        groups=groups,
        shares=shares,
        labels=measure.labels,
        sample=min(1, wanted * DIAL_FOLDS / folds),
    )


class DirectionGrowth:
    def __init__(
        self, job: Job, dataset: Dataset, targets: Targets, folds: tuple[int, ...]
    ) -> None:
        self._dataset, self._targets, self._rounds = dataset, targets, 0
        self._least = _MIN_LEAF * job.rows_per_customer
        self._rng = np.random.default_rng([job.options.seed, *folds])
        self._growing: list[OpenTree] = []
        self._depth, self._barred = min(_DEPTH, job.controls.depth or _DEPTH), job.signs != 0
        none = Trees.none_yet(self._depth, 0)
        leaves = np.empty((len(targets.groups), *none.leaves.shape), np.int32)
        self.directions = Directions(
            folds=folds, splits=none.splits, leaves=leaves, covers=none.covers
        )

    @property
    def done(self) -> bool:
        return self._rounds >= _ROUNDS

    def advance(self) -> Exchange[None]:
        if self.done:
            return
        self._rounds += 1
        bin_counts, growing, so_far = (
            self._dataset.encoding.bin_counts,
            self._growing,
            self.directions,
        )
        features = int(
            np.clip(math.ceil(_FEATURE_SHARE * len(bin_counts)), _MIN_FEATURES, _MAX_FEATURES)
        )
        for _ in range(_BATCH * (self._rounds + self._depth <= _ROUNDS + 1)):
            growing.append(tree := OpenTree.seedling(self._depth))
            tree.chosen = choose_features(self._rng, bin_counts, features, self._barred)
        question = SumResiduals(
            dataset=self._dataset,
            targets=self._targets,
            directions=so_far,
            growing=OpenTrees.of(growing),
        )
        packed = (yield from ask(question))["histograms"]
        sums = np.vstack([(packed >> 32) * (_COARSER / MARGIN_UNIT), packed[0] & 0xFFFFFFFF])
        children = [
            grow(tree, own, bin_counts, _L2, self._least)
            for tree, own in zip(growing, question.growing.by_tree(sums, bin_counts), strict=True)
        ]
        if growing[0].depth == self._depth:
            finished, self._growing = np.stack(children[:_BATCH], axis=1), growing[_BATCH:]
            leaves = np.rint(_RATE * MARGIN_UNIT * finished[:-1] / (finished[-1] + _L2)).astype(
                np.int32
            )
            self.directions = so_far.but(
                splits=np.concatenate([so_far.splits, [tree.splits for tree in growing[:_BATCH]]]),
                leaves=np.concatenate([so_far.leaves, leaves], axis=1),
                covers=np.concatenate([so_far.covers, finished[-1].astype(np.float32)]),
            )
