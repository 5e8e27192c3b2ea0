"""Fit one model: resample, let the method prepare, train, calibrate, and freeze the threshold."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pkgutil import resolve_name

from fedfair.catalog import FAMILIES, METHODS, RESAMPLERS
from fedfair.data.sites import Site
from fedfair.evaluation.assessment import CountSteps, score_curve, window_steps
from fedfair.evaluation.periods import allowing_for, latest_drift
from fedfair.fairness.method import Job, Method
from fedfair.federation.questions import Exchange, Question, Sums, ask, together
from fedfair.metrics.curve import Curve
from fedfair.models.model import Model, Recipe
from fedfair.models.scorer import Scorer, step_at, threshold_at
from fedfair.options import Options
from fedfair.schema.counting import by_grouping, tables_in
from fedfair.schema.dataset import Dataset
from fedfair.schema.preparation import Prepared
from fedfair.training.dial.training import Dialled, train_with_dial, turned
from fedfair.training.setup import costed

Trainer = Callable[[Job, Method], Exchange[Scorer]]


@dataclass(frozen=True)
class Fitted:
    model: Model
    job: Job
    validation: Curve
    earlier_rounds: int
    earlier_seconds: float
    """What it shares with an earlier run."""


class CountTrainingRows(Question, family="training"):
    dataset: Dataset

    def answer(self, site: Site) -> Sums:
        part = self.dataset.part(site, "train")
        return by_grouping(part.groups, self.dataset.schema.sizes, part.labels)


def fit(
    prepared: Prepared, recipe: Recipe, options: Options, trainer: Trainer | None = None
) -> Exchange[Fitted]:
    """`trainer` stands in for the family's own, as stock XGBoost or a user's network does."""
    job, plain_trees, borrowed = new_job(prepared, recipe, options), None, (0, 0.0)
    if not trainer and _has_dial(job):
        trained, borrowed = yield from _plain_with_dial(job, prepared)
        method, scorer = Method(job), trained.plain
        if recipe.fairness != "none":
            scorer, plain_trees = yield from turned(job, trained)
    else:
        yield from _resample(job)
        method = resolve_name(METHODS[recipe.fairness].method)(job)
        yield from method.prepare()
        scorer = yield from (trainer or resolve_name(FAMILIES[recipe.model].trainer))(job, method)
    model = Model(
        recipe=recipe,
        schema=job.dataset.schema,
        encoding=job.dataset.encoding,
        scorer=scorer,
        fpr=options.fpr,
        alert_rate=options.alert_rate,
        profiles=prepared.profiles,
        plain_trees=plain_trees,
        constraint=options.constraint,
        target_ratio=options.target_ratio,
        controls=job.controls,
    )
    model, curve = yield from with_threshold((yield from method.finish(model)))
    return Fitted(model, job, curve, *borrowed)


def new_job(prepared: Prepared, recipe: Recipe, options: Options) -> Job:
    counts = [one[:2].copy() for one in prepared.counts]
    return Job(
        recipe,
        prepared.dataset,
        options,
        counts,
        prepared.rows_per_customer,
        prepared.copies,
        tuple(prepared.rows_each),
    )


def with_threshold(model: Model) -> Exchange[tuple[Model, Curve]]:
    """The model with its threshold set on the validation rows, and their curve.

    With a time column, the threshold then follows the latest rows before the test period.
    """
    curve = yield from score_curve(CountSteps(model=model, part="validation"))
    model = _frozen_at(model, window_steps(curve, model)[1])
    if (drift := (yield from latest_drift(model, curve.sizes.sum()))) != 1:
        model = _frozen_at(model, window_steps(curve, allowing_for(model, drift))[1])
    return model.but(fpr=curve.fpr_at(model)), curve


def _has_dial(job: Job) -> bool:
    """The unmitigated trees are the dial's plain ones, so a study with both trains them once.

    The dial may turn either way, so it cannot use a monotone input. The closed loop can.
    """
    wanted = "reweight" in (job.recipe.fairness, *job.options.fairness) and job.constraints
    return (
        bool(wanted)
        and not job.controls.monotone
        and job.recipe.model == "xgboost"
        and job.recipe.fairness in ("none", "reweight")
    )


def _plain_with_dial(job: Job, prepared: Prepared) -> Exchange[tuple[Dialled, tuple[int, float]]]:
    """With the rounds and seconds that an earlier run spent on it."""

    def train() -> Exchange[Dialled]:
        yield from _resample(job)
        return (yield from train_with_dial(job, [one[0] for one in prepared.counts]))

    if (key := job.recipe.resample) not in prepared.trained:
        trained, *cost = yield from costed(train())
        prepared.trained[key] = (
            trained,
            tuple(cost),
            deepcopy((job.history, job.details, job.notes)),
        )
        return trained, (0, 0.0)
    trained, cost, found = prepared.trained[key]
    job.history, job.details, job.notes = deepcopy(found)
    return trained, cost


def _resample(job: Job) -> Exchange[None]:
    if job.recipe.resample == "none":
        return
    resampler = yield from resolve_name(RESAMPLERS[job.recipe.resample]).plan(
        job.dataset, job.options
    )
    job.dataset = job.dataset.but(resampler=resampler)
    total, notes = yield from together(
        ask(CountTrainingRows(dataset=job.dataset)), resampler.notes(job.dataset)
    )
    for counts, resampled in zip(job.group_counts, tables_in(total), strict=True):
        counts[0] = resampled[..., 0]
    job.notes += notes


def _frozen_at(model: Model, step: int) -> Model:
    moved = step - step_at(model.threshold)
    return model.but(
        threshold=threshold_at(step),
        group_thresholds=[threshold_at(step_at(own) + moved) for own in model.group_thresholds],
    )
