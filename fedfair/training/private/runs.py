"""Which private runs a study makes, and how one budget covers them all."""

import math
from collections.abc import Sequence

import numpy as np

from fedfair import progress
from fedfair.catalog import FAMILIES
from fedfair.errors import NotEnoughData
from fedfair.evaluation.card import count_for_card_noisily
from fedfair.evaluation.noisy.assessment import assess_noisily
from fedfair.federation.questions import Exchange, counted, together
from fedfair.models.model import Privacy, Recipe
from fedfair.options import Options
from fedfair.options.declaration import flag_name
from fedfair.privacy.accounting import DELTA
from fedfair.privacy.budget import Budget
from fedfair.privacy.weighing import caps_said, weighed_noisily
from fedfair.schema.schema import Schema
from fedfair.training.private.fitting import fit_privately
from fedfair.training.private.preparation import Outline, count_label, prepare_privately
from fedfair.training.runs import TrainedRun, recipes
from fedfair.training.setup import costed

_FIRST_COUNT, TIME_CUT = 0.01, 0.015
FIGURES, EXPLANATIONS, RELEASE = 0.55, 0.25, 0.2
"""Of the test rows' budget. The last is for what a site releases."""
_FLOOR = 1000
"""The least of ε times the customers with the rarer label. Under it a site does better alone."""
_BINS, _SHARED_TEST, _WEIGHTS = 0.09, 0.14, 0.05
_VALIDATION, _CHOOSING = 0.015, 0.15
"""For the validation figures of a single model, and of several that are chosen among."""
_BY_CUSTOMER = (
    "Its threshold and figures weigh each customer alike, however many rows they have. If busy "
    "customers are flagged more, so is a larger share of rows. A site's own model counts rows."
)
_CARD, _CARD_TEST = 0.01, 0.25
"""For the models' cards: of the training rows' budget, and of that for the test figures."""
_MODELS, _METHODS = ("xgboost", "logistic", "mlp"), ("none", "reweight", "adversarial")
_EXACT_NETS_ONLY = {"aggregation", "local_steps", "scaling", "device"}
_WHY_NOT = {
    "forest": "its deep trees split on a few rows",
    "sure": "it looks for small boxes of rows",
    "fairfed": "each site weighs itself by its own figures",
    "nullspace": "one row can move its covariances without bound",
    "thresholds": "each group's threshold would rest on a few noisy counts",
    **dict.fromkeys(["undersample", "oversample"], "private training draws its own sample"),
    **dict.fromkeys(["smote", "svm-smote", "vae", "gan"], "one row can shape many synthetic ones"),
}


def private_recipes(options: Options, schema: Schema) -> tuple[list[Recipe], list[str]]:
    """Those that have a bound, and why the others have none. The fair models stand alone."""
    wanted, faults = recipes(options, schema)[0], {}
    wanted = [one for one in wanted if one.fairness != "none"] or wanted
    for recipe in wanted:
        parts = zip(recipe.model_dump().items(), (_MODELS, _METHODS, ["none"]), strict=True)
        for (option, name), bounded in parts:
            if name not in bounded:
                why = _WHY_NOT.get(name, "nothing bounds what one row adds to it")
                faults[recipe.name] = f"{flag_name(option)} {name} has no private form, as {why}."
        for option in sorted(options.changed().keys() & _EXACT_NETS_ONLY):
            if FAMILIES[recipe.model].kind == "nets":
                faults[recipe.name] = f"A private net takes no {flag_name(option)}."
    return [one for one in wanted if one.name not in faults], list(dict.fromkeys(faults.values()))


def first_count(schema: Schema, budget: Budget) -> Exchange[np.ndarray]:
    """The customers with each label, unless they are too few for the noise."""
    customers = yield from count_label(schema, "all", budget.part(_FIRST_COUNT))
    if (rarer := customers.min()) * budget.epsilon < _FLOOR:
        whose = "customers" if schema.split.by_customer else "rows"
        found, enough = "far fewer", ""
        if rarer * budget.epsilon >= _FLOOR / 4:  # Under that, the count is largely noise.
            found = f"about {math.floor(rarer):,}"
            enough = f" to about {math.ceil(1.1 * _FLOOR / rarer):,}"
        raise NotEnoughData(
            f"Not enough data for the noise: ε {budget.epsilon:g} takes "
            f"{math.ceil(_FLOOR / budget.epsilon):,} {whose} with the rarer label, and a noisy "
            f"count finds {found}. Bring more rows or sites, raise --epsilon{enough} if the sites' "
            "budgets allow, or use --exact with every site's consent."
        )
    return customers


def sides_of(budget: Budget, *, apart: bool) -> tuple[Budget, Budget]:
    """Of a whole run's budget: what is left for the training rows, and for the test rows."""
    rest = budget.part(1 - _FIRST_COUNT - TIME_CUT)
    return (rest, rest) if apart else (rest.part(1 - _SHARED_TEST), rest.part(_SHARED_TEST))


def private_runs(
    schema: Schema,
    customers: np.ndarray,
    wanted: list[Recipe],
    options: Options,
    targets: Sequence[float],
    training: Budget,
    testing: Budget,
) -> Exchange[tuple[list[TrainedRun], Outline]]:
    """No round is picked on held-out rows, so the validation rows train too."""
    progress.stage("private")
    schema = schema.but(split=schema.split.but(validation_share=0))
    sizing = _WEIGHTS * (bool(schema.weight) + bool(schema.amount))
    schema, sizing_rounds = yield from counted(weighed_noisily(schema, training.part(sizing)))
    training = training.part(1 - sizing)
    outline, first_rounds, first_seconds = yield from costed(
        prepare_privately(schema, customers.sum(), training.part(_BINS))
    )
    privacy = Privacy(epsilon=training.epsilon, delta=DELTA, simulated=training.seed is not None)
    plans = [
        (recipe, aims)
        for recipe in wanted
        for aims in _aims(recipe, targets or [options.target_ratio])
    ]
    runs, count = [], sum(len(aims) for _, aims in plans)
    validating = _VALIDATION if count == 1 else _CHOOSING
    for recipe, aims in plans:
        progress.stage(f"private {recipe.name}")
        share = training.part((1 - _BINS - validating - _CARD) / len(plans))
        fits, rounds, seconds = yield from costed(
            fit_privately(outline, recipe, options.but(target_ratio=aims[0]), aims, share)
        )
        for model, details, ladder in fits:
            on_test = testing.part(1 / count)
            validation, test, card_counts = yield from together(
                assess_noisily(model, "validation", ladder[::2], training.part(validating / count)),
                assess_noisily(model, "test", ladder, on_test.part(1 - _CARD_TEST)),
                count_for_card_noisily(
                    model, customers.sum(), training.part(_CARD / count), on_test.part(_CARD_TEST)
                ),
            )
            run = TrainedRun(
                arm="private",
                **recipe.model_dump(),
                seed=options.seed,
                fitted=model.but(privacy=privacy),
            )
            run.epsilon, run.delta, run.details = privacy.epsilon, privacy.delta, details
            run.target_ratio = model.target_ratio if targets and recipe.fairness != "none" else None
            run.rounds = sizing_rounds + first_rounds + rounds + 2
            run.seconds = round(first_seconds + seconds, 3)
            run.validation, run.test, run.card_counts = validation, test, card_counts
            if recipe.fairness == "reweight" and run.steered_ratio("after") is None:
                run.notes.append(
                    "It was not steered: no two groups' flags stand out from the noise."
                )
            run.notes += caps_said(schema)
            if schema.split.by_customer:
                run.notes.append(_BY_CUSTOMER)
            runs.append(run)
    return runs, outline


def _aims(recipe: Recipe, targets: Sequence[float]) -> list[Sequence[float]]:
    """The targets that each training serves."""
    if recipe.fairness == "reweight":
        return [targets]
    if recipe.fairness == "none":
        return [targets[-1:]]
    return [[one] for one in targets]
