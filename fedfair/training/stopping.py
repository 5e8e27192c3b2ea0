"""Watch a model round by round: feed the method, keep the best round, and say when to stop."""

import math

from fedfair import progress
from fedfair.evaluation.snapshot import Snapshot, take_snapshots
from fedfair.fairness.method import Job, Method
from fedfair.federation.questions import Exchange, together
from fedfair.metrics.evidence import large_enough
from fedfair.models.scorer import Scorer
from fedfair.schema.rows import PartName
from fedfair.schema.thinning import UNTHINNED

_MIN_POSITIVES = 3
_TOL = 0.5


def chance_gain(rarer: int, rows_per_customer: float) -> float:
    """The share of a loss that chance may gain, on so many rows of the rarer label."""
    return math.sqrt(rows_per_customer) / max(rarer, 1)


class EarlyStopping:
    """A trainer calls `watch` in each round, beside its own question, until `done`.

    A round is judged by its validation loss after calibration, plus the method's penalty.
    """

    def __init__(self, job: Job, method: Method, patience: int, *, trained: bool = False) -> None:
        """A model that comes `trained` is kept, unless a later round is better beyond chance."""
        self.job, self._method, self._patience = job, method, patience
        self.forget()
        self.calibration = 1.0, 0.0
        rarer = int(job.labels[1].min())
        self._tolerance = 0 if trained else _TOL / max(rarer, 1)
        self._head_start = trained * chance_gain(rarer, job.rows_per_customer)
        self._judge_on_both = rarer < _MIN_POSITIVES
        # Training rows look fairer than they are, so they steer only where nothing else can.
        steers = type(method).steer is not Method.steer
        noisy = steers and any(
            large_enough(job.group_counts[one.grouping][1, :, 0] * one.is_group, one.fpr).sum() < 2
            for one in job.constraints
        )
        real_and_apart = not job.dataset.resampler and job.dataset.schema.split.validation_share
        both = (noisy or self._judge_on_both) and real_and_apart
        self._parts: tuple[PartName, ...] = ("validation", "train") if both else ("validation",)
        self._thinning = UNTHINNED if steers or both else job.thinning("validation")

    def forget(self) -> None:
        """Take the rounds so far out of the running for the best."""
        self._best = self._last_gain = math.inf
        self._stale = 0
        self._kept: tuple[Scorer, Snapshot, int] | None = None

    @property
    def done(self) -> bool:
        return self._stale >= self._patience

    def watch(self, scorer: Scorer) -> Exchange[Snapshot]:
        """Count this scorer's validation rows, and let the method steer."""
        job = self.job
        counting = take_snapshots(
            job.dataset,
            scorer,
            *self._parts,
            groupings=len(job.constraints),
            thinning=self._thinning,
        )
        (validation, *training), _ = yield from together(counting, self._method.probe(scorer))
        wide = sum(training, validation)
        judged = wide if self._judge_on_both else validation
        merit = math.log(judged.loss(*judged.calibration) + 1e-9) + self._method.penalty(wide)
        merit, self._head_start = merit - self._head_start, 0

        figures = validation.figures(job.options, job.constraints)
        job.history.append({"round": len(job.history) + 1, **figures, **self._method.steer(wide)})
        progress.step(_status(len(job.history), figures))

        self._best = min(self._best, merit)
        # Among rounds that the validation rows cannot tell apart, the later has learnt more.
        if merit <= self._best + self._tolerance:
            self._kept = scorer, judged, len(job.history)
            self._stale = 0 if merit < self._last_gain - 2e-4 else self._stale + 1
            self._last_gain = min(self._last_gain, merit if not self._stale else math.inf)
        else:
            self._stale += 1
        return validation

    def best(self) -> Scorer:
        """The best scorer so far, calibrated."""
        assert self._kept, "no round was watched"
        scorer, snapshot, self.job.details["kept_round"] = self._kept
        self.calibration = snapshot.calibration
        return scorer.rescaled(*self.calibration)


def _status(round_number: int, figures: dict[str, float | None]) -> str:
    names = {"tpr_at_fpr": "TPR", "fpr_ratio": "FPR ratio", "auc": "AUC"}
    known = [
        f"{name} {figures[key]:.3f}" for key, name in names.items() if figures[key] is not None
    ]
    return ", ".join([f"round {round_number}", *known])
