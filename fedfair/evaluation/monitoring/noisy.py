"""The same counts where sites add noise. Each customer's rows then add up to one."""

import math

import numpy as np

from fedfair.data.periods import SLOTS
from fedfair.data.sites import Site
from fedfair.evaluation.monitoring.census import Survey, census_cells, periods_in
from fedfair.evaluation.monitoring.gauge import Gauge
from fedfair.evaluation.monitoring.stretches import Calendar, Stretch
from fedfair.federation.questions import Exchange
from fedfair.privacy.accounting import Scope
from fedfair.privacy.bounds import Bounded, Cells, Contributions
from fedfair.privacy.budget import Budget
from fedfair.schema.columns import Column

_BEYOND_NOISE = 5.5
"""In standard deviations. Thousands of slots are empty, and none should seem a period."""


class CountNoisyCensus(Bounded, family="evaluation"):
    gauge: Gauge
    stretch: Stretch
    flag_value: float

    @property
    def scope(self) -> Scope:
        return self.stretch.scope

    def contributions(self, site: Site) -> Contributions:
        rows = self.stretch.at(site)
        reading = self.stretch.read(site, self.gauge, rows.positions)
        tables = census_cells(self.gauge, self.stretch.size, rows, reading, self.flag_value)
        for table in tables.values() if rows.weights is not None else ():
            table.values = table.values * rows.weights
        return Contributions(rows.positions, dict(tables))


class CountNoisyPeriods(Bounded, family="evaluation"):
    time: Column

    @property
    def scope(self) -> Scope:
        return Scope()

    def contributions(self, site: Site) -> Contributions:
        slots = Calendar(time=self.time).slots_at(site)
        cells = Cells(slots[None], SLOTS, np.ones((1, len(slots))))
        return Contributions(np.arange(len(slots)), {"counts": cells})


def noisy_survey(gauge: Gauge, stretch: Stretch, budget: Budget) -> Exchange[Survey]:
    """Flags are rare, so their few tables get as much of the budget as all the inputs."""
    value = math.sqrt(len(gauge.edges) / (1 + len(gauge.groupings)))
    length, each = math.sqrt(2 * len(gauge.edges)) * stretch.heaviest, stretch.rows_in_one
    total = yield from budget.spend_on(
        CountNoisyCensus, length, gauge=gauge, stretch=stretch, flag_value=value
    )
    rows = {name: each * sums / (1 if name == "series" else value) for name, sums in total.items()}
    noise = each * budget.noise(length)
    periods = periods_in(gauge, stretch.size, rows, noise, noise / value)
    if weight := stretch.weight:
        periods = [one.repeating(weight.evidence.max() * weight.rows_in_quantum) for one in periods]
    return Survey(sum(periods[1:], periods[0]), periods)


def noisy_periods(time: Column, budget: Budget) -> Exchange[tuple[np.ndarray, np.ndarray]]:
    counts = (yield from budget.spend_on(CountNoisyPeriods, 1, time=time))["counts"].ravel()
    shown = counts > _BEYOND_NOISE * budget.noise()
    return counts * shown, shown
