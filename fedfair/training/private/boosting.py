"""The private booster: an additive logistic model with pairs, saved as trees."""

import math

import numpy as np

from fedfair import progress
from fedfair.data.sites import Site
from fedfair.federation.questions import Exchange, together
from fedfair.options.controls import Controls
from fedfair.privacy.accounting import Scope
from fedfair.privacy.bounds import Bounded, Cells, Contributions
from fedfair.privacy.budget import Budget
from fedfair.schema.monotone import monotone_signs
from fedfair.training.private.additive import LEVELS, WIDTH, Additive, Terms
from fedfair.training.private.preparation import Outline, Sample
from fedfair.training.private.shapes import Basis, ShapeFit

_STEPS, _PAIRS_FROM, _PLANS = 54, 16, (3, 8, 16, 27)
"""With more or fewer steps, the others move in proportion."""
_CLIP, _PAIRS, _CURVATURE_SHARE = 0.75, 15, 0.06
_SHAPE_SCALE, _PAIR_SCALE = 0.14, 0.003
_PAIR_FREEDOM, _PAIR_REACH, _PAIR_WHITE = 1.0, 1.0, 0.3
_FEWEST_COMMON, _COMMON_EACH = 100_000, 15
"""Of the commoner label, so many rows are enough, or so many for each of the rarer."""


class _AtModel(Bounded):
    sample: Sample
    model: Additive

    @property
    def scope(self) -> Scope:
        return self.sample.scope

    def chances(self, site: Site) -> np.ndarray:
        return (1 + np.tanh(self.model.values(self.sample.at(site)[0]) / 2)) / 2


class SumShapeGradients(_AtModel, family="trees"):
    basis: Basis

    def contributions(self, site: Site) -> Contributions:
        part, positions = self.sample.at(site)
        residuals = (part.labels - self.chances(site)) * self.sample.weights(site)
        return Contributions(positions, self.basis.vectors(part, self.model.terms, residuals))


class SumCurvatures(_AtModel, family="trees"):
    def contributions(self, site: Site) -> Contributions:
        (part, positions), chances = self.sample.at(site), self.chances(site)
        curvatures = chances * (1 - chances) * self.sample.weights(site)
        cells = Cells(self.model.terms.cells(part), WIDTH, curvatures)
        return Contributions(positions, {"cells": cells})


def balanced_sample(
    outline: Outline, fewest: int = _FEWEST_COMMON, each: int = _COMMON_EACH
) -> Sample:
    """Leaving out rows of the commoner label only moves the log-odds, by a known amount."""
    rows = outline.rows
    enough = max(fewest * outline.rows_each[rows.argmax()], each * rows.min())
    return Sample(dataset=outline.dataset, chances=np.minimum(enough / rows, 1).round(4).tolist())


def input_priors(outline: Outline) -> list[np.ndarray | None]:
    encoding = outline.dataset.encoding
    return [
        np.eye(size) if one.categories else None
        for one, size in zip(encoding.inputs, encoding.bin_counts, strict=True)
    ]


def input_shares(outline: Outline) -> list[np.ndarray]:
    sized = zip(outline.bins, outline.dataset.encoding.bin_counts, strict=True)
    return [(rows[:size] / rows.sum()).clip(1e-4) for rows, size in sized]


def boost_privately(outline: Outline, budget: Budget, controls: Controls) -> Exchange[Additive]:
    steps, signs = controls.rounds or _STEPS, monotone_signs(controls, outline.dataset.encoding)
    pairs_from, *plans = (math.ceil(at * steps / _STEPS) for at in (_PAIRS_FROM, *_PLANS))
    sample = balanced_sample(outline)
    rows = outline.rows * sample.chances
    rate, burst = rows.min() / rows.sum(), outline.burst(rows.argmin())
    clip, least = _CLIP * burst, rows.prod() / rows.sum()
    # The most curvature that one customer is expected to have.
    each = rows.sum() / outline.customers.sum()
    cap = min(0.25 * min(max(each, 1), 2 * burst), 8 * rate * max(each, 1))
    schedule = 1 + 3 * np.minimum(2 * np.arange(steps) / steps, 1) ** 2
    schedule *= (1 - _CURVATURE_SHARE) / schedule.sum()
    noise = budget.part(schedule[steps // 2 :].sum()).noise(clip)
    curving = budget.part(_CURVATURE_SHARE / len(_PLANS))

    shares = input_shares(outline)
    fit = ShapeFit(
        Terms.without_pairs(len(shares)),
        np.log(rows[1:] / rows[0]),
        input_priors(outline),
        _SHAPE_SCALE,
        signs,
        controls.learning_rate,
        controls.l2,
    )
    blur = 0.3 * curving.noise(cap * len(shares) ** 0.5)
    shares, curvature = [_spread(own * least, least, blur) for own in shares], float(least)
    fit.plan(shares, curvature, noise)
    for step, share in enumerate(schedule, start=1):
        progress.step(f"round {step} of {steps}")
        if step == pairs_from and controls.depth != 1:
            terms, priors, more = _pairs(fit.shapes[0], shares, outline, signs == 0)
            fit.add_pairs(terms, priors, _PAIR_SCALE)
            shares += more
        at_model, length = {"sample": sample, "model": fit.model}, cap * math.sqrt(len(shares))
        asking = [budget.part(share).spend_on(SumShapeGradients, clip, basis=fit.basis, **at_model)]
        asking += [curving.spend_on(SumCurvatures, length, **at_model)] if step in plans else []
        total, *curvatures = yield from together(*asking)
        fit.step(total, budget.part(share).noise(clip), keep=step > steps // 2)
        if curvatures:
            shares, curvature = _masses(
                curvatures[0]["cells"][0], shares, least, curving.noise(length)
            )
            fit.plan(shares, curvature, noise)
    model = fit.finish()
    return model.but(base=model.base + math.log(sample.chances[0] / sample.chances[1]))


def _masses(
    measured: np.ndarray, shares: list[np.ndarray], at_first: float, noise: float
) -> tuple[list[np.ndarray], float]:
    """How the curvature is spread over each term's cells, and its sum."""
    sums = [cells[: len(own)].sum() for cells, own in zip(measured, shares, strict=True)]
    whole = max(np.average(sums, weights=[1 / len(own) for own in shares]), 0.2 * at_first)
    masses = []
    for cells, own in zip(measured, shares, strict=True):
        expected = own * whole
        trust = 1 / (1 + (2 * noise / (expected + noise)) ** 2)
        masses.append(_spread(expected + trust * (cells[: len(own)] - expected), whole, noise))
    return masses, float(whole)


def _spread(curvatures: np.ndarray, whole: float, noise: float) -> np.ndarray:
    """Each cell's share, of which none is so small that its steps would be mostly noise."""
    mass = curvatures.clip(max(noise / 2, 1e-4 * whole))
    return mass / mass.sum()


def _pairs(
    shapes: np.ndarray, shares: list[np.ndarray], outline: Outline, free: np.ndarray
) -> tuple[Terms, list[np.ndarray], list[np.ndarray]]:
    """The strongest `free` inputs in pairs, with their priors and shares. That costs no budget."""
    levels, strengths, priors, masses = np.zeros((len(shares), WIDTH), np.uint8), [], [], []
    for index, (own, one) in enumerate(zip(shares, outline.dataset.encoding.inputs, strict=True)):
        shape = shapes[index, : len(own)] - own @ shapes[index, : len(own)]
        strengths.append(math.sqrt(own @ shape**2) + 1e-9)
        shape = (shape / strengths[-1]).clip(-2.5, 2.5)
        order = np.argsort(shape) if one.categories else np.arange(len(own))
        levels[index, order] = _runs(shape[order], own[order])
        masses.append(np.bincount(levels[index, : len(own)], own, LEVELS).clip(1e-6))
        mean = np.bincount(levels[index, : len(own)], own * shape, LEVELS) / masses[-1]
        centring = np.eye(LEVELS) - masses[-1]
        near = np.exp(-np.abs(mean[:, None] - mean) / _PAIR_REACH)
        prior = np.outer(mean, mean) + _PAIR_FREEDOM * (near + _PAIR_WHITE * np.eye(LEVELS))
        priors.append(centring @ prior @ centring.T)
    every = np.column_stack(np.triu_indices(len(shares), 1))
    every = every[free[every].all(axis=1)]
    pairs = every[np.argsort(-np.array(strengths)[every].prod(axis=1), stable=True)[:_PAIRS]]
    crossed = [np.outer(masses[a], masses[b]).ravel() for a, b in pairs]
    crossed_priors = [np.kron(priors[a], priors[b]) for a, b in pairs]
    return Terms(pairs=pairs, levels=levels), crossed_priors, crossed


def _runs(shape: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each bin, its run of neighbours. The two runs that differ least are joined, in turn."""
    starts, weights = np.arange(len(shape)), np.sqrt(shares)
    while len(starts) > LEVELS:
        sizes = np.add.reduceat(weights, starts)
        gaps = np.diff(np.add.reduceat(weights * shape, starts) / sizes)
        starts = np.delete(starts, 1 + np.argmin(gaps**2 / (1 / sizes[1:] + 1 / sizes[:-1])))
    return np.searchsorted(starts, np.arange(len(shape)), "right") - 1
