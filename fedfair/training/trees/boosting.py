"""Pipelined histogram boosting.

Exact boosting needs a round for each level of each tree. Here every round starts a batch of trees
and advances all unfinished ones by a level, so that a batch is finished in each round.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.fairness.method import Job, Method, Weighting
from fedfair.federation.questions import Exchange, together
from fedfair.models.scorer import Scorer
from fedfair.models.sums import added
from fedfair.models.trees.ensemble import Trees
from fedfair.options.controls import Controls
from fedfair.training.stopping import EarlyStopping
from fedfair.training.trees.histograms import Gradients, OpenTree
from fedfair.training.trees.ordering import in_order
from fedfair.training.trees.splitting import choose_features, grow

_DEPTH = 4
_BATCH = 8
_EARLY, _LATE = (0.16, 0.09), (0.6, 0.17)
"""A tree's share of the features and its rate, in the first and the last round.

Narrow trees with small steps generalise best, and small data stops among them. Data that is still
improving later gets wider trees, which find interactions, and larger steps.
"""
_L2 = 20.0
_MIN_FEATURES = 4
_LAG = 3
_BATCHES = 54
"""With set-up, steering and evaluation, a run then takes at most 86 rounds."""
_BATCH_RATE = 1.4
"""A batch's trees all step from the same scores. With more than this together, they overshoot."""
_PATIENCE, _STEERED_PATIENCE = 8, 12
_MAX_STEP = 2.0


def batch_size(controls: Controls) -> int:
    """The trees that a round finishes."""
    return min(_BATCH, int(_BATCH_RATE / (controls.learning_rate or _LATE[1])))


class Growth:
    """Trees that grow by a batch a round, on top of `start` if that is given."""

    def __init__(self, job: Job, start: Scorer | None = None, variant: int = 0) -> None:
        """Each `variant` draws other features."""
        thinning = job.thinning("train")
        self._start, self._gradients = start, Gradients(job, thinning)
        # No leaf may describe a handful of people. A row adds at most 1/4 to a hessian and 1 to a
        # gradient, so either can show that it holds enough. Rare frauds show it only by the second.
        kept_each = 1 + (np.array(job.rows_each) - 1) / thinning.steps
        self._min_pulls = tuple(MIN_ROWS_TO_NAME * kept_each)
        self._min_cover = max(self._min_pulls) / 4
        self._bin_counts = job.dataset.encoding.bin_counts
        self._rng = np.random.default_rng(
            [job.options.seed, variant] if variant else job.options.seed
        )
        controls, self._signs = job.controls, job.signs
        self._depth, self._rate = controls.depth or _DEPTH, controls.learning_rate
        self._l2 = _L2 if controls.l2 is None else max(controls.l2, 1e-6)
        self._batch = batch_size(controls)
        self._lateness = chain(np.linspace(0, 1, _BATCHES + self._depth - 1), repeat(1))
        self.rounds = (controls.rounds or _BATCHES) + self._depth - 1
        """In which it advances. The first batch takes one for each level."""
        self._growing: list[OpenTree] = []
        self.trees = Trees.none_yet(self._depth, 0 if start else self._gradients.log_odds)

    def scorer(self, trees: int | None = None) -> Scorer:
        """With all its trees, or the first so many."""
        own = self.trees if trees is None else self.trees.cut(trees)[0]
        if self._start is None:
            return own
        return added(self._start, own) if len(own.splits) else self._start

    def advance(self, weighting: Weighting | None) -> Exchange[None]:
        share, rate = np.add(_EARLY, next(self._lateness) * np.subtract(_LATE, _EARLY))
        bin_counts, growing, batch, l2 = self._bin_counts, self._growing, self._batch, self._l2
        # The new trees of a round share their root, so it is summed once, over all features.
        root = OpenTree.seedling(self._depth)
        root.chosen = np.ones(len(bin_counts), bool)
        sums = yield from self._gradients.histograms(self.scorer(), [*growing, root], weighting)
        root_sums = sums.pop()
        features = max(_MIN_FEATURES, math.ceil(share * len(bin_counts)))
        if self._signs.any():
            # With few features a batch's trees are alike, and a monotone one can undo no overshoot.
            rate *= min(1, math.sqrt(share * len(bin_counts) / _MIN_FEATURES))
        for _ in range(batch):
            growing.append(tree := OpenTree.seedling(self._depth))
            tree.chosen = choose_features(self._rng, bin_counts, features)
            sums.append(root_sums[..., np.repeat(tree.chosen, bin_counts)])
        limits = l2, self._min_cover, self._signs, self._gradients.least_rows, self._min_pulls
        children = [
            grow(tree, tree_sums, bin_counts, *limits)
            for tree, tree_sums in zip(growing, sums, strict=True)
        ]
        if growing[0].depth == self._depth:
            gradient, hessian = np.stack(children[:batch], axis=1)
            splits = np.array([tree.splits for tree in growing[:batch]])
            steps = in_order(splits, -gradient / (hessian + l2), hessian + l2, self._signs)
            steps = (self._rate or rate) * steps.clip(-_MAX_STEP, _MAX_STEP)
            self.trees, self._growing = self.trees.plus(splits, steps, hessian), growing[batch:]


def train(job: Job, method: Method) -> Exchange[Scorer]:
    return (yield from boost(job, method)).scorer


class Boosted(NamedTuple):
    scorer: Scorer
    """Calibrated."""
    trees: int
    """How many of the new trees it has."""
    calibration: tuple[float, float]


def boost(
    job: Job,
    method: Method,
    start: Scorer | None = None,
    beside: Callable[[], Sequence[Exchange[None]]] = list,
) -> Exchange[Boosted]:
    """`beside` gives one step of whatever else is to share each round."""
    growth, job.lag = Growth(job, start), _LAG
    patience = _STEERED_PATIENCE if method.reweights else _PATIENCE
    stopping = EarlyStopping(
        job, method, job.controls.rounds or patience, trained=start is not None
    )
    sizes: list[int] = []
    for done in range(growth.rounds + 1):
        steps: list[Exchange[Any]] = (
            [growth.advance(method.weighting()), *beside()] if done < growth.rounds else []
        )
        if len(growth.trees.splits) or (start and not done):
            sizes.append(len(growth.trees.splits))
            steps.append(stopping.watch(growth.scorer()))
        yield from together(*steps)
        if stopping.done:
            break
    scorer = stopping.best()
    return Boosted(scorer, sizes[job.details["kept_round"] - 1], stopping.calibration)
