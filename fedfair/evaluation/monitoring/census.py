"""Rows by the bin of each input and of the score, by flag and by group, in exact sums."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.evaluation.monitoring.fillers import spike_counts
from fedfair.evaluation.monitoring.gauge import Gauge, Gauged
from fedfair.evaluation.monitoring.stretches import Stretch, Stretched
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.metrics.shift import Counted
from fedfair.privacy.bounds import Cells
from fedfair.report.results.card import Weighing
from fedfair.schema.weights import QUANTA

_ROW = QUANTA**2
"""Weights and chances are whole numbers of quanta, so their products add up exactly."""


@dataclass(frozen=True)
class Census:
    series: list[Counted]
    """For each input and last for the score: the gaps, each bin, and the unseen values."""
    flags: Counted
    groups: list[list[Counted]]
    """As `flags`: the rows that are not flagged, and those that are."""
    labelled: Sequence[Counted] = ()
    """For those two kinds of row: those without a label, and those with one."""
    spikes: np.ndarray | None = None
    """Inputs by cells: the rows that share a number which stands out. Only without noise."""

    def __add__(self, other: "Census") -> "Census":
        def added(first: Sequence[Counted], second: Sequence[Counted]) -> list[Counted]:
            return list(map(Counted.__add__, first, second))

        return Census(
            added(self.series, other.series),
            self.flags + other.flags,
            list(map(added, self.groups, other.groups)),
            added(self.labelled, other.labelled),
        )

    def repeating(self, overall: float, groups: Sequence[Sequence[float]] | None = None) -> Self:
        """With these `Counted.repeats`."""
        groups = groups or [[overall] * len(one) for one in self.groups]
        return replace(
            self,
            series=[replace(one, repeats=overall) for one in self.series],
            flags=replace(self.flags, repeats=overall),
            groups=[
                [replace(one, repeats=own) for one, own in zip(*pair, strict=True)]
                for pair in zip(self.groups, groups, strict=True)
            ],
            labelled=[replace(one, repeats=overall) for one in self.labelled],
        )


@dataclass(frozen=True)
class Survey:
    whole: Census
    periods: list[Census]
    labelling_sites: np.ndarray | None = None
    """For each period, how many sites have labels. Noise makes that needless."""


def census_cells(
    gauge: Gauge, size: int, rows: Stretched, reading: Gauged, flag_value: float = 1
) -> dict[str, Cells]:
    """What each row adds, by period. `flag_value` is its entry in each table of flags."""
    ones, periods = np.ones((1, len(rows.positions))), rows.periods.astype(np.int32)
    series = reading.cells
    if size > 1:
        series = series + (periods * gauge.width).astype(np.min_scalar_type(size * gauge.width))
    flagged, values = 2 * periods + reading.flags, flag_value * ones
    tables = {
        "series": Cells(series, size * gauge.width, ones),
        "flags": Cells((2 * flagged + rows.labelled)[None], 4 * size, values),
    }
    for index, (grouping, groups) in enumerate(zip(gauge.groupings, reading.groups, strict=True)):
        if grouping.estimated:
            chances = np.rint(groups.T.astype(np.float64, "C") * QUANTA) / QUANTA
            tables[str(index)] = Cells(flagged[None], 2 * size, flag_value * chances)
        else:
            cells = flagged + groups * np.int32(2 * size)
            tables[str(index)] = Cells(cells[None], 2 * size * len(grouping.names), values)
    return tables


def periods_in(
    gauge: Gauge, size: int, total: dict[str, np.ndarray], noise: float = 0, flag_noise: float = 0
) -> list[Census]:
    """From the totals of `census_cells`, in rows."""
    series, flags = total["series"].reshape(len(gauge.edges), size, -1), total["flags"]
    groups = [total[str(index)].reshape(-1, size, 2) for index in range(len(gauge.groupings))]
    return [
        Census(
            [
                Counted(counts[period, : len(edges) + 3], noise=noise)
                for counts, edges in zip(series, gauge.edges, strict=True)
            ],
            Counted(table.sum(axis=1), noise=flag_noise * 2**0.5),
            [[Counted(counts, noise=flag_noise) for counts in one[:, period]] for one in groups],
            [Counted(counts, noise=flag_noise) for counts in table],
        )
        for period, table in enumerate(flags.reshape(size, 2, 2))
    ]


class CountCensus(Question, family="evaluation"):
    gauge: Gauge
    stretch: Stretch
    weighings: tuple[Weighing, ...]
    spikes: bool = False

    def answer(self, site: Site) -> Sums:
        rows, size = self.stretch.at(site), self.stretch.size
        reading = self.stretch.read(site, self.gauge, rows.positions)
        tables = census_cells(self.gauge, size, rows, reading)
        customers = None if rows.customers is None else pd.factorize(rows.customers)[0]
        given = np.ones(len(rows.positions)) if rows.weights is None else rows.weights
        labelled = np.bincount(rows.periods[rows.labelled], minlength=size)
        sums = {"labelling": labelled >= MIN_ROWS_TO_NAME}
        for weighing in self.weighings:
            weights = given * _ROW
            if weighing == "customers" and customers is not None:
                over = (np.bincount(customers, given) / self.stretch.heaviest).clip(1)
                weights = np.rint(given * QUANTA / over[customers]).clip(given > 0) * QUANTA
            found = {name: table.total(weights) for name, table in tables.items()}
            if self.spikes:
                found["spikes"] = spike_counts(self.gauge, size, rows.periods, reading, weights)
            if customers is not None or rows.weights is not None:
                units = np.arange(len(given)) if customers is None else customers
                found |= self._excess(units, weights, rows.periods, reading)
            else:
                found |= {
                    f"excess {key}": np.zeros((size + 1, n)) for key, n in self._sizes.items()
                }
            sums |= {f"{weighing} {key}": one.astype(np.int64) for key, one in found.items()}
        return sums

    @property
    def _sizes(self) -> dict[str, int]:
        """Of all rows as one group, and of each grouping whose groups are known."""
        groupings = enumerate(self.gauge.groupings)
        return {"all": 1} | {str(i): len(one.names) for i, one in groupings if not one.estimated}

    def _excess(
        self, customers: np.ndarray, weights: np.ndarray, periods: np.ndarray, reading: Gauged
    ) -> dict[str, np.ndarray]:
        """Each customer's squared weight less its weight: by period and last overall, by group."""

        def excess(keys: np.ndarray, size: int) -> np.ndarray:
            units, found = pd.factorize(customers * size + keys)
            own = np.bincount(units, weights)
            each = np.rint(own**2 / _ROW - own).astype(np.int64)
            np.add.at(sums := np.zeros(size, np.int64), found % size, each)
            return sums

        found = {}
        for key, size in self._sizes.items():
            groups = np.zeros_like(customers) if key == "all" else reading.groups[int(key)]
            apart = excess(periods * np.intp(size) + groups, self.stretch.size * size)
            found[f"excess {key}"] = np.append(apart, excess(groups, size)).reshape(-1, size)
        return found


def survey(
    gauge: Gauge, stretch: Stretch, weighings: Sequence[Weighing], *, spikes: bool = False
) -> Exchange[dict[Weighing, Survey]]:
    asked = CountCensus(gauge=gauge, stretch=stretch, weighings=tuple(weighings), spikes=spikes)
    total = yield from ask(asked)
    return {one: _survey(gauge, stretch, total, one) for one in weighings}


def _survey(gauge: Gauge, stretch: Stretch, total: Sums, weighing: Weighing) -> Survey:
    size, each = stretch.size, stretch.rows_in_one
    rows = {key.removeprefix(f"{weighing} "): sums / _ROW * each for key, sums in total.items()}
    periods = periods_in(gauge, size, rows)

    def with_repeats(place: int, census: Census) -> Census:
        def repeats(key: str, groups: Sequence[Counted]) -> list[float]:
            pairs = zip(rows[f"excess {key}"][place], groups, strict=True)
            return [each * (1 + float(excess) / (one.total or 1)) for excess, one in pairs]

        (overall,) = repeats("all", [census.flags])
        by_group = [
            [overall] * len(groups) if grouping.estimated else repeats(str(index), groups)
            for index, (grouping, groups) in enumerate(
                zip(gauge.groupings, census.groups, strict=True)
            )
        ]
        if (spikes := rows.get("spikes")) is not None:
            census = replace(
                census, spikes=spikes[:, place] if place < size else spikes.sum(axis=1)
            )
        return census.repeating(overall, by_group)

    *periods, whole = map(with_repeats, range(size + 1), [*periods, sum(periods[1:], periods[0])])
    return Survey(whole, periods, total["labelling"])
