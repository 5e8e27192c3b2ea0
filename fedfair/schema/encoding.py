"""How inputs become the numeric features that a model sees."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from fedfair.data.table import Table
from fedfair.federation.wire import Value
from fedfair.schema.edges import MAX_BINS
from fedfair.schema.inputs import Input
from fedfair.threads import over_items


class Transform(Value):
    """A last step on the encoded inputs. Its fields must be JSON, as it is saved in model.json."""

    kind: ClassVar[str]
    """Its name in `catalog.TRANSFORMS`."""

    @abstractmethod
    def apply(self, matrix: np.ndarray) -> np.ndarray:
        """Float32 features. A row's result must not depend on the other rows, to the last bit."""

    @abstractmethod
    def features(self, inputs: tuple[Input, ...]) -> tuple[Input, ...]:
        """What `apply` returns. A feature derived from one input bears that input's name."""


class Encoding(Value):
    recurs: ClassVar[bool] = True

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
        """One for each column of `transformed`."""
        return self.transform.features(self.inputs) if self.transform else self.inputs

    @property
    def input_names(self) -> list[str]:
        return [one.column.name for one in self.inputs]

    @cached_property
    def bin_counts(self) -> np.ndarray:
        """The bins of each feature, that for missing values included."""
        return (self.edges < np.inf).sum(axis=1) + 2

    def encoded_inputs(self, table: Table) -> np.ndarray:
        """Rows by inputs, before the transform. Each column is contiguous, which suits scorers."""
        matrix = np.empty((len(self.inputs), table.rows), np.float32)

        def fill(index: int) -> None:
            matrix[index] = self.inputs[index].encode(self.inputs[index].column.read(table))

        over_items(fill, range(len(matrix)), table.rows)
        return matrix.T

    def transformed(self, inputs: np.ndarray) -> np.ndarray:
        """Rows by features."""
        return self.transform.apply(inputs) if self.transform else inputs
