"""The space in which SMOTE measures distances and interpolates, and the way back to valid rows.

A number becomes its rank, so heavy tails do not decide who is a neighbour, and it comes back as a
value that the column really has. A category, and whether a number is missing, become indicators,
and come back as those of the nearer parent.
"""

import numpy as np

_MAX_INDICATORS = 24
_INDICATOR = np.float32(0.5)
"""Two categories are then about as far apart as a column's quartiles."""


class _Number:
    def __init__(self, values: np.ndarray) -> None:
        self.sorted = np.sort(values[~np.isnan(values)])
        self.width = 1 + (len(self.sorted) < len(values))

    def encode(self, values: np.ndarray) -> np.ndarray:
        ends = np.searchsorted(self.sorted, values) + np.searchsorted(self.sorted, values, "right")
        present = ~np.isnan(values)
        ranks = np.where(present, ends / (2 * len(self.sorted) or 1) - 0.5, 0)
        return np.column_stack([ranks, _INDICATOR * present][: self.width])

    def decode(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        present = points[:, 1] / _INDICATOR if self.width == 2 else np.ones(len(points))
        # Between a value and a gap, the division gives that value back.
        places = (points[:, 0] / np.maximum(present, 0.5) + 0.5) * len(self.sorted)
        places = np.clip(places.astype(np.intp), 0, len(self.sorted) - 1)
        return np.append(self.sorted, np.nan)[np.where(present < 0.5, -1, places)]


class _Category:
    """The commonest categories have an indicator each. The rest share one, and are drawn."""

    def __init__(self, values: np.ndarray) -> None:
        codes, places, rows = np.unique(values, return_inverse=True, return_counts=True)
        commonest = np.argsort(-rows, kind="stable")[:_MAX_INDICATORS]
        self.common, self.rare = codes[commonest], values[~np.isin(places, commonest)]
        self.width = len(self.common) + bool(len(self.rare))

    def encode(self, values: np.ndarray) -> np.ndarray:
        equal = np.nan_to_num(values, nan=-1)[:, None] == np.nan_to_num(self.common, nan=-1)
        return _INDICATOR * np.column_stack([equal, ~equal.any(axis=1)])[:, : self.width]

    def decode(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        places = points.argmax(axis=1)
        values, rare = self.common.take(places, mode="clip"), places == len(self.common)
        values[rare] = rng.choice(self.rare, rare.sum())
        return values


class Space:
    def __init__(self, rows: np.ndarray, is_text: np.ndarray) -> None:
        self._axes = [
            _Category(values) if text else _Number(values)
            for values, text in zip(rows.T, is_text, strict=True)
        ]

    def encode(self, rows: np.ndarray) -> np.ndarray:
        blocks = [axis.encode(values) for axis, values in zip(self._axes, rows.T, strict=True)]
        return np.hstack(blocks, dtype=np.float32)

    def decode(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        blocks = np.split(points, np.cumsum([axis.width for axis in self._axes])[:-1], axis=1)
        columns = [axis.decode(block, rng) for axis, block in zip(self._axes, blocks, strict=True)]
        return np.array(columns, np.float32).T
