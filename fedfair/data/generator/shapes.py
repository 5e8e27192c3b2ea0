"""The shapes of numeric columns: each turns a roughly standard normal latent into values."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

# Where a shape's least and greatest values lie: about one row in 10,000 is beyond each.
_EDGE = 3.7


def _latent_at(share: float) -> float:
    return NormalDist().inv_cdf(share)


@dataclass(frozen=True)
class Spline:
    """Values from `low` to `high` through a few quantiles, given as {share: value}."""

    low: float
    quantiles: dict[float, float]
    high: float
    decimals: int = 0

    def __call__(self, latent: np.ndarray) -> np.ndarray:
        knots = [-_EDGE, *map(_latent_at, self.quantiles), _EDGE]
        values = np.interp(latent, knots, [self.low, *self.quantiles.values(), self.high])
        values.round(self.decimals, out=values)
        return values if self.decimals else values.astype(np.int64)


@dataclass(frozen=True)
class Levels:
    """A few values, given in rising order as {value: share}."""

    shares: dict[float, float]

    def __call__(self, latent: np.ndarray) -> np.ndarray:
        level = np.zeros(len(latent), np.uint8)
        for share in np.cumsum(list(self.shares.values()))[:-1].tolist():
            level += latent > _latent_at(share)
        return np.array(list(self.shares)).take(level)


def binary(share: float) -> Levels:
    return Levels({0: 1 - share, 1: share})
