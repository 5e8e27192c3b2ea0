"""What one site gets from the shared model, on its own test rows."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from fedfair.metrics.figures import Figures
from fedfair.metrics.intervals import Interval
from fedfair.metrics.verdict import Judgement, Verdict
from fedfair.options import Options
from fedfair.report.results import Repeatable, Subject
from fedfair.report.results.calibration import Calibration


class SiteFigures(TypedDict):
    name: str
    path: str | None
    """Of its own model, relative to the results."""
    kept: Literal["adapted", "shared", "local"]
    """What its own model is."""
    verdict: Verdict
    groupings: dict[str, Judgement]
    """Of its own model, at its saved threshold."""
    shared_verdict: Verdict
    alone: Figures | None
    shared: Figures
    adapted: Figures
    fpr_at_shared_threshold: float | None
    gain: float | None
    """The TPR of `adapted` less that of `alone`, at the same FPR."""
    gain_interval: Interval | None
    calibration: NotRequired[Calibration]
    """Of its own model."""
    extra_inputs: list[str]
    notes: list[str]


class SiteResults(Repeatable):
    kind: str = "site"
    options: Options
    data: Subject
    site: SiteFigures
    threshold_only: bool = False
    shared_epsilon: float | None = None
    """Where the shared model was trained with noise. These figures have none."""
