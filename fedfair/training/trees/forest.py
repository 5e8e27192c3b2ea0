"""A random forest (Breiman 2001) on the same histograms as the boosted trees.

Every tree sees its own half of the rows, and a few features at each level. All gradients are taken
at the overall positive rate, which makes the gain of a split its Gini gain. The trees of a wave
grow side by side, a level a round. Their leaves are smoothed log-odds, which the forest averages.
"""

import math

import numpy as np

from fedfair import progress
from fedfair.fairness.method import Job, Method, Weighting
from fedfair.federation.questions import Exchange, together
from fedfair.models.scorer import Scorer
from fedfair.models.trees.ensemble import Trees
from fedfair.options.controls import MAX_DEPTH
from fedfair.schema.thinning import UNTHINNED
from fedfair.training.stopping import EarlyStopping
from fedfair.training.trees.histograms import Gradients, OpenTree
from fedfair.training.trees.ordering import in_order
from fedfair.training.trees.splitting import choose_features, grow

_WAVES = (16, 32, 48)
_MIN_ROWS = 10
"""In a leaf, so that none describes a handful of people."""
_PRIOR_POSITIVES = 0.5
_MAX_FEATURES = 32
_STEERING_ROUNDS = (14, 6, 12)
"""After each wave, at most."""


class _Forest:
    def __init__(self, job: Job) -> None:
        self._gradients, self._bin_counts = (
            Gradients(job, UNTHINNED),
            job.dataset.encoding.bin_counts,
        )
        self._rng = np.random.default_rng(job.options.seed)
        self._depth, self._signs = job.controls.depth or MAX_DEPTH, job.signs
        self._flat = Trees.none_yet(self._depth, self._gradients.log_odds)
        self._row_cover = self._gradients.rate * (1 - self._gradients.rate)
        self._min_rows = _MIN_ROWS * job.rows_per_customer
        self._grown: list[OpenTree] = []
        self._sums = np.empty((2, 0, 1 << self._depth))

    def add_wave(self, size: int, weighting: Weighting | None) -> Exchange[None]:
        bin_counts, min_cover = self._bin_counts, self._min_rows * self._row_cover
        features = min(_MAX_FEATURES, math.ceil(math.sqrt(len(bin_counts))))
        wave = [OpenTree.seedling(self._depth, bag) for bag in self._rng.integers(1, 2**62, size)]
        for level in range(self._depth):
            progress.step(f"{len(self._grown) + size} trees, level {level + 1}")
            for tree in wave:
                tree.chosen = choose_features(self._rng, bin_counts, features)
            sums = yield from self._gradients.histograms(self._flat, wave, weighting)
            leaves = [
                grow(
                    tree,
                    tree_sums,
                    bin_counts,
                    min_cover,
                    min_cover,
                    self._signs,
                    self._gradients.least_rows,
                )
                for tree, tree_sums in zip(wave, sums, strict=True)
            ]
        self._grown += wave
        self._sums = np.concatenate([self._sums, np.stack(leaves, axis=1)], axis=1)

    def refit_leaves(self, weighting: Weighting | None) -> Exchange[None]:
        """Any one feature's histogram adds up to the leaf's sums, so the smallest is asked for."""
        for tree in self._grown:
            tree.chosen = np.arange(len(self._bin_counts)) == self._bin_counts.argmin()
        sums = yield from self._gradients.histograms(self._flat, self._grown, weighting)
        self._sums = np.stack([tree_sums[:2].sum(axis=2) for tree_sums in sums], axis=1)

    def trees(self) -> Trees:
        rate, (gradients, covers) = self._gradients.rate, self._sums
        rows = covers / self._row_cover
        prior_rows = _PRIOR_POSITIVES / min(rate, 1 - rate)
        rates = (rate - gradients / (rows + prior_rows)).clip(1e-4, 1 - 1e-4)
        log_odds = np.log(rates / (1 - rates)) - self._gradients.log_odds
        splits = np.array([tree.splits for tree in self._grown])
        log_odds = in_order(splits, log_odds, rows + prior_rows, self._signs)
        return self._flat.plus(splits, log_odds / len(splits), rows)


def train(job: Job, method: Method) -> Exchange[Scorer]:
    """A method steers by refitting the leaves, and later waves grow under its weights."""
    forest, stopping = _Forest(job), EarlyStopping(job, method, patience=6)
    for size, rounds in zip(_WAVES, _STEERING_ROUNDS, strict=True):
        stopping.forget()
        yield from forest.add_wave(size, method.weighting())
        if not method.reweights:
            continue
        for _ in range(rounds):
            yield from together(
                stopping.watch(forest.trees()), forest.refit_leaves(method.weighting())
            )
            if size == _WAVES[-1] and stopping.done:
                break
    yield from stopping.watch(forest.trees())
    return stopping.best()
