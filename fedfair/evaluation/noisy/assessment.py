"""A model's figures on validation or test rows, from two rounds of noisy counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fedfair.evaluation.assessment import figures_of
from fedfair.evaluation.noisy.bands import AmountLogOdds, PartLogOdds, count_bands
from fedfair.evaluation.noisy.periods import noisy_figures_by_period
from fedfair.evaluation.periods import periods_of
from fedfair.federation.questions import Exchange, at_once, together
from fedfair.metrics.confusion import Confusion
from fedfair.metrics.curve import Curve, window_rates
from fedfair.metrics.figures import Figures
from fedfair.models.model import Model
from fedfair.models.scorer import MARGIN_LIMIT, log_odds_at, step_at, step_near
from fedfair.privacy.budget import Budget
from fedfair.schema.rows import PartName

_AMOUNTS, _PERIODS = 0.3, 0.15
"""Of the test rows' budget."""


def assess_noisily(
    model: Model, part: PartName, ladder: Sequence[float], budget: Budget
) -> Exchange[Figures]:
    """`ladder` holds log-odds that spread the model's scores over bands."""
    scored = PartLogOdds(dataset=model.dataset, part=part, scorer=model.scorer)
    apart = model.schema.split.by_customer and model.constraint == "fpr" and not model.alert_rate
    schema = model.schema
    amounts = _AMOUNTS * (part == "test" and bool(schema.amount and schema.amount.measured))
    periods = _PERIODS * (part == "test" and len(periods_of(schema, part)) > 1)
    for_amounts, for_periods = budget.part(amounts), budget.part(periods)
    budget = budget.part(1 - amounts - periods)
    bands = yield from count_bands(scored, ladder, budget.part(0.45), labels_apart=apart)
    rates = window_rates(bands.snapshot().curve.fpr_at(model))
    window = [step_near(bands.ladder(rate, [0])[0]) for rate in rates]
    cuts = list(map(log_odds_at, [*window, step_at(model.threshold), MARGIN_LIMIT]))
    every = range(len(model.schema.groupings))
    by_amount = AmountLogOdds(dataset=model.dataset, part=part, scorer=model.scorer)
    by_period, tally, caught = yield from together(
        noisy_figures_by_period(model, for_periods) if periods else at_once([]),
        count_bands(scored, cuts, budget.part(0.55), every, labels_apart=apart),
        count_bands(by_amount, [cuts[1], cuts[3]], for_amounts, labels=[1])
        if amounts
        else at_once(None),
    )
    auc, interval, curve = None, None, replace(bands, weights=None).snapshot().curve
    if min(curve.negatives, curve.positives) > 4 * bands.noise * np.sqrt(len(ladder)):
        noise = bands.noise**2 * float((Curve(bands.whole).influences ** 2).sum())
        spread = max(schema.weight.spreads) if schema.weight else 1
        auc, interval = curve.auc(), curve.auc_interval(curve.auc_variance() * spread + noise)

    def amount_at(*steps: int) -> list[Confusion]:
        return caught.at(log_odds_at(steps[len(steps) // 2]))

    figures = figures_of(
        model,
        lambda *steps: tally.at(*map(log_odds_at, steps)),
        window,
        auc,
        interval,
        caught and amount_at,
    )
    if by_period:
        figures["periods"] = by_period
    return figures
