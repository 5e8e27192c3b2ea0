"""The projection of a model's inputs.

A linear map needs finite numbers of like size. So each input first becomes its bin's quantile,
which tames heavy tails. A missing value ranks lowest, and categories rank by their positive rate.
"""

from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from fedfair.data.columns import Column
from fedfair.data.dataset import Dataset
from fedfair.data.edges import MAX_BINS, bin_column
from fedfair.data.encoding import Input, Transform
from fedfair.data.rows import PartName
from fedfair.fairness.nullspace.erasers import Eraser
from fedfair.fairness.nullspace.moments import Representation, Sample
from fedfair.federation.site import Site
from fedfair.federation.wire import Value

_STEPS = 4096
_MIN_VARYING_ROWS = 20
_CHUNK_ROWS = 4096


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
        edges = np.full(MAX_BINS - 1, np.inf, np.float32)
        edges[: len(self.edges)] = self.edges
        return edges, np.array(self.levels, np.float32)

    def apply(self, values: np.ndarray) -> np.ndarray:
        (edges, levels), bins = self._arrays, np.empty(len(values), np.uint8)
        bin_column(np.array(values, np.float32), edges, bins)
        return levels.take(bins)


class InputQuantiles(Representation):
    dataset: Dataset
    quantiles: tuple[Quantiles, ...]

    def sample(self, site: Site, part: PartName) -> Sample:
        rows = self.dataset.part(site, part)
        return Sample(lambda at: _ranked(self.quantiles, rows.matrix[at]), rows.group, rows.hashes)


class Projection(Transform):
    kind: ClassVar[str] = "nullspace"

    quantiles: tuple[Quantiles, ...]
    eraser: Eraser

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        result = np.empty(matrix.shape, np.float32, order="F")  # Binning reads it by columns.
        for start in range(0, len(matrix), _CHUNK_ROWS):
            span = slice(start, start + _CHUNK_ROWS)
            result[span] = self.eraser.apply(_ranked(self.quantiles, matrix[span]))
        return result

    def features(self, inputs: tuple[Input, ...]) -> tuple[Input, ...]:
        if not len(inputs) == len(self.quantiles) == len(self.eraser.mean):
            raise ValueError("the projection does not fit the inputs")
        return tuple(Input(column=Column(name=one.column.name, kind="number")) for one in inputs)


def _ranked(quantiles: tuple[Quantiles, ...], matrix: np.ndarray) -> np.ndarray:
    return np.array([one.apply(values) for one, values in zip(quantiles, matrix.T, strict=True)]).T
