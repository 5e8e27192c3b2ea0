"""The exchanges that make up a study. Simulation and deployment run the same ones."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

from fedfair import progress
from fedfair.catalog import FAMILIES, METHODS
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.assessment import assess
from fedfair.evaluation.explanation.exchange import explain_models
from fedfair.federation.questions import Exchange, alone, counted, together
from fedfair.metrics.figures import large_enough
from fedfair.models.model import Model, Recipe
from fedfair.options import Options
from fedfair.report.runs import compared_runs
from fedfair.schema.agreement import Agreement, agree_schema
from fedfair.schema.preparation import Prepared, prepare
from fedfair.schema.rows import rows_at
from fedfair.schema.schema import Schema
from fedfair.training.checkup import Checkup
from fedfair.training.fitting import Trainer, fit
from fedfair.training.study import Run, Study
from fedfair.training.sweep import recipes_by_target

_REPORT_SAMPLE = 800
_MIN_LOCAL_ROWS, _MIN_LOCAL_OF_A_LABEL = 50, 3


@dataclass(frozen=True)
class Setup:
    """What every run of an arm starts from, and what it cost. Each run's cost includes it."""

    prepared: Prepared
    rounds: int
    seconds: float


def federated_study(
    options: Options, *, report: bool = True, targets: Sequence[float] = ()
) -> Exchange[Study]:
    """Check the sites' data, then train and evaluate every combination that `options` lists.

    With `report`, a few more rounds gather the explanations that the page shows. With `targets`
    it is a sweep of the target ratio.
    """
    study = None
    for seed in range(options.seed, options.seed + options.seeds):
        seeded, started = options.but(seed=seed), time.perf_counter()
        agreement, rounds = yield from counted(agree_schema(seeded))
        setup = yield from set_up(agreement.schema, rounds, time.perf_counter() - started)
        study = study or begin_study(options, agreement, setup.prepared)
        study.runs += yield from federated_runs(setup, seeded, targets)
    assert study
    name_paths(study)
    return (yield from explain_study(study)) if report else study


def federated_runs(setup: Setup, options: Options, targets: Sequence[float]) -> Exchange[list[Run]]:
    runs = []
    for recipe, target in recipes_by_target(
        recipes(options, setup.prepared.dataset.schema)[0], targets
    ):
        aimed = options.but(target_ratio=target or options.target_ratio)
        runs.append((yield from train("federated", setup, recipe, aimed)))
        runs[-1].target_ratio = target
    return runs


def set_up(schema: Schema, rounds: int = 0, seconds: float = 0) -> Exchange[Setup]:
    started = time.perf_counter()
    progress.step("agreeing bins and categories")
    prepared, more_rounds = yield from counted(prepare(schema))
    return Setup(prepared, rounds + more_rounds, seconds + time.perf_counter() - started)


def recipes(options: Options, schema: Schema) -> tuple[list[Recipe], list[str]]:
    """The combinations that make sense, and a sentence for each one that does not."""
    wanted, skipped = [], {}
    for model, fairness, resample in product(options.model, options.fairness, options.resample):
        method = METHODS[fairness]
        if method.needs_group != "never" and not schema.groupings:
            skipped[f"Skipped {fairness}: it needs a group. Name one with --group."] = True
        elif FAMILIES[model].kind not in method.kinds:
            skipped[f"Skipped {model} with {fairness}, which is for {method.kinds[0]}."] = True
        else:
            wanted.append(Recipe(model=model, fairness=fairness, resample=resample))
    if not wanted:
        raise FedfairError("Nothing is left to run. " + " ".join(skipped))
    return wanted, list(skipped)


def train(
    arm: str,
    setup: Setup,
    recipe: Recipe,
    options: Options,
    site: str | None = None,
    trainer: Trainer | None = None,
) -> Exchange[Run]:
    """Fit a model and evaluate it. A local model's test figures are left to the caller."""
    progress.stage(f"{site or arm} {recipe.name}")
    started = time.perf_counter()
    fitted, rounds = yield from counted(fit(setup.prepared, recipe, options, trainer))
    run = Run(arm, **recipe.model_dump(), seed=options.seed, site=site, fitted=fitted.model)
    run.seconds = round(setup.seconds + time.perf_counter() - started, 3)
    run.notes, run.details, run.history = fitted.job.notes, fitted.job.details, fitted.job.history

    assessments = [assess(fitted.model, "validation", fitted.validation)]
    assessments += [] if site else [assess(fitted.model, "test")]
    figures, more_rounds = yield from counted(together(*assessments))
    run.validation, run.test = figures[0], run.test if site else figures[1]
    run.rounds = setup.rounds + rounds + more_rounds
    if recipe.fairness != "none" and fitted.model.schema.groupings:
        run.notes += _target_notes(run, options)
    return run


def set_up_alone(site: Site, schema: Schema) -> Exchange[Setup]:
    """As `set_up`, for a site that trains on its own rows only."""
    rows = rows_at(site, schema)
    labels = rows.labels[rows.positions["train"]]
    positives = int(labels.sum())
    if (
        len(labels) < _MIN_LOCAL_ROWS
        or min(positives, len(labels) - positives) < _MIN_LOCAL_OF_A_LABEL
    ):
        raise NotEnoughData(f"{len(labels):,} training rows, {positives:,} of them positive")
    return (yield from set_up(schema))


def local_comparison(site: Site, schema: Schema, model: Model, options: Options) -> dict[str, Any]:
    """A site's own model beside the federated one, both on its own test rows. Nothing is sent.

    Where the site cannot train alone, "local" is None and "skipped" says why.
    """
    comparison = {"federated": alone(assess(model, "test"), site), "local": None, "skipped": None}
    try:
        setup = alone(set_up_alone(site, schema), site)
        own = alone(fit(setup.prepared, model.recipe, options), site).model
    except NotEnoughData as error:
        return comparison | {"skipped": f"not enough data: {error}"}
    return comparison | {"local": alone(assess(own, "test"), site)}


def begin_study(options: Options, agreement: Agreement, prepared: Prepared) -> Study:
    """A study with no run yet. What the user should know before training is said now."""
    if not prepared.counts[-1].any():
        raise NotEnoughData(
            "No labelled row is left to test on. Check the labels, --test and --time."
        )
    checkup = Checkup.of(agreement, prepared)
    notes = checkup.notes + recipes(options, agreement.schema)[1]
    for note in notes:
        progress.note(note)
    return Study(options, agreement.schema, checkup.data, notes, runs=[])


def name_paths(study: Study) -> Study:
    """Give each model its folder. A site's name may be anything, so its number is used."""
    sites = {name: number for number, name in enumerate(study.data["sites"], start=1)}
    for run in study.runs:
        if run.fitted:
            site = f"-site-{sites[run.site]}" if run.site else ""
            seed = f"-seed-{run.seed}" if run.seed != study.options.seed else ""
            target = f"-target-{run.target_ratio}" if run.target_ratio else ""
            run.path = f"runs/{run.arm}-{run.fitted.recipe.name}{target}{site}{seed}"
    return study


def steerable(prepared: Prepared, options: Options) -> bool:
    """Whether two groups have enough rows for a ratio."""
    counts = prepared.counts[:2].sum(axis=0)
    totals = counts[:, 0] if options.constraint == "fpr" else counts.sum(axis=1)
    return bool(large_enough(totals, options.fpr).sum() >= 2)


def _target_notes(run: Run, options: Options) -> list[str]:
    ratio, frozen = run.ratio(options.constraint), run.validation["frozen"]
    if ratio is None:
        return [f"No ratio on the validation rows: {frozen['no_ratio_because']}."]
    if round(ratio, 2) >= options.target_ratio:
        return []
    low, high = frozen[f"{options.constraint}_ratio_interval"]
    return [
        f"The target ratio of {options.target_ratio:g} was not reached on the validation rows: "
        f"{ratio:.2f} ({low:.2f} to {high:.2f})."
    ]


def explain_study(study: Study) -> Exchange[Study]:
    """Add what the report shows of the most accurate model and the recommended one."""
    models = study.models(compared_runs)
    if models and study.data["parts"]["test"]["rows"] >= 10 * MIN_ROWS_TO_NAME:
        progress.stage("explaining")
        with suppress(NotEnoughData):  # The models stand without it.
            study.explanations |= yield from explain_models(models, "test", _REPORT_SAMPLE)
    return study
