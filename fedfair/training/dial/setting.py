"""Set the dial: the least change of the scores that brings every grouping to its target ratio.

Each step takes every group's log rate to be linear in the weights, and solves for all groupings at
once. Its dual has one multiplier for each pair of groups, which is 0 where the pair is fair.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fedfair import progress
from fedfair.federation.questions import Exchange
from fedfair.metrics.constraint import Constraint
from fedfair.threads import kernel
from fedfair.training.dial.counting import LEVEL_WIDTH, Reading

MAX_STEPS = 8
_CLOSE = 0.015
"""To the target's log, which is near enough."""
_NEAR_MISS, _SURETY = 0.12, 1.2
"""Fresh rows may miss the target's log by the first, at so many standard errors."""
_FURTHEST_INSIDE = 0.1
_LONGEST_STEP = 1.2
"""The standard deviation of what one step adds to the log-odds near the threshold."""
_STEP_ERROR = 0.4
"""Under noise: how far off a step's effect may be."""
_FIRST_LATE_STEP = 5
_HIGHEST_PRICE = 60.0
"""In half the variance that is added to the log-odds, for a unit of log ratio."""
_SURE_NOISE, _SITES_SPREAD = 0.003, 0.04
_LEAST_SPREAD = 0.05
"""The variance of the groups' true log rates that is always believed."""


class Setting(NamedTuple):
    weights: np.ndarray
    start: list[float | None]
    """Each grouping's ratio on the steering rows, before."""
    ratios: list[float | None]
    steps: int

    def details(self, constraints: Sequence[Constraint]) -> dict[str, Any]:
        specs = [constraint.spec for constraint in constraints]
        before, after = (dict(zip(specs, one, strict=True)) for one in (self.start, self.ratios))
        return {"steps": self.steps, "before": before, "after": after}


class _Rates(NamedTuple):
    """One grouping's groups at one setting."""

    logs: np.ndarray
    slopes: np.ndarray
    """Groups by directions."""
    hits: np.ndarray
    totals: np.ndarray
    blur: np.ndarray
    """The variance that added noise leaves in each log."""


class _Evidence(NamedTuple):
    """What one grouping's rates at the start show."""

    steered: np.ndarray
    chance: np.ndarray
    """The part of each group's gap that is put down to chance."""
    noise: np.ndarray
    """The variance of each group's log rate."""


class _Pace(NamedTuple):
    """How the search goes, which depends on whether its readings are exact."""

    pools: bool
    """Whether a reading is weighed against the earlier ones."""
    settled: float
    """Near the target, a shorter step ends the search."""
    stuck: float
    """The same, away from the target."""
    late: float
    """The share of a late step that is taken, as few or tied rows make the rates jump."""
    unread: float
    """A shorter step is taken on trust, as the best of noisy readings is only the luckiest."""


_EXACT = _Pace(pools=False, settled=0.03, stuck=0.003, late=0.6, unread=0)
_NOISY = _Pace(pools=True, settled=0, stuck=0, late=1, unread=0.5)


def set_dial(
    read: Callable[[np.ndarray], Exchange[Reading]],
    constraints: Sequence[Constraint],
    start: np.ndarray,
    *,
    keeps: bool = False,
    steps: int = MAX_STEPS,
) -> Exchange[Setting]:
    """Where a gap at `start` may be chance, only the part of it that is likely real is closed.

    `keeps` is for a model that may have learnt these rows, and so looks fairer than it is.
    """
    weights, change, rates = start, start, list[_Rates]()
    best, least = None, np.inf
    for step in range(1, steps + 1):
        progress.step(f"steering, step {step}")
        reading = yield from read(weights)
        pace = _NOISY if reading.noise else _EXACT
        earlier, rates = rates, [_rates(reading, one) for one in constraints]
        if pace.pools and earlier:
            rates = [_pooled(*pair, change) for pair in zip(earlier, rates, strict=True)]
        if step == 1:
            trusted = [
                _trusted(one, constraint, reading.noise, leans=bool(start.any()))
                for one, constraint in zip(rates, constraints, strict=True)
            ]
            before, home = _ratios(rates, trusted), start * (1 if keeps else _doubt(rates, trusted))
            _, excess = _pairs(rates, trusted, constraints, aim_inside=False)
            if not start.any() and excess.max(initial=0) <= 0:
                return Setting(start, before, before, step)  # A fair model is left alone.
        rows, excess = _pairs(rates, trusted, constraints, aim_inside=True)
        cost, away = _cost(reading, constraints[0].fpr), weights - home
        miss = (excess.max(initial=0) - _CLOSE).clip(0)
        price = away @ cost @ away / 2 + _HIGHEST_PRICE * miss
        if best is None or price < least:
            best, least = (weights, _ratios(rates, trusted)), price
        if not len(excess):
            break
        change = home + _cheapest(cost, rows, rows @ away - excess) - weights
        size = np.sqrt(change @ cost @ change)
        if size < (pace.stuck if miss else pace.settled):
            break
        share = pace.late if step >= _FIRST_LATE_STEP else 1
        change = change / max(1, size / _LONGEST_STEP) * share
        weights = np.round(weights + change, 4)
        if size < pace.unread:
            foretold = [_moved(one, change) for one in rates]
            best, least = (weights, _ratios(foretold, trusted)), -np.inf
    assert best
    weights, after = best
    return Setting(weights, before, after, step)


def _cost(reading: Reading, fpr: float) -> np.ndarray:
    """The covariance of the directions among the rows near the threshold."""
    cost = reading.covariance(*reading.negatives.quantile(np.array([min(3 * fpr, 1), fpr / 3])))
    return cost + np.eye(len(cost)) * (1e-3 * cost.diagonal() + 1e-6)


def _rates(reading: Reading, constraint: Constraint) -> _Rates:
    groups, fpr, negatives = reading.groups[constraint.grouping], constraint.fpr, reading.negatives
    totals = np.array([group.rows for group in groups])
    # A mean over nearby thresholds is steadier, and the fewer the flags, the wider it may be.
    width = float(np.clip(4 / np.sqrt(totals.min(initial=np.inf) * fpr + 1), 0.1, 0.4))
    reach = width * min(fpr, 1 - fpr)
    cuts = negatives.quantile(np.linspace(fpr - reach, fpr + reach, 9))
    hits = np.array([group.above(cuts).mean() for group in groups])
    usual, span = hits.sum() / max(totals.sum(), 1), np.array([1.6, 0.6])
    low, high = negatives.quantile((span * fpr).clip(max=1))
    steepness, means = np.zeros(len(groups)), np.zeros((len(groups), len(negatives.sums)))
    for index, group in enumerate(groups):
        # From where the group is now to where it has to be, so that a far step holds too.
        own = group.quantile((span * usual).clip(max=1))
        ends = np.array([min(low, own[0]), max(high, own[1], low + LEVEL_WIDTH)])
        steepness[index] = -np.diff(np.log(group.above(ends) + 0.5))[0] / np.ptp(ends)
        means[index] = group.mean_between(*ends)
    # The threshold follows, so that the overall rate stays.
    moved = (
        negatives.mean_between(low, high)
        if totals.sum() < 0.9 * negatives.rows
        else (hits * steepness) @ means / max(hits @ steepness, 1e-9)
    )
    logs = np.log((hits + 0.5) / (totals + 0.5 / max(usual, 1e-9)))
    blur = reading.noise / np.maximum(hits, totals * usual / 2).clip(1) ** 2
    return _Rates(logs, steepness[:, None] * (means - moved), hits, totals, blur)


def _moved(rates: _Rates, change: np.ndarray) -> _Rates:
    """As they are expected to be once the weights have changed."""
    effect = rates.slopes @ change
    doubt = (_STEP_ERROR * np.ptp(effect)) ** 2 / 2 if len(effect) else 0
    return rates._replace(logs=rates.logs + effect, blur=rates.blur + doubt)


def _pooled(earlier: _Rates, read: _Rates, change: np.ndarray) -> _Rates:
    """A noisy reading, weighed against what the earlier ones foretell, as in a Kalman filter."""
    foretold = _moved(earlier, change)
    trust = foretold.blur / (foretold.blur + read.blur)
    logs = foretold.logs + trust * (read.logs - foretold.logs)
    return read._replace(logs=logs, blur=trust * read.blur)


def _trusted(rates: _Rates, constraint: Constraint, added: float, *, leans: bool) -> _Evidence:
    """A site that `leans` on the consortium's setting expects it to be nearly right."""
    steered = replace(constraint, is_group=True).steerable(rates.totals, rates.hits)
    if steered.sum() < 2:
        return _Evidence(steered & False, *np.zeros((2, len(steered))))
    expected = np.maximum(rates.totals * rates.hits.sum() / rates.totals.sum(), rates.hits / 2)
    expected = expected.clip(1e-9)
    noise = np.sqrt(constraint.rows_per_customer) / expected + added / expected**2
    gaps = rates.logs - np.average(rates.logs[steered], weights=rates.totals[steered])
    spread = max(np.mean((gaps**2 - noise)[steered]), _LEAST_SPREAD / np.log2(steered.sum()))
    spread = np.maximum(spread, gaps**2 - 2 * np.log(steered.sum() + 1) * noise)  # One far out.
    if leans:
        # With so few flags its own direction is poor too, and does more harm than good.
        usual = _SITES_SPREAD / np.maximum(noise / _SITES_SPREAD, 1)
        spread = np.maximum(usual, gaps**2 - np.clip(100 * noise, 4, 9) * noise)
    return _Evidence(steered, gaps * noise / (noise + spread), noise)


def _doubt(rates: list[_Rates], trusted: list[_Evidence]) -> float:
    """How much of the consortium's setting a site keeps where its own rows ask for none of it."""
    noise = max(
        one.noise[own.totals > 0].max(initial=0) if one.steered.any() else 1e9
        for own, one in zip(rates, trusted, strict=True)
    )
    return float(noise / (noise + _SURE_NOISE))


def _ratios(rates: list[_Rates], trusted: list[_Evidence]) -> list[float | None]:
    return [
        round(float(np.exp(-np.ptp(one.logs[steered]))), 4) if steered.any() else None
        for one, (steered, *_) in zip(rates, trusted, strict=True)
    ]


def _pairs(
    rates: list[_Rates],
    trusted: list[_Evidence],
    constraints: Sequence[Constraint],
    *,
    aim_inside: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """For each ordered pair of groups: the slopes of its gap, and by how much that is too wide."""
    slopes, excess = [], []
    for one, (steered, chance, noise), constraint in zip(rates, trusted, constraints, strict=True):
        logs, own = (one.logs - chance)[steered], one.slopes[steered]
        high, low = np.nonzero(~np.eye(len(logs), dtype=bool))
        slopes.append(own[high] - own[low])
        gaps, allowed = logs[high] - logs[low], -np.log(constraint.target)
        if aim_inside:  # By so much that fresh rows still come near the target, for all pairs.
            errors = (
                np.sqrt(noise[steered][high] + noise[steered][low])
                * _SURETY
                * np.sqrt(max(len(logs) - 1, 0))
            )
            allowed = np.clip(
                allowed + _NEAR_MISS - errors,
                max(min(_CLOSE, allowed), allowed - _FURTHEST_INSIDE),
                allowed,
            )
        excess.append(gaps - allowed)
    return np.concatenate(slopes), np.concatenate(excess)


def _cheapest(cost: np.ndarray, rows: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The weights with the least `cost` for which `rows @ weights <= bounds`, at a capped price."""
    moves = np.linalg.solve(cost, rows.T).T
    return _hildreth(rows.copy(), moves.copy(), bounds.copy(), _HIGHEST_PRICE)


@kernel
def _hildreth(rows: np.ndarray, moves: np.ndarray, bounds: np.ndarray, cap: float) -> np.ndarray:
    """Ascent on one multiplier at a time (Hildreth 1957)."""
    weights, multipliers = np.zeros(rows.shape[1]), np.zeros(len(rows))
    for _ in range(500):
        for pair in range(len(rows)):
            excess, reach = -bounds[pair], 1e-9
            for index in range(len(weights)):
                excess += rows[pair, index] * weights[index]
                reach += rows[pair, index] * moves[pair, index]
            change = min(max(multipliers[pair] + excess / reach, 0), cap) - multipliers[pair]
            multipliers[pair] += change
            for index in range(len(weights)):
                weights[index] -= change * moves[pair, index]
    return weights
