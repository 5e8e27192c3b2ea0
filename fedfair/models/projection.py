"""The nullspace projection of a model's inputs.

A linear map needs finite numbers of like size. So each input first becomes its bin's quantile,
which tames heavy tails. A missing value ranks lowest, and categories rank by their positive rate.
"""

from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator
from threadpoolctl import threadpool_limits

from fedfair.federation.wire import Value
from fedfair.schema.columns import Column
from fedfair.schema.edges import MAX_BINS, bin_column, padded
from fedfair.schema.encoding import Transform
from fedfair.schema.inputs import Input
from fedfair.threads import kernel

_STEPS = 4096
_MIN_VARYING_ROWS = 20
_CHUNK_ROWS = 4096


class Eraser(Value):
    """x − Σ ⟨x − mean, reads[k]⟩ × removes[k]."""

    mean: tuple[FiniteFloat, ...]
    reads: tuple[tuple[FiniteFloat, ...], ...]
    removes: tuple[tuple[FiniteFloat, ...], ...]

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        widths = {len(row) for row in (self.mean, *self.reads, *self.removes)}
        if len(widths) > 1 or len(self.reads) != len(self.removes):
            raise ValueError("the projection's directions do not fit each other")
        return self

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`mean`, `reads` and `removes`."""
        reads, removes = np.reshape([self.reads, self.removes], (2, -1, len(self.mean)))
        return np.array(self.mean), reads, removes

    @property
    def affine(self) -> tuple[np.ndarray, np.ndarray]:
        """The same map as x @ matrix + offset."""
        mean, reads, removes = self.arrays
        with threadpool_limits(1):
            return np.eye(len(mean)) - reads.T @ removes, mean @ reads.T @ removes

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        """In the vectors' own precision. A row's result does not depend on the other rows."""
        mean, reads, removes = self.arrays
        if vectors.shape[1:] != mean.shape:
            raise ValueError("the projection does not fit the vectors")
        erased = np.array(vectors, order="C")
        _erase(erased, mean, reads.T.copy(), removes)
        return erased

    def spread(self, covariance: np.ndarray) -> np.ndarray:
        """Each coordinate's standard deviation afterwards."""
        matrix = self.affine[0]
        return np.sqrt((covariance @ matrix * matrix).sum(axis=0).clip(0))


class Quantiles(Value):
    """One input as a number from 0 to 1."""

    edges: tuple[float, ...] = Field(max_length=MAX_BINS - 1)
    levels: tuple[Annotated[float, Field(ge=0, le=1)], ...]
    """For each bin. The first is that of missing values."""

    @model_validator(mode="after")
    def _bins_fit(self) -> Self:
        if len(self.levels) != len(self.edges) + 2:
            raise ValueError("the quantiles do not fit the bins")
        return self

    @classmethod
    def of(cls, edges: np.ndarray, counts: np.ndarray) -> Self:
        """From an input's padded edges, and its training rows in each bin."""
        edges = edges[edges < np.inf]
        middles = ((np.cumsum(counts) - counts / 2) / counts.sum())[: len(edges) + 2]
        # Projected, a nearly constant input would spell out what was removed in all other rows.
        if counts.sum() - counts.max() < _MIN_VARYING_ROWS:
            middles[:] = 0.5
        return cls(edges=edges.tolist(), levels=(np.rint(middles * _STEPS) / _STEPS).tolist())

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return padded(self.edges), np.array(self.levels, np.float32)

    def apply(self, values: np.ndarray) -> np.ndarray:
        (edges, levels), bins = self._arrays, np.empty(len(values), np.uint8)
        bin_column(np.array(values, np.float32), edges, bins)
        return levels.take(bins)


class Projection(Transform):
    kind: ClassVar[str] = "nullspace"

    quantiles: tuple[Quantiles, ...]
    eraser: Eraser

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        result = np.empty(matrix.shape, np.float32, order="F")  # Binning reads it by columns.
        for start in range(0, len(matrix), _CHUNK_ROWS):
            span = slice(start, start + _CHUNK_ROWS)
            result[span] = self.eraser.apply(as_quantiles(self.quantiles, matrix[span]))
        return result

    def features(self, inputs: tuple[Input, ...]) -> tuple[Input, ...]:
        if not len(inputs) == len(self.quantiles) == len(self.eraser.mean):
            raise ValueError("the projection does not fit the inputs")
        return tuple(Input(column=Column(name=one.column.name, kind="number")) for one in inputs)


def as_quantiles(quantiles: tuple[Quantiles, ...], matrix: np.ndarray) -> np.ndarray:
    return np.array([one.apply(values) for one, values in zip(quantiles, matrix.T, strict=True)]).T


@kernel
def _erase(vectors: np.ndarray, mean: np.ndarray, reads: np.ndarray, removes: np.ndarray) -> None:
    amounts, change = np.empty(len(removes)), np.empty(len(mean))
    for vector in vectors:
        amounts[:], change[:] = 0, 0
        for place in range(len(mean)):
            for direction in range(len(amounts)):
                amounts[direction] += (vector[place] - mean[place]) * reads[place, direction]
        for direction in range(len(amounts)):
            for place in range(len(mean)):
                change[place] += amounts[direction] * removes[direction, place]
        for place in range(len(mean)):
            vector[place] -= change[place]
