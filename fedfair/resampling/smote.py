"""SMOTE (Chawla et al. 2002): new rows on the lines between a row and its neighbours."""

import math

import numpy as np
from imblearn.over_sampling import SMOTE

from fedfair.resampling.adding import Adder
from fedfair.resampling.balance import MIN_OF_A_LABEL, Stratum
from fedfair.resampling.space import Space

NEIGHBOURS = MIN_OF_A_LABEL - 1
BLOCK_ROWS = 2000
"""Neighbours are sought within random blocks of this many rows, so the cost grows linearly."""


class Smote(Adder):
    def new_rows(
        self, matrix: np.ndarray, is_text: np.ndarray, stratum: Stratum, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(stratum.seed)
        blocks = np.array_split(stratum.short, math.ceil(len(stratum.short) / BLOCK_ROWS))
        shares = np.diff(np.linspace(0, count, len(blocks) + 1).round().astype(int))
        made = []
        for block, share in zip(blocks, shares.tolist(), strict=True):
            if not share:
                continue
            others = rng.choice(stratum.ample, min(len(stratum.ample), BLOCK_ROWS), replace=False)
            rows = matrix[np.concatenate([block, others])]
            space, is_short = Space(rows, is_text), np.arange(len(rows)) < len(block)
            points = self.interpolate(space.encode(rows), is_short, share, int(rng.integers(2**32)))
            made.append(space.decode(points, rng))
        return np.concatenate(made), np.resize(stratum.short, count)

    def interpolate(
        self, points: np.ndarray, is_short: np.ndarray, count: int, seed: int
    ) -> np.ndarray:
        """`count` new points among those that are `is_short`."""
        wanted = {True: int(is_short.sum()) + count}
        sampler = SMOTE(sampling_strategy=wanted, k_neighbors=NEIGHBOURS, random_state=seed)
        return sampler.fit_resample(points, is_short)[0][len(points) :]
