"""Flags period by period, from noisy counts. One question covers all the periods."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import FiniteFloat

from fedfair.data.sites import Site
from fedfair.evaluation.decisions import Labelled
from fedfair.evaluation.noisy.bands import PartLogOdds, count_bands
from fedfair.evaluation.periods import (
    drift_between,
    drift_spans,
    named_periods,
    periods_at,
    periods_of,
)
from fedfair.federation.questions import Exchange
from fedfair.metrics.confusion import Confusion
from fedfair.metrics.figures import PeriodFigures
from fedfair.models.model import Model
from fedfair.models.scorer import log_odds_at, step_at
from fedfair.privacy.budget import Budget
from fedfair.schema.rows import PartName

_SURE = 5
"""A period is shown if it has so many times as many customers as the noise of one count."""


class PeriodAndFlag(PartLogOdds, family="evaluation"):
    """A row's score is twice the number of its span of periods, and 1 more if it reaches `cut`."""

    spans: tuple[tuple[int, int], ...]
    cut: FiniteFloat

    def at(self, site: Site) -> tuple[np.ndarray, Labelled, np.ndarray]:
        positions, part, log_odds = super().at(site)
        periods = periods_at(site, self.dataset.schema, positions)
        scores = np.full(len(log_odds), np.nan)
        for index, (first, end) in enumerate(self.spans):
            scores[(first <= periods) & (periods < end)] = 2 * index
        return positions, part, scores + (log_odds >= self.cut)


def _counted(
    model: Model,
    part: PartName,
    spans: Sequence[tuple[int, int]],
    budget: Budget,
    groupings: Sequence[int] = (),
) -> Exchange[list[list[Confusion]]]:
    cut = log_odds_at(step_at(model.threshold))
    scored = PeriodAndFlag(
        dataset=model.dataset, part=part, scorer=model.scorer, spans=tuple(spans), cut=cut
    )
    bands = yield from count_bands(scored, list(range(1, 2 * len(spans))), budget, groupings)
    return [
        replace(
            bands, cuts=[1], tables={g: one[..., at : at + 2] for g, one in bands.tables.items()}
        ).at(1)
        for at in range(0, 2 * len(spans), 2)
    ]


def noisy_figures_by_period(model: Model, budget: Budget) -> Exchange[list[PeriodFigures]]:
    """Of the test periods. A private model has learnt from all the earlier rows."""
    periods, every = periods_of(model.schema, "test"), range(len(model.schema.groupings))
    found = yield from _counted(model, "test", [(at, at + 1) for at in periods], budget, every)
    least = _SURE * found[0][0].overall.noise
    shown = [
        (at, own)
        for at, own in zip(periods, found, strict=True)
        if own[0].overall.customers[0] > least
    ]
    return named_periods(model, [at for at, _ in shown], [own for _, own in shown])


def noisy_drift(model: Model, budget: Budget) -> Exchange[float]:
    """As `latest_drift`, on the training rows."""
    (earlier,), (latest,) = yield from _counted(model, "train", drift_spans(model.schema), budget)
    return drift_between(earlier, latest, model)
