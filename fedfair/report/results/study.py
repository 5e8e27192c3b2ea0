"""The results of a study, and which of its runs stand for it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NotRequired, TypeAlias

from pydantic import Field
from typing_extensions import TypedDict

from fedfair.catalog import METHODS
from fedfair.metrics.constraint import Constraint, constraints_of, lowest_ratio
from fedfair.metrics.figures import Decisions, Figures
from fedfair.metrics.intervals import Interval
from fedfair.metrics.verdict import Judgement, Verdict
from fedfair.options import Options
from fedfair.report.results import Results, Stored, Subject
from fedfair.report.results.analysis import Explained
from fedfair.report.results.released import Released
from fedfair.report.results.site import SiteFigures

FEW_POSITIVES = 100
"""With fewer among the test rows, counted by customer, models cannot be ranked."""


class Size(TypedDict):
    rows: int
    positives: int | None
    """None where the rows are so few that it would describe them."""


class StudiedRows(Subject):
    time: str | None
    inputs: dict[str, str]
    left_out: dict[str, str]
    missing: dict[str, float]
    leaks: dict[str, float]
    parts: dict[str, Size]
    group_sizes: dict[str, Size]


class Simulation(TypedDict, total=False):
    """What `Options` lacks to repeat a simulation. A frame has no name, so it reads FRAME."""

    files: list[str]
    data: list[str]
    options: dict[str, Any]
    sha256: dict[str, str]


class Recommendation(TypedDict):
    path: str | None
    validation_ratio: float | None
    fair: bool | None
    verdict: NotRequired[Verdict]
    """On the test rows, at the saved threshold. It had no part in the choice."""
    groupings: NotRequired[dict[str, Judgement]]


class Price(TypedDict):
    """What one run gives up against another."""

    cost: float | None
    """In TPR, at the same FPR."""
    cost_interval: Interval | None
    extra_fpr: NotRequired[float | None]
    """What it would add to the FPR to catch as many instead."""
    path: NotRequired[str | None]
    """Of the run that pays it, where that is not the second of the compared runs."""


def _no_figures() -> Figures:
    frozen = Decisions(tpr=None, fpr=None, fpr_ratio=None)
    return Figures(auc=None, tpr_at_fpr=None, fpr_ratio=None, frozen=frozen)


class Run(Stored):
    """One model of one arm. Where there was too little data, `skipped` says so."""

    arm: str
    model: str
    fairness: str
    resample: str
    seed: int
    site: str | None = None
    target_ratio: float | None = None
    """Its own, in a sweep."""
    epsilon: float | None = None
    delta: float | None = None
    """The privacy of the whole command that it was part of. Without noise, both are None."""
    rounds: int = 0
    seconds: float = 0.0
    path: str | None = None
    skipped: str | None = None
    test: Figures = Field(default_factory=_no_figures)
    validation: Figures = Field(default_factory=Figures)
    notes: list[str] = Field(default_factory=list)
    details: dict[str, Any] = Field(default_factory=dict)
    """Whatever the trainer and the method found."""
    history: list[dict[str, Any]] = Field(default_factory=list, repr=False)

    @property
    def name(self) -> str:
        """The recipe in words, such as "xgboost with reweight and smote"."""
        methods = " and ".join(one for one in (self.fairness, self.resample) if one != "none")
        name = f"{self.model} with {methods}" if methods else f"{self.model} unmitigated"
        return f"{name} (target {self.target_ratio:g})" if self.target_ratio else name

    @property
    def needs_group(self) -> str:
        """A user's own method need not be registered where its results are read."""
        return METHODS.get(self.fairness, METHODS["reweight"]).needs_group

    def ratio(self, constraints: Sequence[Constraint]) -> float | None:
        """The lowest ratio that the saved threshold gives on the validation rows."""
        return lowest_ratio(constraints, self.validation["frozen"])

    def steered_ratio(self, when: str) -> float | None:
        """The lowest ratio `before` or `after` the dial was set, on out-of-fold training rows."""
        ratios = self.details.get("steering", {}).get(when, {}).values()
        return min((ratio for ratio in ratios if ratio is not None), default=None)


class StudyResults(Results):
    kind: str = "study"
    simulation: Simulation
    options: Options
    data: StudiedRows
    notes: list[str]
    warnings: list[str]
    """Those of the notes that put the figures in doubt."""
    recommended: Recommendation | None
    runs: list[Run]
    explanations: Explained
    sites: list[SiteFigures] = Field(default_factory=list)
    released: dict[str, Released] = Field(default_factory=dict)
    """In a deployment, by the sites whose policies allow it."""
    price: Price | None = None
    """Of the second of the compared runs, against the first."""
    privacy_price: Price | None = None
    """In a simulation: of the best private run, against the recommended exact one."""

    @cached_property
    def constraints(self) -> tuple[Constraint, ...]:
        watched = self.options.only_watched
        return constraints_of(self.options, [s for s in self.data["groups"] if s not in watched])

    def recommended_runs(self) -> list[Run]:
        """The one that is recommended, if there is one."""
        path = self.recommended and self.recommended["path"]
        return [run for run in self.runs if path and run.path == path]

    def main_runs(self) -> list[Run]:
        """Those that the recommended run was chosen from."""
        settings = {(best.arm, best.seed) for best in self.recommended_runs()}
        return [run for run in self.runs if run.path and (run.arm, run.seed) in settings]

    def compared_runs(self) -> list[Run]:
        """The most accurate unmitigated run on validation rows, and then the fair one.

        That is the recommended run, or the fairest where the recommended one is the most accurate.
        """
        if not (runs := self.main_runs()):
            return []
        (best,), plain = self.recommended_runs(), [r for r in runs if r.fairness == "none"] or runs
        accurate = max(plain, key=lambda run: run.validation["tpr_at_fpr"] or 0)
        fair = self.fairest(runs) if accurate is best else best
        return [accurate, fair] if fair and fair is not accurate else [accurate]

    def fairest(self, runs: list[Run]) -> Run | None:
        """Among those with a fairness method, on the validation rows."""
        mitigated = [run for run in runs if run.fairness != "none"]
        return max(mitigated, key=lambda run: run.ratio(self.constraints) or 0, default=None)


Pick: TypeAlias = Callable[[StudyResults], list[Run]]
