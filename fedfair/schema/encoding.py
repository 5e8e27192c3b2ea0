"""How inputs become the numeric features that a model sees."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from fedfair.data.table import Table, Text
from fedfair.federation.wire import Value
from fedfair.schema.columns import Column
from fedfair.schema.edges import MAX_BINS
from fedfair.schema.rows import read_input


class Input(Value):
    column: Column
    categories: tuple[str | None, ...] = ()
    """For text: a label's feature is its place here. None is the place of every other label."""

    def encode(self, values: np.ndarray | Text) -> np.ndarray:
        """A float32 feature, with NaN where the value is missing."""
        if not isinstance(values, Text):
            return values
        places = {label and label.lower(): place for place, label in enumerate(self.categories)}
        codes = [places.get(key, places[None]) for key in values.keys]
        return values.lookup(np.array(codes, np.float32), np.nan)


class Transform(Value):
    """A last step on the encoded inputs. Its fields must be JSON, as it is saved in model.json."""

    kind: ClassVar[str]
    """Its name in `models.TRANSFORMS`."""

    @abstractmethod
    def apply(self, matrix: np.ndarray) -> np.ndarray:
        """Float32 features. A row's result must not depend on the other rows, to the last bit."""

    @abstractmethod
    def features(self, inputs: tuple[Input, ...]) -> tuple[Input, ...]:
        """What `apply` returns. A feature derived from one input bears that input's name."""


class Encoding(Value):
    inputs: tuple[Input, ...]
    edges: np.ndarray
    """For each feature, its bin edges, padded with +inf."""
    transform: Transform | None = None

    @model_validator(mode="after")
    def _edges_fit(self) -> Self:
        if self.edges.shape != (len(self.features), MAX_BINS - 1) or self.edges.dtype != np.float32:
            raise ValueError("the bin edges do not fit the features")
        if not (self.edges[:, 1:] >= self.edges[:, :-1]).all():
            raise ValueError("the bin edges are out of order")
        return self

    @property
    def features(self) -> tuple[Input, ...]:
        """One for each column of `matrix`."""
        return self.transform.features(self.inputs) if self.transform else self.inputs

    @cached_property
    def bin_counts(self) -> np.ndarray:
        """The bins of each feature, that for missing values included."""
        return (self.edges < np.inf).sum(axis=1) + 2

    def encoded_inputs(self, table: Table) -> np.ndarray:
        """Rows by inputs, before the transform."""
        matrix = np.empty((len(self.inputs), table.rows), np.float32)
        for index, one in enumerate(self.inputs):
            matrix[index] = one.encode(read_input(table, one.column))
        return np.ascontiguousarray(matrix.T)

    def matrix(self, table: Table) -> np.ndarray:
        """Rows by features."""
        matrix = self.encoded_inputs(table)
        return self.transform.apply(matrix) if self.transform else matrix
