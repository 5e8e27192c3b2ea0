"""Whether a model's scores can be read as chances, in each group."""

from typing import Literal

from typing_extensions import TypedDict

from fedfair.metrics.intervals import Interval


class ScoreCheck(TypedDict):
    rows: int
    expected: float
    """The positives that the scores promise: their sum."""
    positives: int
    positives_interval: Interval
    scores: Literal["too low", "within chance", "too high"]


class GroupCalibration(TypedDict):
    """Each is None where the rows are so few that it would describe them."""

    all: ScoreCheck | None
    flagged: ScoreCheck | None


class Calibration(TypedDict):
    overall: GroupCalibration
    groupings: dict[str, dict[str, GroupCalibration]]
