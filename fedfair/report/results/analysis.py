"""The results of an audit, a selection and an explanation."""

from typing import Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from fedfair.metrics.confusion import Rate
from fedfair.metrics.figures import GroupingFigures, Rates
from fedfair.metrics.intervals import Interval
from fedfair.options.analysis import AuditOptions, ExplainOptions, SelectOptions
from fedfair.report.results import Repeatable, Subject

LIMITS = {
    "min_f1": "F1 at least {0:.4g}",
    "min_precision": "precision at least {1:.4g}%",
    "min_recall": "at least {1:.4g}% caught",
    "min_ratio": "FPR ratio at least {0:.4g}",
    "max_fpr": "at most {1:.3g}% wrongly flagged",
}
"""Each in words, given its value and that in percent."""


class AuditedRows(Subject):
    rows: int
    unlabelled: int
    fpr: float


class ModelAudit(TypedDict):
    threshold: float | None
    threshold_from: str
    unscored: int
    overall: Rates
    groupings: dict[str, GroupingFigures]
    summed_ranges: dict[Rate, float | None]


class AuditResults(Repeatable):
    kind: str = "audit"
    options: AuditOptions
    data: AuditedRows
    models: dict[str, ModelAudit]
    warnings: list[str] = Field(default_factory=list)
    epsilon: float | None = None
    """Where the sites added noise. Counts are then of customers."""


class Contender(TypedDict, total=False):
    name: str
    members: list[str]
    """Those of a vote."""
    fpr: float | None
    f1: float | None
    precision: float | None
    recall: float | None
    fpr_ratio: float | None
    fpr_ratio_interval: Interval | None
    summed_ranges: float | None
    dropped: list[str]
    rank: int | None
    on_frontier: bool


class SelectionResults(AuditResults):
    kind: str = "selection"
    options: SelectOptions
    notes: list[str]
    limits: dict[str, Any]
    """The keys of `LIMITS`, and the `rank`."""
    chosen: str | None
    candidates: list[Contender]
    test: ModelAudit | None


class Importance(TypedDict):
    method: Literal["shap", "permutation"]
    rows: int
    importance: dict[str, float]
    fpr_gap: float | None
    gap_carried: dict[str, float]


class Proxy(TypedDict):
    input: str
    auc: float
    group: str


class Explained(TypedDict, total=False):
    models: dict[str, Importance]
    gap_between: list[str] | None
    proxies: list[Proxy]


class Effect(TypedDict):
    condition: str
    rows: int
    rows_meeting_it: int
    adjusted_for: list[str]
    effect: float | None
    interval: Interval | None
    naive: float | None
    naive_interval: Interval | None
    overlap: float | None
    poor_overlap: bool | None
    no_effect_because: str | None


class ExplanationResults(Repeatable):
    kind: str = "explanation"
    options: ExplainOptions
    data: Subject
    models: dict[str, Importance]
    gap_between: list[str] | None
    proxies: list[Proxy]
    effects: list[Effect]
    epsilon: float | None = None
