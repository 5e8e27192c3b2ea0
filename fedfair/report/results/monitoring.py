"""The results of monitoring a model on later rows."""

from typing import Literal, TypeAlias

from typing_extensions import TypedDict

from fedfair.metrics.figures import Decisions, Rates
from fedfair.metrics.intervals import Interval
from fedfair.options.monitoring import MonitorOptions
from fedfair.report.results import Results, Subject

AlertKind: TypeAlias = Literal[
    "gaps", "unseen", "filler", "drift", "score", "volume", "group", "fpr", "tpr", "fairness"
]
Remedy: TypeAlias = Literal["mend", "threshold", "retrain"]
LabelState: TypeAlias = Literal["none", "too few", "uneven", "late", "complete"]
ALL_ROWS = "all rows"


class Alert(TypedDict):
    kind: AlertKind
    column: str | None
    grouping: str | None
    group: str | None
    periods: list[str]
    """Where it was found. All rows together come first, and the figures are the first one's."""
    value: float
    expected: float | None
    """None for drift, whose value is a distance."""
    remedy: Remedy
    text: str
    advice: str


class InputFigures(TypedDict):
    psi: float | None
    """Of the values that are present and seen, against all the rows of the card."""
    gaps: float
    unseen: float


class FlagRate(TypedDict):
    rows: int
    flagged: int | None
    selection_rate: float | None
    selection_rate_interval: Interval | None


class Observed(FlagRate):
    """What some rows show without their labels."""

    inputs: dict[str, InputFigures]
    score_psi: float | None
    groupings: dict[str, dict[str, FlagRate]]


class LabelsSoFar(TypedDict):
    state: LabelState
    share: float
    among_flagged: float | None
    among_others: float | None


class MonitoredPeriod(Observed):
    name: str
    labels: LabelsSoFar
    labelled: Decisions | None
    """On the rows that have a label, where those can stand for the others."""


class MonitoredRows(Subject):
    time: str | None


class MonitorResults(Results):
    kind: str = "monitoring"
    options: MonitorOptions
    data: MonitoredRows
    model: str
    epsilon: float | None = None
    alerts: list[Alert]
    notes: list[str]
    overall: MonitoredPeriod
    periods: list[MonitoredPeriod]
    reference: Observed
    """The rows of the card."""
    tested: Rates
    """The card's figures with labels."""
    moving: list[str]
    """The inputs that had already moved between the card's training rows and its test rows."""
