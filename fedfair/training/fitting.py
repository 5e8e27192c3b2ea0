"""Fit one model: resample, let the method prepare, train, calibrate, and freeze the threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from fedfair.catalog import FAMILIES, METHODS, RESAMPLERS
from fedfair.data.sites import Site
from fedfair.evaluation.assessment import CountSteps, score_curve, window_steps
from fedfair.fairness.method import Job, Method
from fedfair.federation.questions import Exchange, Question, Sums, ask, together
from fedfair.metrics.curve import Curve
from fedfair.models.model import Model, Recipe
from fedfair.models.scorer import Scorer, step_at, threshold_at
from fedfair.options import Options
from fedfair.schema.counting import by_grouping, tables_in
from fedfair.schema.dataset import Dataset
from fedfair.schema.preparation import Prepared

Trainer = Callable[[Job, Method], Exchange[Scorer]]


@dataclass(frozen=True)
class Fitted:
    model: Model
    job: Job
    validation: Curve


class CountTrainingRows(Question, family="training"):
    dataset: Dataset

    def answer(self, site: Site) -> Sums:
        part = self.dataset.part(site, "train")
        return by_grouping(part.groups, self.dataset.schema.sizes, part.labels)


def fit(
    prepared: Prepared, recipe: Recipe, options: Options, trainer: Trainer | None = None
) -> Exchange[Fitted]:
    """`trainer` stands in for the family's own, as stock XGBoost or a user's network does."""
    job = Job(
        recipe,
        prepared.dataset,
        options,
        [counts[:2].copy() for counts in prepared.counts],
        prepared.rows_per_customer,
    )
    if recipe.resample != "none":
        yield from _resample(job)
    method: Method = resolve_name(METHODS[recipe.fairness].method)(job)
    yield from method.prepare()
    scorer = yield from (trainer or resolve_name(FAMILIES[recipe.model].trainer))(job, method)
    model = Model(
        recipe=recipe,
        schema=job.dataset.schema,
        encoding=job.dataset.encoding,
        scorer=scorer,
        fpr=options.fpr,
        profiles=prepared.profiles,
    )
    model = yield from method.finish(model)
    curve = yield from score_curve(CountSteps(model=model, part="validation"))
    return Fitted(_frozen_at(model, window_steps(curve, options.fpr)[1]), job, curve)


def _resample(job: Job) -> Exchange[None]:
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
