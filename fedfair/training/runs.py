"""Which runs a study makes, and one run from its set-up to its figures."""

from collections.abc import Sequence
from itertools import product

from pydantic import Field

from fedfair import progress
from fedfair.catalog import FAMILIES, METHODS
from fedfair.errors import FedfairError
from fedfair.evaluation.assessment import assess
from fedfair.federation.questions import Exchange, counted, together
from fedfair.metrics.constraint import Constraint, steered
from fedfair.models.model import Model, Recipe
from fedfair.options import Options
from fedfair.options.declaration import flag_name
from fedfair.report.results.study import Run
from fedfair.schema.monotone import require_ordered_inputs
from fedfair.schema.schema import Schema
from fedfair.training.fitting import Trainer, fit
from fedfair.training.setup import Setup, costed


class TrainedRun(Run):
    fitted: Model | None = Field(default=None, repr=False)


def recipes(options: Options, schema: Schema) -> tuple[list[Recipe], list[str]]:
    """The combinations that make sense, and a sentence for each one that does not."""
    idle = (
        [] if schema.steered else sorted(options.changed().keys() & {"constraint", "target_ratio"})
    )
    if idle:
        raise FedfairError(
            f"{flag_name(idle[0])} applies only with a group. Name one with --group."
        )
    require_ordered_inputs(options.controls(options.model[0]), schema)
    wanted, skipped = [], {}
    for model, fairness, resample in product(options.model, options.fairness, options.resample):
        method = METHODS[fairness]
        if method.needs_group != "never" and not schema.steered:
            skipped[f"Skipped {fairness}: it needs a group. Name one with --group."] = True
        elif method.needs_group == "at decision time" and (
            schema.steered[1:] or schema.groupings[0].estimated
        ):
            skipped[
                f"Skipped {fairness}: it needs one --group, known for each row. Combine several as "
                "'a*b'."
            ] = True
        elif FAMILIES[model].kind not in method.kinds:
            skipped[f"Skipped {model} with {fairness}, which is for {method.kinds[0]}."] = True
        else:
            wanted.append(Recipe(model=model, fairness=fairness, resample=resample))
    if not wanted:
        raise FedfairError("Nothing is left to run. " + " ".join(skipped))
    return wanted, list(skipped)


def federated_runs(
    setup: Setup, options: Options, targets: Sequence[float]
) -> Exchange[list[TrainedRun]]:
    """Each method that steers to a ratio once for each target, and every other method once."""
    wanted, runs = recipes(options, setup.schema)[0], []
    if targets and not any(METHODS[recipe.fairness].steers for recipe in wanted):
        raise FedfairError(
            "Nothing here steers to a target ratio. Name a --group, and give --fairness reweight, "
            "or adversarial with a net."
        )
    for recipe in wanted:
        for target in targets if targets and METHODS[recipe.fairness].steers else [None]:
            aimed = options.but(target_ratio=target or options.target_ratio)
            runs.append((yield from train_run("federated", setup, recipe, aimed)))
            runs[-1].target_ratio = target
    return runs


def train_run(
    arm: str,
    setup: Setup,
    recipe: Recipe,
    options: Options,
    site: str | None = None,
    trainer: Trainer | None = None,
) -> Exchange[TrainedRun]:
    """Fit a model and evaluate it. A local model's test figures are left to the caller."""
    progress.stage(f"{site or arm} {recipe.name}")
    fitted, rounds, seconds = yield from costed(fit(setup.prepared, recipe, options, trainer))
    run = TrainedRun(
        arm=arm, **recipe.model_dump(), seed=options.seed, site=site, fitted=fitted.model
    )
    run.seconds = round(setup.seconds + fitted.earlier_seconds + seconds, 3)
    run.notes, run.details, run.history = fitted.job.notes, fitted.job.details, fitted.job.history

    assessments = [assess(fitted.model, "validation", fitted.validation)]
    assessments += [] if site else [assess(fitted.model, "test")]
    figures, more_rounds = yield from counted(together(*assessments))
    run.validation, run.test = figures[0], run.test if site else figures[1]
    run.rounds = setup.rounds + fitted.earlier_rounds + rounds + more_rounds
    if recipe.fairness != "none":
        run.notes += filter(None, (_shortfall(run, one) for one in fitted.job.constraints))
    return run


def can_steer(setup: Setup, constraint: Constraint) -> bool:
    """Whether its grouping has two groups with enough rows for a ratio."""
    rows = constraint.compared(setup.prepared.counts[constraint.grouping][:2].sum(axis=0))
    return bool(constraint.steerable(rows).sum() >= 2)


def steerable(setup: Setup, options: Options) -> bool:
    return any(can_steer(setup, one) for one in steered(options, setup.schema, 1))


def _shortfall(run: Run, constraint: Constraint) -> str | None:
    frozen = run.validation["frozen"]
    ratio, interval, _ = constraint.ratio(frozen)
    if ratio is None or interval is None:
        why = frozen["groupings"][constraint.spec]["no_ratio_because"]
        return f"No ratio on the validation rows: {why}."
    if round(ratio, 2) >= constraint.target:
        return None
    return (
        f"The target ratio of {constraint.target:g} was not reached on the validation rows: "
        f"{ratio:.2f} ({interval[0]:.2f} to {interval[1]:.2f})."
    )
