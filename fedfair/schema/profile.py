"""How an input's values were spread in training, and how other values differ from that."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from fedfair.federation.wire import Value

MIN_ROWS_TO_COMPARE = 50
_FACTORS = 10 ** np.array(sorted(np.linspace(-9, 9, 289), key=abs))
_DRIFTING = 0.25
_OTHER_SCALE = 6
"""Months for years is the smallest slip that this finds. Real sites and real drift stay below."""


class Profile(Value):
    edges: tuple[float, ...]
    shares: tuple[float, ...]
    """Of the rows in each bin. The first is that of missing values."""
    rare: float = 0
    """For text, the share of the rows whose value is no category."""
    drifts: bool = False
    """Whether the latest periods already lay far from the earlier ones."""

    @model_validator(mode="after")
    def _bins_fit(self) -> Self:
        if len(self.shares) != len(self.edges) + 2:
            raise ValueError("an input's shares do not fit its bins")
        return self

    @classmethod
    def of(
        cls, edges: np.ndarray, counts: np.ndarray, rare: float = 0, later: np.ndarray | None = None
    ) -> Self:
        """From padded edges, and the rows in each bin in training and in the test period."""
        edges = edges[edges < np.inf]
        shares = counts[: len(edges) + 2] / max(counts.sum(), 1)
        below = [
            np.cumsum(n[1:]) / max(n[1:].sum(), 1)
            for n in (counts, counts if later is None else later)
        ]
        return cls(
            edges=edges.tolist(),
            shares=shares.round(4).tolist(),
            rare=round(rare, 4),
            drifts=np.ptp(below, axis=0).max() > _DRIFTING,
        )

    def share_of(self, value: float) -> float:
        """Of the rows in this value's bin."""
        return self.shares[1 + int(np.searchsorted(self._edges, value, "right"))]

    def quantiles(self, ranks: np.ndarray) -> np.ndarray:
        """A value from the bin at each rank. Missing values come first."""
        below = np.nextafter(np.float32(min(self.edges, default=0)), -np.inf)
        places = np.searchsorted(np.cumsum(self.shares), ranks).clip(max=len(self.edges) + 1)
        return np.array([np.nan, below, *self.edges])[places]

    def distance(self, values: np.ndarray) -> float:
        """The largest gap between the two distributions of present values (Kolmogorov's)."""
        values = np.sort(values[~np.isnan(values)])
        if len(values) < MIN_ROWS_TO_COMPARE:
            return 0
        return float(_distances(values, self._edges[None], np.array(self.shares[1:]))[0])

    def other_scale(self, values: np.ndarray) -> float | None:
        """About how many times as large the values are, if dividing by that makes them fit."""
        values, shares = (
            np.sort(values[(values != 0) & ~np.isnan(values)]),
            np.array(self.shares[1:]),
        )
        shares[np.searchsorted(self._edges, 0, "right")] = 0  # No scale moves a zero.
        if len(values) < MIN_ROWS_TO_COMPARE or np.count_nonzero(shares) < 2:
            return None
        gaps = _distances(values, np.outer(_FACTORS, self._edges), shares)
        factor = _FACTORS[np.argmax(gaps <= gaps.min() + 0.03)]
        mended = gaps.min() < 0.3 and gaps[0] > gaps.min() + 0.3
        return float(factor) if mended and max(factor, 1 / factor) >= _OTHER_SCALE else None

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.array(self.edges)


def _distances(values: np.ndarray, edges: np.ndarray, shares: np.ndarray) -> np.ndarray:
    below = np.cumsum(shares)[:-1] / max(shares.sum(), 1e-9)
    return np.abs(np.searchsorted(values, edges) / len(values) - below).max(axis=1, initial=0)
