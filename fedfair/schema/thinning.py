"""Which training rows set the bins and grow boosted trees, where one label has more than enough.

Such rows are drawn by their hash, so the draw does not depend on who holds which.
"""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from fedfair.data.hashing import sampled
from fedfair.federation.wire import Value
from fedfair.schema.weights import Weights

_LEAST, _MOST = 150_000, 4_000_000
"""Rows of one label that are kept, unless it has fewer."""
_FOR_EACH_RARER = 10
_SALT = 0x7417
_Step = Annotated[int, Field(ge=1)]


class Thinning(Value):
    steps: tuple[_Step, _Step] = (1, 1)
    """Of each label, one row in so many is kept."""

    @classmethod
    def of(cls, rows: np.ndarray, copies: float, weights: Weights | None) -> Self:
        """From the training rows by label. Equal rows go together, so they count as one."""
        telling = rows / (weights.spreads if weights else 1) / max(copies, 1)
        wanted = np.clip(_FOR_EACH_RARER * telling.min(), _LEAST, _MOST)
        return cls(steps=np.maximum(telling // wanted, 1).astype(int).tolist())

    @property
    def thins(self) -> bool:
        return max(self.steps) > 1

    @property
    def log_odds(self) -> float:
        """By how much a positive is likelier among the kept rows."""
        return float(np.log(self.steps[0] / self.steps[1]))

    def scaled_up(self, counts: np.ndarray) -> np.ndarray:
        """Counts of the kept rows, whose last axis but one is the label, as those of all rows."""
        return counts * np.array(self.steps)[:, None]

    def keeps(self, hashes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        kept = np.zeros(len(labels), bool)
        for label, step in enumerate(self.steps):
            kept |= (labels == label) & (step == 1 or sampled(hashes, _SALT, 1 / step))
        return kept


UNTHINNED = Thinning()
