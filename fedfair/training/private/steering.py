"""The dial, from noisy sums: additive directions, and readings of a few bands of score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedfair.data.sites import Site
from fedfair.evaluation.decisions import Labelled
from fedfair.evaluation.noisy.bands import ALL_ROWS, Bands, PartLogOdds, count_bands
from fedfair.federation.questions import Exchange, together
from fedfair.metrics.constraint import Constraint
from fedfair.models.scorer import Scorer
from fedfair.privacy.accounting import Scope
from fedfair.privacy.bounds import Bounded, Contributions, Products, RowVectors
from fedfair.privacy.budget import Budget
from fedfair.training.dial.counting import BOUNDS, COARSE, Reading, Spread
from fedfair.training.dial.directions import Targets
from fedfair.training.dial.setting import Setting, set_dial
from fedfair.training.private.additive import Additive, Terms
from fedfair.training.private.boosting import input_priors, input_shares
from fedfair.training.private.preparation import Outline, Sample
from fedfair.training.private.shapes import Basis, ShapeFit

_STEPS, _PLAN_AT, _SCALE, _ROWS = 18, 7, 0.004, 60_000
_READINGS, _RUNGS = 6, (1.5, 0.5, 0, -0.6)
_LEAST_SHARE, _MOST_SHARE, _FLAGS_TO_NOISE = 0.04, 0.3, 20
_FEW_GROUPS, _MOST_GROUPS, _ONE = 5, 64, 0.4


class SumDirectionGradients(Bounded, family="trees"):
    """Of the squared error in telling each row's group. A row of no known group adds nothing."""

    sample: Sample
    targets: Targets
    model: Additive
    basis: Basis

    @property
    def scope(self) -> Scope:
        return self.sample.scope

    def contributions(self, site: Site) -> Contributions:
        (part, positions), sizes = self.sample.at(site), self.sample.dataset.schema.sizes
        residuals = self.model.values(part)
        for own, grouping, group in zip(
            residuals, self.targets.groupings, self.targets.groups, strict=True
        ):
            inside, unknown = part.membership(grouping, np.array([group, sizes[grouping] - 1])).T
            own[:] = inside - (1 - unknown) * own
        return Contributions(positions, self.basis.vectors(part, self.model.terms, residuals))


def learn_directions(
    outline: Outline, targets: Targets, budget: Budget, barred: np.ndarray
) -> Exchange[Additive]:
    """For each target group: its chance among the rows that count, less its usual share."""
    customers = outline.customers @ targets.labels
    chance = round(min(1, _ROWS / customers), 4)
    sample = Sample(dataset=outline.dataset, chances=(chance, chance * targets.labels[1]))
    clip = 1.3 * math.sqrt(targets.shares @ (1 - targets.shares))
    # Where a customer has many rows, those share the length of one.
    rows = min(chance * outline.rows @ targets.labels, 1.5 * customers)
    shares, each = input_shares(outline), budget.part(1 / _STEPS)
    priors = input_priors(outline)
    for at in np.flatnonzero(barred):  # The dial turns either way, so a monotone input stays flat.
        priors[at] = np.zeros((len(shares[at]),) * 2)
    fit = ShapeFit(Terms.without_pairs(len(shares)), targets.shares, priors, _SCALE)
    for step in range(_STEPS):
        if step in (0, _PLAN_AT):
            fit.plan(shares, rows, budget.part(0.5).noise(clip))
        total = yield from each.spend_on(
            SumDirectionGradients,
            clip,
            sample=sample,
            targets=targets,
            model=fit.model,
            basis=fit.basis,
        )
        fit.step(total, each.noise(clip), keep=step >= _STEPS // 2)
    model = fit.finish()
    return model.but(base=model.base - targets.shares)


class DialledLogOdds(PartLogOdds, family="evaluation"):
    directions: Additive
    weights: np.ndarray

    def along(self, site: Site) -> np.ndarray:
        """Directions by rows."""
        part = self.dataset.part(site, self.part)
        return part.derived(
            "directions", self.directions.digest, lambda: self.directions.values(part)
        )

    def at(self, site: Site) -> tuple[np.ndarray, Labelled, np.ndarray]:
        positions, part, log_odds = super().at(site)
        return positions, part, log_odds + np.einsum("d,dr->r", self.weights, self.along(site))


class SumDirections(Bounded, family="trees"):
    """Over the rows that count and score above `cut`: a constant and the directions.

    They are summed by group, and times each other.
    """

    scored: DialledLogOdds
    cut: float
    labels: tuple[int, ...]
    groups: tuple[np.ndarray, ...]

    @property
    def scope(self) -> Scope:
        return self.scored.scope

    def contributions(self, site: Site) -> Contributions:
        positions, rows, scores = self.scored.at(site)
        at = np.flatnonzero(np.isin(rows.labels, self.labels) & (scores >= self.cut))
        part = self.scored.dataset.part(site, self.scored.part)
        values = np.vstack([np.full(len(at), _ONE), self.scored.along(site)[:, at]]).T
        vectors: dict[str, RowVectors] = {
            str(grouping): Products(part.membership(grouping, groups, at), values)
            for grouping, groups in enumerate(self.groups)
        }
        return Contributions(positions[at], vectors | {"all": Products(values, values)})


def dial_share(
    constraints: Sequence[Constraint], counts: list[np.ndarray], budget: Budget
) -> float:
    """Of `budget`: enough that a small group's flags stand well above the noise, within limits."""
    noise = budget.part(0.7 / _READINGS).noise(math.sqrt(1 + len(constraints)))
    flags = np.concatenate(
        [one.fpr * one.compared(counts[one.grouping]) * one.is_group for one in constraints]
    )
    needed = (_FLAGS_TO_NOISE * noise / flags[flags > noise].min(initial=np.inf)) ** 2
    return float(np.clip(needed, _LEAST_SHARE, _MOST_SHARE))


@dataclass
class NoisyDial:
    outline: Outline
    plain: Scorer
    directions: Additive
    constraints: Sequence[Constraint]
    counts: list[np.ndarray]
    """For each grouping, customers by group and label."""
    bands: Bands
    """The latest, which show where the threshold lies."""

    def __post_init__(self) -> None:
        self._weights, self._means = np.zeros((2, len(self.directions.base)))

    def set(self, constraints: Sequence[Constraint], budget: Budget) -> Exchange[Setting]:
        each, start = budget.part(1 / _READINGS), np.zeros(len(self.directions.base))
        return (
            yield from set_dial(
                lambda weights: self._read(weights, each), constraints, start, steps=_READINGS
            )
        )

    def ladder(self, weights: np.ndarray, rungs: Sequence[float]) -> list[float]:
        """`Bands.ladder`, as it is expected to be at these weights."""
        moved = float(self._means @ (weights - self._weights))
        return [round(cut + moved, 3) for cut in self.bands.ladder(self.constraints[0].fpr, rungs)]

    def _read(self, weights: np.ndarray, budget: Budget) -> Exchange[Reading]:
        scored = DialledLogOdds(
            dataset=self.outline.dataset,
            part="train",
            scorer=self.plain,
            directions=self.directions,
            weights=weights,
        )
        cuts = self.ladder(weights, _RUNGS)
        first = self.constraints[0]
        every = range(len(self.constraints))
        labels, counting = np.flatnonzero(first.measure.labels).tolist(), budget.part(0.7)
        # A group whose flags would be lost in the noise is left alone.
        least = 0.7 * counting.noise(math.sqrt(1 + len(every))) / first.fpr
        sizes = [one.compared(self.counts[one.grouping]) * one.is_group for one in self.constraints]
        groups = [
            np.argsort(-own, stable=True)[: min(_MOST_GROUPS, (own >= least).sum())]
            for own in sizes
        ]
        # A few groups add up to all rows with less noise than a count of its own would cost.
        whole = [ALL_ROWS] if len(sizes[0]) > _FEW_GROUPS else []
        bands, sums = yield from together(
            count_bands(scored, cuts, counting, [*whole, *every], labels),
            budget.part(0.3).spend_on(
                SumDirections,
                0.7 * math.sqrt(1 + len(every)),
                scored=scored,
                cut=cuts[0],
                labels=labels,
                groups=groups,
            ),
        )
        moments = sums["all"] / max(sums["all"][0, 0] / _ONE**2, 1)
        self.bands = bands
        self._weights = weights
        self._means = (moments[0, 1:] + moments[1:, 0]) / (2 * _ONE)
        variances, axes = np.linalg.eigh(
            (moments + moments.T)[1:, 1:] / 2 - np.outer(self._means, self._means)
        )
        products = (axes * variances.clip(1e-3)) @ axes.T + np.outer(self._means, self._means)

        def spread(counts: np.ndarray, means: np.ndarray) -> Spread:
            fine = bands.spread(counts, BOUNDS)
            return Spread(fine, np.outer(means, fine))

        negatives = spread(bands.whole[0], self._means)
        by_group = [
            [
                spread(
                    bands.tables[at][group].sum(axis=0),
                    (own[1:] * _ONE / max(own[0], _ONE)).clip(-1, 1),
                )
                for group, own in zip(groups[at], sums[str(at)], strict=True)
            ]
            for at in every
        ]
        coarse = negatives.counts.reshape(-1, COARSE).sum(axis=1)
        return Reading(
            negatives,
            by_group,
            np.outer(products[np.triu_indices(len(products))], coarse),
            2 * len(labels) * bands.noise**2,
        )
