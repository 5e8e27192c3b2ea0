"""An audit's questions where sites add noise: a threshold that is near, and then the counts."""

from collections.abc import Sequence

import numpy as np

from fedfair.data.sites import Site
from fedfair.evaluation.audit.counting import Window
from fedfair.evaluation.audit.sources import Population, ScoreSource
from fedfair.evaluation.decisions import Labelled
from fedfair.evaluation.noisy.bands import Bands, Scored, count_bands
from fedfair.federation.questions import Exchange
from fedfair.metrics.curve import window_rates
from fedfair.privacy.accounting import Scope
from fedfair.privacy.bins import Series, find_numbers, number_bins
from fedfair.privacy.budget import Budget
from fedfair.schema.groups import Grouping
from fedfair.schema.weights import Weights


class AuditedScores(Scored, Series, family="evaluation"):
    population: Population
    source: ScoreSource

    @property
    def scope(self) -> Scope:
        return Scope.of_part(self.population.part, self.population.schema)

    @property
    def groupings(self) -> Sequence[Grouping]:
        return self.population.roles.groupings

    @property
    def row_weights(self) -> Weights | None:
        return self.population.weight

    def at(self, site: Site) -> tuple[np.ndarray, Labelled, np.ndarray]:
        cohort = self.population.at(site)
        return np.arange(site.table.rows)[cohort.positions], cohort, cohort.scores(self.source)

    def read(self, site: Site) -> tuple[np.ndarray, Sequence[np.ndarray]]:
        """The negatives' scores."""
        positions, rows, scores = self.at(site)
        return positions[rows.labels == 0], [scores[rows.labels == 0]]


def noisy_tally(
    population: Population, source: ScoreSource, cuts: list[float], budget: Budget
) -> Exchange[Bands]:
    scored = AuditedScores(population=population, source=source)
    every, apart = range(len(scored.groupings)), population.roles.by_customer
    return (yield from count_bands(scored, cuts, budget, every, labels_apart=apart))


def noisy_window(
    population: Population, source: ScoreSource, fpr: float, budget: Budget
) -> Exchange[Window | None]:
    scored = AuditedScores(population=population, source=source)
    (found,) = yield from find_numbers(scored, 1, budget.part(0.4))
    edges, counts = number_bins(found)
    if not len(edges):
        return None
    above = 1 - counts[1:-1].cumsum() / counts[1:].sum()
    near = edges[np.argsort(np.abs(np.log(above / fpr)))[:8]]
    bands = yield from count_bands(scored, near.tolist(), budget.part(0.3), labels=[0])
    bands = yield from count_bands(
        scored, bands.ladder(fpr, [0.5, 0.15, -0.15, -0.5]), budget.part(0.3), labels=[0]
    )
    return tuple(bands.ladder(rate, [0])[0] for rate in window_rates(fpr))
