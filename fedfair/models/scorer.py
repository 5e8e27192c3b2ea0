"""A scorer gives each row a margin: its log-odds, as a whole number of 1/4096ths.

On that grid one histogram of margins holds every distinct score, so global metrics are exact, and
a sum of tree leaves is the same in any order, in float32 too.
"""

from abc import abstractmethod
from pathlib import Path
from typing import ClassVar

import numpy as np

from fedfair.federation.wire import Value
from fedfair.schema.encoding import Encoding
from fedfair.schema.part import Part

MARGIN_UNIT = 4096
MARGIN_LIMIT = 16 * MARGIN_UNIT
_GRID = np.arange(-MARGIN_LIMIT, MARGIN_LIMIT) / MARGIN_UNIT
SCORES = np.float32(1) / (np.exp(-_GRID).astype(np.float32) + np.float32(1))
"""The score of each step of the grid, rounded as XGBoost rounds it."""

_BETWEEN_STEPS = (SCORES[1:].astype(np.float64) + SCORES[:-1]) / 2


def grid_steps(margins: np.ndarray) -> np.ndarray:
    """Margins as indices into `SCORES`."""
    return np.minimum(np.maximum(margins, -MARGIN_LIMIT), MARGIN_LIMIT - 1) + MARGIN_LIMIT


def steps_of(scores: np.ndarray) -> np.ndarray:
    """The step that is nearest to each score."""
    return np.searchsorted(_BETWEEN_STEPS, scores)


def threshold_at(step: int) -> float:
    """A threshold that flags this step and not the one below, and is safe from rounding."""
    below = float(SCORES[min(step, len(SCORES)) - 1]) if step > 0 else 0.0
    return (below + (float(SCORES[max(step, 0)]) if step < len(SCORES) else 2.0)) / 2


def log_odds_at(step: int) -> float:
    return (step - MARGIN_LIMIT) / MARGIN_UNIT


def step_near(log_odds: float) -> int:
    return round(log_odds * MARGIN_UNIT) + MARGIN_LIMIT


def step_at(threshold: float) -> int:
    """The lowest step that a threshold flags."""
    return int(np.searchsorted(SCORES, np.float64(threshold)))


class Scorer(Value):
    kind: ClassVar[str]
    """Its name in `models.SCORERS`."""

    @abstractmethod
    def margins(self, part: Part) -> np.ndarray:
        """Int32 margins of a site's rows. The caller must not change them."""

    @abstractmethod
    def scores(self, matrix: np.ndarray, encoding: Encoding) -> np.ndarray:
        """Float32 scores of new rows, equal to `SCORES[grid_steps(margins)]`."""

    @abstractmethod
    def rescaled(self, slope: float, offset: float) -> "Scorer":
        """The scorer whose log-odds are slope × these + offset."""

    @abstractmethod
    def files(self, encoding: Encoding) -> dict[str, bytes]:
        """What to write in the model's folder. No pickles."""

    @classmethod
    def from_files(cls, files: dict[str, bytes], folder: Path, module: object) -> "Scorer":
        """The inverse of `files`. `module` is the user's own network, if they passed one."""
        raise NotImplementedError
