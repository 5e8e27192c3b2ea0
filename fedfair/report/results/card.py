"""card.json: what a model is for, how it was made and tested, and the counts to monitor it by."""

from datetime import date
from typing import Any, Literal, TypeAlias

from pydantic import Field, ValidationError
from typing_extensions import TypedDict

from fedfair.errors import FedfairError, refusal
from fedfair.metrics.figures import Decisions
from fedfair.metrics.intervals import Interval
from fedfair.options import Options
from fedfair.report.results import Results, Subject
from fedfair.report.results.calibration import Calibration

CARD_PAGE = "card.html"
Weighing: TypeAlias = Literal["rows", "customers"]
"""Whether each row counts 1, or each customer's rows add up to 1."""


class StoredCounts(TypedDict):
    counts: list[float]
    repeats: float
    """So many of the counted rows tell as much as one independent row."""
    noise: float
    """The standard deviation of what privacy added to each count."""


class StoredCensus(TypedDict):
    inputs: dict[str, StoredCounts]
    """The gaps, each bin, and the unseen values."""
    score: StoredCounts
    flags: StoredCounts
    """The rows that are not flagged, and those that are."""
    groups: dict[str, list[StoredCounts]]
    """The same for each group of each grouping."""


class Reference(TypedDict):
    edges: dict[str, list[float]]
    """Of each input's bins. For text they are places among its categories."""
    score_edges: list[float]
    counts: dict[Weighing, list[StoredCensus]]
    """Of the rows before the test, and of the test rows."""
    periods: list[str]
    """The first and the last, where the rows have a time and no noise."""


class CardRows(Subject):
    positive: list[str]
    roster: str | None
    """Its fingerprint, where a hub trained the model."""
    time: str | None
    split: list[str]
    inputs: dict[str, str]
    left_out: dict[str, str]


class Ancestor(TypedDict):
    """The model that this one was made from."""

    recipe: str
    created: date | None
    sites: list[str]
    roster: str | None
    epsilon: float | None
    flags: list[str]


class CardResults(Results):
    kind: str = "card"
    recipe: str
    arm: str
    threshold: float
    decides_by_group: bool
    for_sharing: bool
    epsilon: float | None
    delta: float | None
    simulated_noise: bool
    options: Options
    data: CardRows
    made_from: Ancestor | None
    validation: Decisions
    test: Decisions | None
    """Both are at the saved threshold."""
    auc: float | None = None
    auc_interval: Interval | None = None
    calibration: Calibration | None = None
    notes: list[str] = Field(default_factory=list)
    reference: Reference


def read_card(card: dict[str, Any] | None) -> CardResults | None:
    try:
        return None if card is None else CardResults.model_validate(card)
    except ValidationError as error:
        raise damaged_card(error) from error


def damaged_card(cause: Exception) -> FedfairError:
    words = " ".join(f"{type(cause).__name__}: {cause}".split())[:200]
    return refusal(f"The model's card.json is damaged ({words}). Restore it from a copy.")
