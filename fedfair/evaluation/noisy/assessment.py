"""A model's figures on validation or test rows, from two rounds of noisy counts."""

from collections.abc import Sequence

import numpy as np

from fedfair.evaluation.assessment import figures_of
from fedfair.evaluation.noisy.bands import PartLogOdds, count_bands
from fedfair.federation.questions import Exchange
from fedfair.metrics.curve import Curve, window_rates
from fedfair.metrics.figures import Figures
from fedfair.models.model import Model
from fedfair.models.scorer import MARGIN_LIMIT, MARGIN_UNIT, step_at
from fedfair.privacy.budget import Budget
from fedfair.schema.rows import PartName


def assess_noisily(
    model: Model, part: PartName, ladder: Sequence[float], budget: Budget
) -> Exchange[Figures]:
    """`ladder` holds log-odds that spread the model's scores over bands."""
    scored = PartLogOdds(dataset=model.dataset, part=part, scorer=model.scorer)
    apart = model.schema.split.by_customer and model.constraint == "fpr" and not model.alert_rate
    bands = yield from count_bands(scored, ladder, budget.part(0.45), labels_apart=apart)
    window = [
        round(bands.ladder(rate, [0])[0] * MARGIN_UNIT) + MARGIN_LIMIT
        for rate in window_rates(bands.snapshot().curve.fpr_at(model))
    ]

    def log_odds(steps: Sequence[int]) -> list[float]:
        return [(step - MARGIN_LIMIT) / MARGIN_UNIT for step in steps]

    cuts = log_odds([*window, step_at(model.threshold), MARGIN_LIMIT])
    every = range(len(model.schema.groupings))
    tally = yield from count_bands(scored, cuts, budget.part(0.55), every, labels_apart=apart)
    auc, interval, curve = None, None, bands.snapshot().curve
    if min(curve.negatives, curve.positives) > 4 * bands.noise * np.sqrt(len(ladder)):
        noise = bands.noise**2 * float((Curve(bands.whole).influences ** 2).sum())
        auc, interval = curve.auc(), curve.auc_interval(curve.auc_variance() + noise)
    return figures_of(model, lambda *steps: tally.at(*log_odds(steps)), window, auc, interval)
