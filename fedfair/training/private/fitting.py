"""One private model for each target ratio: fit, steer, calibrate, and set the threshold."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from fedfair.catalog import METHODS
from fedfair.evaluation.noisy.bands import PartLogOdds, count_bands
from fedfair.evaluation.noisy.periods import noisy_drift
from fedfair.evaluation.periods import allowing_for, drift_spans
from fedfair.fairness.method import Job, Method
from fedfair.federation.questions import Exchange, at_once, together
from fedfair.models.model import Model, Recipe
from fedfair.models.scorer import Scorer, step_near, threshold_at
from fedfair.models.sums import added, tree_count
from fedfair.models.trees.ensemble import Trees
from fedfair.options import Options
from fedfair.privacy.budget import Budget
from fedfair.schema.profile import Profile
from fedfair.training.dial.directions import plan_targets
from fedfair.training.private.additive import Additive
from fedfair.training.private.boosting import boost_privately
from fedfair.training.private.nets import train_net
from fedfair.training.private.preparation import Outline
from fedfair.training.private.steering import NoisyDial, dial_share, learn_directions

_SIZES, _DIRECTIONS, _PLACING, _THRESHOLD, _DRIFT = 0.01, 0.05, 0.01, 0.03, 0.01
"""Shares of the budget. Learning gets the rest."""
_THRESHOLD_RUNGS = (4, 3, 2, 1, 0.3, -0.3, -1.2, -2.4)
_FIGURE_RUNGS = np.arange(-3.5, 6.5, 0.5).tolist()


class PrivateFit(NamedTuple):
    model: Model
    details: dict
    ladder: list[float]
    """Log-odds that spread its scores over bands."""


def fit_privately(
    outline: Outline, recipe: Recipe, options: Options, targets: Sequence[float], budget: Budget
) -> Exchange[list[PrivateFit]]:
    """Only the dial of `reweight` has more than one target."""
    dials, schema = recipe.fairness == "reweight", outline.dataset.schema
    nothing = PartLogOdds(dataset=outline.dataset, part="train", scorer=Trees.none_yet(1, 0))
    sizes = yield from count_bands(nothing, [], budget.part(_SIZES), range(len(schema.steered)))
    counts = [table[..., 0].clip(0) for table in sizes.tables.values()]
    job = Job(recipe, outline.dataset, options, [np.array([one, one]) for one in counts])
    groups = plan_targets(job.constraints, counts, 1) if dials and not job.signs.all() else None
    steering = min(dial_share(job.constraints, counts, budget) * len(targets), 0.4) if groups else 0
    drifting = _DRIFT * bool(drift_spans(schema))
    learning = budget.part(
        1 - _SIZES - _DIRECTIONS * bool(groups) - steering - _PLACING - _THRESHOLD - drifting
    )
    learnt, directions = yield from together(
        _learn(outline, job, learning),
        learn_directions(outline, groups, budget.part(_DIRECTIONS), job.signs != 0)
        if groups
        else at_once(None),
    )
    plain: Scorer = learnt
    if isinstance(learnt, Additive):
        outline, learnt, directions = _ranked(outline, learnt, directions)
        plain = _trees(learnt, np.ones(1), outline, job)
    scored = PartLogOdds(dataset=outline.dataset, part="train", scorer=plain)
    start = np.log(outline.rows[1] / outline.rows[0]) + np.arange(-1.5, 5.1, 0.75)
    labels = [0, 1] if options.alert_rate else [0]
    bands = yield from count_bands(scored, start.tolist(), budget.part(_PLACING), labels=labels)
    curve = bands.snapshot(outline.rows_each).curve
    fpr, constraints = curve.fpr_at(options), [one.on(curve) for one in job.constraints]
    dial = NoisyDial(outline, plain, directions, constraints, counts, bands) if directions else None
    fits, each = [], budget.part(1 / len(targets))
    for target in targets:
        scorer, details, moved = plain, {}, 0.0
        if dial:
            aims = [replace(one, target=target) for one in constraints]
            setting = yield from dial.set(aims, each.part(steering))
            details = {"steering": setting.details(aims)}
            moved = dial.ladder(setting.weights, [0])[0] - bands.ladder(fpr, [0])[0]
            if setting.weights.any():
                scorer = added(plain, _trees(dial.directions, setting.weights, outline, job))
        model = Model(
            recipe=recipe,
            schema=schema,
            encoding=outline.dataset.encoding,
            scorer=scorer,
            fpr=fpr,
            alert_rate=options.alert_rate,
            constraint=options.constraint,
            target_ratio=target,
            controls=job.controls,
            profiles=tuple(_profiles(outline)),
            plain_trees=tree_count(plain)
            if scorer is not plain and isinstance(plain, Trees)
            else None,
        )
        cuts = [cut + moved for cut in bands.ladder(fpr, _THRESHOLD_RUNGS)]
        model, ladder = yield from _calibrated(
            model, outline, cuts, each.part(_THRESHOLD), each.part(drifting)
        )
        fits.append(PrivateFit(model, details, ladder))
    return fits


def _learn(outline: Outline, job: Job, budget: Budget) -> Exchange[Additive | Scorer]:
    if job.recipe.model == "xgboost":
        return (yield from boost_privately(outline, budget, job.controls))
    kind = (
        Method
        if job.recipe.fairness == "reweight"
        else resolve_name(METHODS[job.recipe.fairness].method)
    )
    return (yield from train_net(outline, job, kind(job), budget))


def _trees(model: Additive, weights: np.ndarray, outline: Outline, job: Job) -> Trees:
    return model.trees(
        weights, outline.bins, outline.dataset.encoding.bin_counts, job.controls.depth
    )


def _ranked(
    outline: Outline, model: Additive, directions: Additive | None
) -> tuple[Outline, Additive, Additive | None]:
    """With the categories in the order of their risk, so that one split parts risky from safe."""
    encoding, levels = outline.dataset.encoding, model.terms.levels
    orders, inputs = np.indices(model.shapes.shape[1:])[1], list(encoding.inputs)
    for index, one in enumerate(inputs):
        span = slice(1, 1 + len(one.categories))
        order = np.lexsort((model.shapes[0, index, span], levels[index, span]))
        orders[index, span] = 1 + order
        inputs[index] = one.but(categories=[one.categories[at] for at in order])

    def reordered(tables: np.ndarray) -> np.ndarray:
        return np.take_along_axis(
            tables, np.broadcast_to(orders[: tables.shape[-2]], tables.shape), -1
        )

    dataset = outline.dataset.but(encoding=encoding.but(inputs=inputs))
    return (
        replace(outline, dataset=dataset, bins=reordered(outline.bins)),
        model.but(shapes=reordered(model.shapes), terms=model.terms.but(levels=reordered(levels))),
        directions and directions.but(shapes=reordered(directions.shapes)),
    )


def _profiles(outline: Outline) -> list[Profile]:
    encoding = outline.dataset.encoding
    return [
        Profile.of(
            edges,
            rows,
            float(rows[1 + one.categories.index(None)] / rows.sum()) if one.categories else 0,
        ).but(drifts=bool(outline.dataset.schema.split.time))
        for one, edges, rows in zip(encoding.inputs, encoding.edges, outline.bins, strict=True)
    ]


def _calibrated(
    model: Model, outline: Outline, cuts: list[float], budget: Budget, for_drift: Budget
) -> Exchange[tuple[Model, list[float]]]:
    scored = PartLogOdds(dataset=model.dataset, part="train", scorer=model.scorer)
    apart = model.schema.split.by_customer
    bands = yield from count_bands(scored, [*cuts, cuts[-1] + 1.5], budget, labels_apart=apart)
    snapshot = bands.snapshot(outline.rows_each)
    (slope, offset), model = snapshot.calibration, model.but(fpr=snapshot.curve.fpr_at(model))

    def threshold(aim: Model) -> float:
        cut = slope * bands.ladder(snapshot.curve.fpr_at(aim), [0])[0] + offset
        return threshold_at(step_near(cut))

    model = model.but(scorer=model.scorer.rescaled(slope, offset), threshold=threshold(model))
    if for_drift.rho:
        drift = yield from noisy_drift(model, for_drift)
        model = model.but(threshold=threshold(allowing_for(model, drift)))
    ladder = [slope * one + offset for one in bands.ladder(model.fpr, _FIGURE_RUNGS)]
    return model, np.round([*ladder, ladder[-1] + 1, ladder[-1] + 2.5], 3).tolist()
