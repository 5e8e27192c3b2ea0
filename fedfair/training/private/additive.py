"""An additive model: a shape over the bins of each input, and of some pairs of inputs."""

from collections.abc import Iterator
from typing import ClassVar, Self, TypeAlias

import numpy as np
from pydantic import model_validator

from fedfair.federation.wire import Value
from fedfair.models.scorer import MARGIN_UNIT
from fedfair.models.trees.ensemble import Trees
from fedfair.models.trees.kernels import NO_SPLIT
from fedfair.privacy.bounds import looked_up
from fedfair.schema.edges import MAX_BINS
from fedfair.schema.part import Part

WIDTH, LEVELS, _DEPTH = MAX_BINS + 1, 8, 7
_Axes: TypeAlias = list[tuple[int, np.ndarray]]
_Term: TypeAlias = tuple[_Axes, np.ndarray, np.ndarray]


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

    def trees(
        self,
        weights: np.ndarray,
        rows: np.ndarray,
        bin_counts: np.ndarray,
        depth: int | None = None,
    ) -> Trees:
        """The weighted sum of the outputs, with a tree for each term. `rows` is inputs by bins.

        Where that would be deeper than `depth`, each term is a sum of steps instead.
        """
        shapes, levels, made = np.tensordot(weights, self.shapes, 1), self.terms.levels, []
        for index, count in enumerate(bin_counts):
            made.append(([(index, np.arange(count))], shapes[index, :count], rows[index, :count]))
        for pair, shape in zip(self.terms.pairs, shapes[len(bin_counts) :], strict=True):
            starts = [
                np.flatnonzero(np.diff(levels[at, : bin_counts[at]].astype(int), prepend=-1))
                for at in pair
            ]
            first, second = (levels[at, own] for at, own in zip(pair, starts, strict=True))
            sizes = [np.add.reduceat(rows[at], own) for at, own in zip(pair, starts, strict=True)]
            table = shape[LEVELS * first[:, None] + second]
            axes = list(zip(pair, starts, strict=True))
            made.append((axes, table, np.outer(*sizes) / sizes[0].sum()))
        levels_deep = _DEPTH
        if depth and depth < _DEPTH:
            made, levels_deep = [step for term in made for step in _steps(*term)], min(depth, 2)
        return Trees.none_yet(levels_deep, float(weights @ self.base)).plus(
            *map(np.array, zip(*(_tree(*term, levels_deep) for term in made), strict=True))
        )


def _steps(axes: _Axes, table: np.ndarray, rows: np.ndarray) -> Iterator[_Term]:
    """Terms with at most two entries on each axis, which add up to the table on the grid."""
    rises = np.rint(table * MARGIN_UNIT) / MARGIN_UNIT
    for axis in range(table.ndim):
        rises = np.diff(rises, axis=axis, prepend=0)
    for corner in np.ndindex(rises.shape):
        if rises[corner] or not any(corner):
            cuts, sizes = [[0, at][: 1 + bool(at)] for at in corner], rows
            for axis, own in enumerate(cuts):
                sizes = np.add.reduceat(sizes, own, axis)
            step = np.zeros(sizes.shape)
            step.flat[-1] = rises[corner]
            yield (
                [(a, starts[own]) for (a, starts), own in zip(axes, cuts, strict=True)],
                step,
                sizes,
            )


def _tree(
    axes: _Axes, table: np.ndarray, rows: np.ndarray, depth: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Splits, leaves and covers. Each axis of `table` has an input, and its entries' first bins."""
    splits = np.tile(np.array([0, NO_SPLIT, 0], np.int16), ((1 << depth) - 1, 1))
    leaves, covers = np.zeros((2, 1 << depth))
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
