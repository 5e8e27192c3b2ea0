"""What is read off each row: a bin for each input and for the score, its flag and its groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from fedfair.data.table import Table
from fedfair.federation.wire import Value
from fedfair.models.model import Model
from fedfair.schema.edges import bin_column, padded
from fedfair.schema.groups import Grouping
from fedfair.schema.inputs import Input
from fedfair.schema.profile import Profile
from fedfair.schema.schema import Split
from fedfair.threads import over_items

_MOST_BINS = 24
_DECILES = np.arange(1, 10) / 10
_HEAVY = 0.1
_AROUND_THE_THRESHOLD = np.arange(-6, 3.1, 0.5)
"""In log-odds. They are known before any score is, so they take no round to agree."""


@dataclass(frozen=True)
class Gauged:
    cells: np.ndarray
    """Series by rows, the score last. 0 is a gap, and the cell after the bins an unseen value."""
    flags: np.ndarray
    groups: list[np.ndarray]
    """For each grouping: each row's group, or where it is estimated, rows by groups."""
    values: np.ndarray
    """Rows by inputs."""


class Gauge(Value):
    model: Model
    edges: tuple[Annotated[tuple[float, ...], Field(max_length=_MOST_BINS)], ...]
    """For each input, and last for the score."""
    groupings: tuple[Grouping, ...]

    @model_validator(mode="after")
    def _edges_fit(self) -> Self:
        if len(self.edges) != len(self.model.encoding.inputs) + 1:
            raise ValueError("the bins do not fit the inputs")
        return self

    @classmethod
    def of(
        cls, model: Model, edges: Sequence[Sequence[float]], groupings: Sequence[Grouping]
    ) -> Self:
        """The sites get only what it takes to score."""
        bare = model.but(
            card=None, profiles=(), schema=model.schema.but(split=Split(), weight=None, amount=None)
        )
        return cls(model=bare, edges=tuple(map(tuple, edges)), groupings=tuple(groupings))

    @classmethod
    def for_new(cls, model: Model) -> Self:
        """With bins that follow from the model alone, which must have its profiles."""
        threshold = np.clip(model.threshold, 1e-7, 1 - 1e-7)
        odds = threshold / (1 - threshold) * np.exp(_AROUND_THE_THRESHOLD)
        edges = [*map(_coarse, model.encoding.inputs, model.profiles), odds / (1 + odds)]
        rounded = [np.unique(one.astype(np.float32)).tolist() for one in edges]
        return cls.of(model, rounded, model.schema.groupings)

    @property
    def width(self) -> int:
        return max(map(len, self.edges)) + 3

    def read(self, table: Table) -> Gauged:
        inputs, matrix = self.model.encoding.inputs, self.model.encoding.encoded_inputs(table)
        scores = self.model.score_inputs(matrix) if table.rows else np.empty(0, np.float32)
        cells = np.empty((len(self.edges), table.rows), np.uint8)

        def fill(index: int) -> None:
            edges, is_input = padded(self.edges[index]), index < len(inputs)
            values = matrix[:, index] if is_input else scores
            bin_column(np.ascontiguousarray(values, np.float32), edges, cells[index])
            if is_input and (categories := inputs[index].categories):
                cells[index, values == categories.index(None)] = len(self.edges[index]) + 2

        over_items(fill, range(len(cells)), table.rows)
        groups = [
            one.codes(table) if (chances := one.chances(table)) is None else chances
            for one in self.groupings
        ]
        return Gauged(cells, self.model.flags(scores, table), groups, matrix)


def _coarse(one: Input, profile: Profile) -> np.ndarray:
    """The model's own edges that lie nearest to the deciles. Few categories get a bin each."""
    if one.categories:
        return (
            np.linspace(0, len(one.categories), _MOST_BINS + 1)[1:-1]
            .round()
            .clip(1, max(len(one.categories) - 1, 1))
        )
    if not profile.edges:
        return np.empty(0)
    below = np.cumsum(profile.shares[1:])[:-1] / max(sum(profile.shares[1:]), 1e-9)
    deciles = np.array(profile.edges)[np.abs(below - _DECILES[:, None]).argmin(axis=1)]
    common = _common_values(profile).astype(np.float32)
    # Some processors read what is smaller than `tiny` as 0.
    above = np.where(common, np.nextafter(common, np.float32(np.inf)), np.finfo(np.float32).tiny)
    return np.concatenate([deciles, above])


def _common_values(profile: Profile) -> np.ndarray:
    """A heavy bin mostly holds one value, its lowest. An edge just above it shows any shift."""
    lowest = np.array([min(0, np.ceil(profile.edges[0]) - 1), *profile.edges])
    shares = np.array(profile.shares[1:])
    return lowest[(shares > 0) & (shares >= _HEAVY * shares.sum())]
