"""Pipelined histogram boosting.

Exact boosting needs a round for each level of each tree. Here every round starts a batch of trees
and advances all unfinished ones by a level, so that a batch is finished in each round.
"""

import math

import numpy as np

from fedfair.fairness.method import Job, Method
from fedfair.federation.questions import Exchange, together
from fedfair.models.scorer import Scorer
from fedfair.models.trees.ensemble import Trees
from fedfair.training.stopping import EarlyStopping
from fedfair.training.trees.histograms import Gradients, OpenTree
from fedfair.training.trees.splitting import choose_features, grow

_DEPTH = 4
_BATCH = 8
_EARLY, _LATE = (0.16, 0.09), (0.6, 0.17)
"""A tree's share of the features and its rate, in the first and the last round.

Narrow trees with small steps generalise best, and small data stops among them. Data that is still
improving later gets wider trees, which find interactions, and larger steps.
"""
_L2 = 20.0
_MIN_COVER = 2.5
"""At least 10 customers of weight 1, so that no leaf describes a handful of people."""
_MIN_FEATURES = 4
_LAG = 3
_MAX_ROUNDS = 58
"""With set-up, evaluation and the exchange of keys, a run then takes at most 75."""
_PATIENCE, _STEERED_PATIENCE = 8, 12
_MAX_STEP = 2.0


def train(job: Job, method: Method) -> Exchange[Scorer]:
    gradients = Gradients(job)
    stopping = EarlyStopping(job, method, _STEERED_PATIENCE if method.reweights else _PATIENCE)
    job.lag = _LAG
    bin_counts = job.dataset.encoding.bin_counts
    rng = np.random.default_rng(job.options.seed)
    trees = Trees.none_yet(_DEPTH, gradients.log_odds)
    # The new trees of a round share their root, so it is summed once, over all features.
    root = OpenTree.seedling(_DEPTH)
    root.chosen = np.ones(len(bin_counts), bool)
    growing: list[OpenTree] = []

    for lateness in np.linspace(0, 1, _MAX_ROUNDS - 1):
        share, rate = np.add(_EARLY, lateness * np.subtract(_LATE, _EARLY))
        asking = gradients.histograms(trees, [*growing, root], method.weighting())
        if len(trees.splits):
            sums, _ = yield from together(asking, stopping.watch(trees))
        else:
            sums = yield from asking
        if stopping.done:
            return stopping.best()

        root_sums = sums.pop()
        features = max(_MIN_FEATURES, math.ceil(share * len(bin_counts)))
        for _ in range(_BATCH):
            growing.append(tree := OpenTree.seedling(_DEPTH))
            tree.chosen = choose_features(rng, bin_counts, features)
            sums.append(root_sums[..., np.repeat(tree.chosen, bin_counts)])
        children = [
            grow(tree, tree_sums, bin_counts, _L2, _MIN_COVER * job.rows_per_customer)
            for tree, tree_sums in zip(growing, sums, strict=True)
        ]
        if growing[0].depth == _DEPTH:
            gradient, hessian = np.stack(children[:_BATCH], axis=1)
            steps = np.clip(-gradient / (hessian + _L2), -_MAX_STEP, _MAX_STEP)
            splits = np.array([tree.splits for tree in growing[:_BATCH]])
            trees, growing = trees.plus(splits, rate * steps, hessian), growing[_BATCH:]
    yield from stopping.watch(trees)
    return stopping.best()
