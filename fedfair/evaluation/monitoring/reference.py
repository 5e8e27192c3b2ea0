"""The counts that a model's card keeps, in one round, and how they are read back."""

from collections.abc import Sequence

import numpy as np

from fedfair.data.periods import NO_SLOT, slot_name
from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.evaluation.monitoring.census import Census, survey
from fedfair.evaluation.monitoring.gauge import Gauge
from fedfair.evaluation.monitoring.noisy import noisy_survey
from fedfair.evaluation.monitoring.periods import CountPeriods
from fedfair.evaluation.monitoring.stretches import SplitSide, Stretch
from fedfair.federation.questions import Exchange, ask, at_once, together
from fedfair.metrics.shift import Counted
from fedfair.models.model import Model
from fedfair.privacy.budget import Budget
from fedfair.report.results.card import Reference, StoredCensus, StoredCounts, Weighing
from fedfair.schema.columns import Column

_ROWS = 150_000
"""More would slow training down, and tell little more. Noise takes three times as many."""


def sides_of_split(model: Model, rows: float, *, noisy: bool = False) -> list[Stretch]:
    """`rows` is about how many have a label."""
    share = min(1, _ROWS * (3 if noisy else 1) / max(rows, 1))
    return [
        SplitSide(schema=model.schema, side=one, share=share, weight=model.schema.weight)
        for one in ("train", "test")
    ]


def count_reference(
    model: Model, stretches: Sequence[Stretch], budgets: Sequence[Budget] = ()
) -> Exchange[Reference]:
    """Where the sites add noise, give a budget for each stretch."""
    gauge, split = Gauge.for_new(model), model.schema.split
    if budgets:
        found = yield from together(*map(noisy_survey, [gauge] * 2, stretches, budgets))
        weighing: Weighing = "customers" if split.by_customer else "rows"
        return _reference(gauge, {weighing: [one.whole for one in found]}, [])
    # Noise weighs each customer once, so a private monitor needs counts that do the same.
    weighings: list[Weighing] = ["rows", "customers"] if split.by_customer else ["rows"]
    periods, *found = yield from together(
        _span(split.time, stretches) if split.time else at_once([]),
        *(survey(gauge, stretch, weighings) for stretch in stretches),
    )
    return _reference(gauge, {key: [one[key].whole for one in found] for key in weighings}, periods)


def _span(time: str, stretches: Sequence[Stretch]) -> Exchange[list[str]]:
    column = Column(name=time, kind="number")
    found = yield from together(*(ask(CountPeriods(time=column, stretch=one)) for one in stretches))
    counts = np.sum([total["counts"] for total in found], axis=0)
    slots = np.flatnonzero(counts[:NO_SLOT] >= MIN_ROWS_TO_NAME)
    known = len(slots) and counts[NO_SLOT] < counts.sum() / 2
    return [slot_name(int(slots[end])) for end in (0, -1)] if known else []


def _reference(gauge: Gauge, counts: dict[Weighing, list[Census]], periods: list[str]) -> Reference:
    names = gauge.model.encoding.input_names

    def stored(census: Census) -> StoredCensus:
        *inputs, score = map(_floored, census.series)
        return {
            "inputs": dict(zip(names, inputs, strict=True)),
            "score": score,
            "flags": _floored(census.flags),
            "groups": {
                grouping.spec: list(map(_floored, groups))
                for grouping, groups in zip(gauge.groupings, census.groups, strict=True)
            },
        }

    return {
        "edges": dict(zip(names, map(list, gauge.edges), strict=False)),
        "score_edges": list(gauge.edges[-1]),
        "counts": {weighing: list(map(stored, sides)) for weighing, sides in counts.items()},
        "periods": periods,
    }


def _floored(one: Counted) -> StoredCounts:
    """A cell under the floor holds half of the floor, and a table under it nothing.

    The largest cell makes up the difference, or the total would tell it.
    """
    counts, floor = one.counts, MIN_ROWS_TO_NAME * max(one.repeats, 1)
    if not one.noise:
        if one.total < floor:
            return {"counts": [0] * len(counts), "repeats": 1, "noise": 0}
        counts = np.where((counts > 0) & (counts < floor), floor / 2, counts)
        largest = one.counts.argmax()
        counts[largest] = max(counts[largest] + one.total - counts.sum(), floor / 2)
    return {
        "counts": counts.round(1).tolist(),
        "repeats": round(one.repeats, 3),
        "noise": round(one.noise, 2),
    }


def census_in(stored: StoredCensus, gauge: Gauge) -> Census:
    """For the groupings of `gauge`."""

    def counted(one: StoredCounts, cells: int = 2) -> Counted:
        counts = np.array(one["counts"], np.float64).reshape(cells)
        if not (np.isfinite(counts).all() and one["repeats"] > 0):
            raise ValueError("a count is out of range")
        return Counted(counts, one["repeats"], one["noise"])

    inputs = [stored["inputs"][one.column.name] for one in gauge.model.encoding.inputs]
    series = zip([*inputs, stored["score"]], gauge.edges, strict=True)
    return Census(
        [counted(one, len(edges) + 3) for one, edges in series],
        counted(stored["flags"]),
        [
            [counted(one) for one, _ in zip(stored["groups"][g.spec], g.names, strict=True)]
            for g in gauge.groupings
        ],
    )
