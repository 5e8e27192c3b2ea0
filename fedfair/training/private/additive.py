"""An additive model: a shape over the bins of each input, and of some pairs of inputs."""

from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from fedfair.federation.wire import Value
from fedfair.models.trees.ensemble import Trees
from fedfair.models.trees.kernels import NO_SPLIT
from fedfair.privacy.bounds import looked_up
from fedfair.schema.dataset import Part
from fedfair.schema.edges import MAX_BINS

WIDTH, LEVELS, _DEPTH = MAX_BINS + 1, 8, 7


class Terms(Value):
    """Every input is a term. So is each pair, whose cells cross the two inputs' levels."""

    recurs: ClassVar[bool] = True

    pairs: np.ndarray
    levels: np.ndarray
    """Inputs by bins."""

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        if (
            self.levels.shape[1:] != (WIDTH,)
            or self.levels.dtype != np.uint8
            or self.pairs.shape[1:] != (2,)
        ):
            raise ValueError("the levels do not fit the bins")
        return self

    @classmethod
    def without_pairs(cls, inputs: int) -> Self:
        return cls(pairs=np.empty((0, 2), np.int64), levels=np.zeros((inputs, WIDTH), np.uint8))

    def cells(self, part: Part) -> np.ndarray:
        """Terms by rows."""

        def build() -> np.ndarray:
            levels = {at: self.levels[at][part.bins[at]] for at in np.unique(self.pairs)}
            return np.vstack([part.bins, *(LEVELS * levels[a] + levels[b] for a, b in self.pairs)])

        return part.derived("cells", self.digest, build) if len(self.pairs) else part.bins


class Additive(Value):
    terms: Terms
    base: np.ndarray
    shapes: np.ndarray
    """Outputs by terms by cells."""

    def values(self, part: Part) -> np.ndarray:
        """Outputs by rows."""
        return self.base.reshape(-1, 1) + looked_up(self.terms.cells(part), self.shapes)

    def trees(self, weights: np.ndarray, rows: np.ndarray, bin_counts: np.ndarray) -> Trees:
        """The weighted sum of the outputs, with a tree for each term. `rows` is inputs by bins."""
        shapes, levels, made = np.tensordot(weights, self.shapes, 1), self.terms.levels, []
        for index, count in enumerate(bin_counts):
            made.append(_tree([(index, np.arange(count))], shapes[index], rows[index]))
        for pair, shape in zip(self.terms.pairs, shapes[len(bin_counts) :], strict=True):
            starts = [
                np.flatnonzero(np.diff(levels[at, : bin_counts[at]].astype(int), prepend=-1))
                for at in pair
            ]
            first, second = (levels[at, own] for at, own in zip(pair, starts, strict=True))
            sizes = [np.add.reduceat(rows[at], own) for at, own in zip(pair, starts, strict=True)]
            table = shape[LEVELS * first[:, None] + second]
            made.append(
                _tree(
                    list(zip(pair, starts, strict=True)), table, np.outer(*sizes) / sizes[0].sum()
                )
            )
        return Trees.none_yet(_DEPTH, float(weights @ self.base)).plus(
            *map(np.array, zip(*made, strict=True))
        )


def _tree(
    axes: list[tuple[int, np.ndarray]], table: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Splits, leaves and covers. Each axis of `table` has an input, and its entries' first bins."""
    splits = np.tile(np.array([0, NO_SPLIT, 0], np.int16), ((1 << _DEPTH) - 1, 1))
    leaves, covers = np.zeros((2, 1 << _DEPTH))
    waiting = [(0, [range(len(starts)) for _, starts in axes])]
    for node, spans in waiting:
        if node >= len(splits):
            at = tuple(span[0] for span in spans)
            leaves[node - len(splits)], covers[node - len(splits)] = table[at], rows[at]
            continue
        axis = max(range(len(axes)), key=lambda at: len(spans[at]))
        left, right, half = list(spans), list(spans), (len(spans[axis]) + 1) // 2
        left[axis], right[axis] = spans[axis][:half], spans[axis][half:]
        waiting.append((2 * node + 1, left))
        if right[axis]:
            splits[node, :2] = axes[axis][0], axes[axis][1][right[axis][0]] - 1
            waiting.append((2 * node + 2, right))
    return splits, leaves, covers
