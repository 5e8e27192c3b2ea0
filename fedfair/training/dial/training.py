"""Train the plain trees with all that the dial needs, in the same rounds."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.evaluation.snapshot import take_snapshots
from fedfair.fairness.method import Job, Method, Weighting
from fedfair.federation.questions import Exchange, together
from fedfair.models.scorer import Scorer
from fedfair.models.sums import added, tree_count
from fedfair.models.trees.booster import Booster
from fedfair.schema.part import Part
from fedfair.training.dial.counting import Dial, read_dial
from fedfair.training.dial.directions import DIAL_FOLDS, DirectionGrowth, plan_targets
from fedfair.training.dial.setting import Setting, set_dial
from fedfair.training.trees.boosting import Growth, boost

_FEW_FLAGS = 1000
"""Among a group's training rows. With fewer, the plain scores that steer are out of fold too."""
_ENOUGH_FLAGS, _MOST_ROWS, _MOST_GROUPS = 2500, 400_000, 64


class WithoutFold(Weighting):
    fold: int

    def weights(self, part: Part) -> np.ndarray:
        """As much weight in all as the whole has, so that its trees take steps as long."""
        return (part.folds(DIAL_FOLDS) != self.fold) * np.float32(DIAL_FOLDS / (DIAL_FOLDS - 1))


@dataclass(frozen=True)
class Dialled:
    plain: Scorer
    dial: Dial | None
    """None where no grouping has two groups to steer."""
    slope: float = 1
    """By which calibration stretched the plain model, and so must stretch what is added to it."""


def without_dial(job: Job, start: Scorer | None) -> Exchange[Dialled]:
    plain = yield from boost(job, Method(job), start)
    return Dialled(plain.scorer, None, plain.calibration[0])


def train_with_dial(
    job: Job, counts: list[np.ndarray], start: Scorer | None = None, given: Scorer | None = None
) -> Exchange[Dialled]:
    """`counts` is each grouping's training rows by group and label, before any resampling.

    A site gives the shared plain model as `start`, and the consortium's direction.
    """
    real = job.dataset.but(resampler=None)
    rows = [one.compared(counts[one.grouping]) * one.is_group for one in job.constraints]
    steered = [own[one.steerable(own)] for own, one in zip(rows, job.constraints, strict=True)]
    flags = min((own.min() for own in steered if len(own) > 1), default=0)
    flags *= job.constraints[0].fpr
    few = flags < _FEW_FLAGS * job.rows_per_customer
    every = range(DIAL_FOLDS)
    seen = [tuple(other for other in every if other != fold) for fold in every] if few else [(0,)]
    if job.signs.all() or not (targets := plan_targets(job.constraints, counts, len(seen[0]))):
        return (yield from without_dial(job, start))
    directions = [DirectionGrowth(job, real, targets, folds) for folds in seen]
    plains = [Growth(job, start, 1 + fold) for fold in every if few]

    def beside() -> list[Exchange[None]]:
        steps = [one.advance(WithoutFold(fold=fold)) for fold, one in enumerate(plains)]
        return steps + [one.advance() for one in directions]

    plain = yield from boost(job, Method(job), start, beside)
    while not directions[0].done:
        yield from together(*(one.advance() for one in directions))
    large = [np.flatnonzero(own >= MIN_ROWS_TO_NAME * job.rows_per_customer) for own in rows]
    dial = Dial(
        dataset=real,
        plains=tuple(one.scorer(plain.trees).rescaled(*plain.calibration) for one in plains)
        or (plain.scorer,),
        directions=tuple(one.directions for one in directions),
        given=given and given.rescaled(plain.calibration[0], 0),
        sample=1
        if few
        else min(
            1,
            1.5 * _ENOUGH_FLAGS * job.rows_per_customer / flags,
            1.5 * _MOST_ROWS / counts[0].sum(),
        ),
        labels=targets.labels,
        groups=tuple(
            at[np.argsort(-own[at], kind="stable")][:_MOST_GROUPS]
            for at, own in zip(large, rows, strict=True)
        ),
    )
    return Dialled(plain.scorer, dial)


def turned(
    job: Job, trained: Dialled, start: np.ndarray | None = None, *, keeps: bool = False
) -> Exchange[tuple[Scorer, int | None]]:
    """The fair scorer, calibrated, and how many of its trees are the plain ones."""
    if not (dial := trained.dial):
        return trained.plain, None
    start, aims = np.zeros(dial.size) if start is None else start, job.constraints
    setting = Setting(start, [], [], 0)
    # The FPR that an alert rate means moves as the dial turns, so it is set twice.
    for _ in range(2 if job.options.alert_rate else 1):
        if job.options.alert_rate:
            scorer = added(trained.plain, *dial.correction(setting.weights))
            (snapshot,) = yield from take_snapshots(job.dataset, scorer, "validation")
            aims = tuple(one.on(snapshot.curve) for one in aims)
        setting = yield from set_dial(partial(read_dial, dial), aims, start, keeps=keeps)
    job.details["steering"] = setting.details(job.constraints)
    return (yield from corrected(job, trained.plain, dial.correction(setting.weights)))


def corrected(
    job: Job, plain: Scorer, correction: list[Scorer]
) -> Exchange[tuple[Scorer, int | None]]:
    if not correction:
        return plain, None
    scorer = added(plain, *correction)
    (snapshot,) = yield from take_snapshots(
        job.dataset, scorer, "validation", groupings=len(job.constraints)
    )
    figures = snapshot.figures(job.options, job.constraints)
    job.history.append({"round": len(job.history) + 1, **figures})
    job.details["kept_round"] = len(job.history)
    count = tree_count(plain) if plain.kind == Booster.kind else None
    return scorer.rescaled(*snapshot.calibration), count
