"""Compare each period with the card, and gather what departs from it into alerts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from fedfair.evaluation.monitoring.census import Census
from fedfair.evaluation.monitoring.checks import (
    BESIDE_THE_REST,
    CAUGHT,
    DRIFT,
    FALSE_ALARMS,
    FEED,
    RATE,
    Check,
    Tables,
)
from fedfair.evaluation.monitoring.fairness import by_factor, newly_unfair, vanished
from fedfair.evaluation.monitoring.fillers import filled_cell
from fedfair.metrics.confusion import MIN_GROUP
from fedfair.metrics.figures import Decisions, GroupingFigures, estimate
from fedfair.metrics.shift import Counted, bar_for, log_rate, looks_at, psi
from fedfair.metrics.verdict import FAIR_RATIO
from fedfair.report.results.monitoring import AlertKind
from fedfair.schema.groups import Grouping

_FAMILIES: dict[AlertKind, str] = {
    "gaps": "feed",
    "unseen": "feed",
    "filler": "feed",
    "drift": "inputs",
    "score": "scores",
    "volume": "scores",
    "group": "groups",
    "fpr": "labels",
    "tpr": "labels",
    "fairness": "labels",
}
_SHARES = {"feed": 0.1, "inputs": 0.15, "scores": 0.15, "groups": 0.4, "labels": 0.2}
"""Of the false alarms, however many tests a family holds. A group's flags are the fewest."""
_PILED_UP = 0.95
PRESENT = slice(1, -1)


class Evidence(NamedTuple):
    """What some rows show, of a batch or of the card."""

    census: Census
    labelled: Decisions | None


class Topic(NamedTuple):
    kind: AlertKind
    column: str | None = None
    grouping: str | None = None
    group: str | None = None


class Departure(NamedTuple):
    topic: Topic
    value: float
    expected: float | None
    piled_up: bool = False
    """Whether nearly all values fell in one bin, as a default or another unit makes them."""


class _Test(NamedTuple):
    topic: Topic
    check: Check
    sides: Sequence[Tables]
    """Of the batch, and of the card's earlier and later rows."""
    weight: float = 1
    """Less, where another test is its mirror image."""
    share: float | None = None
    """Of the rows that hold a filler."""


@dataclass(frozen=True)
class Yardstick:
    card: Sequence[Evidence]
    """Its earlier rows, and its test rows."""
    inputs: Mapping[str, int]
    """Those that are judged, each with its place among the series."""
    may_drift: Sequence[str]
    groupings: Sequence[Grouping]
    texts: Sequence[str]
    """The inputs that are categories."""
    emptied: Sequence[Topic]
    """The groups' columns that are there, and hold nothing."""

    def departures(self, now: Evidence, share: float, *, one_period: bool) -> list[Departure]:
        """`share` is these rows' part of the false alarms."""
        tests = [*self._without_labels(now), *self._with_labels(now)]
        looks = dict.fromkeys(_SHARES, 0.0)
        for test in tests:
            looks[_FAMILIES[test.topic.kind]] += test.weight * looks_at(test.sides[0][0])
        # Inputs that move with time move together, so one that moves alone has drifted.
        moving = [
            one.sides
            for one in tests
            if one.topic.kind == "drift" and one.topic.column in self.moving and all(one.sides[0])
        ]
        shared = DRIFT.likest_blend(moving) if moving and not one_period else None
        found: list[tuple[_Test, Tables]] = []
        for test in tests:
            family = _FAMILIES[test.topic.kind]
            bar = bar_for(FALSE_ALARMS * share * _SHARES[family], looks[family])
            weight = shared if test.check is DRIFT else None
            expected = test.check.departure(test.sides, bar, weight, one_period=one_period)
            if expected and _is_bad(test, expected, now):
                found.append((test, expected))
        departures = [_departure(*one) for one in _without_echoes(found)]
        departures += [Departure(topic, 1, None) for topic in self.emptied]
        named = {one.topic.grouping for one in departures if one.topic.kind == "fairness"}
        unfair = self._unfair(now, share if one_period else 1)
        return departures + [one for one in unfair if one.topic.grouping not in named]

    def _unfair(self, now: Evidence, share: float) -> Iterator[Departure]:
        """A card with few rows or much noise shows no change, however low a ratio falls."""
        sides = [one.labelled for one in (now, *self.card) if one.labelled]
        for grouping in self.groupings if now.labelled else ():
            own, *card = (
                one.get("groupings", {}).get(grouping.spec) or GroupingFigures() for one in sides
            )
            if newly_unfair(own, card, share):
                topic = Topic("fairness", grouping.columns[0], grouping.spec)
                yield Departure(topic, own["fpr_ratio"] or 0, card[-1].get("fpr_ratio"))

    @cached_property
    def moving(self) -> list[str]:
        """The inputs that moved between the card's own two sides, by enough to matter."""
        tables = {
            name: [[side.census.series[at].part(PRESENT)] for side in self.card]
            for name, at in self.inputs.items()
        }
        return [
            n for n, both in tables.items() if DRIFT.has_moved(*both) and DRIFT.size(*both) >= 1
        ]

    def _without_labels(self, now: Evidence) -> Iterator[_Test]:
        sides = [one.census for one in (now, *self.card)]
        for name, at in self.inputs.items():
            series = [side.series[at] for side in sides]
            gaps, unseen = ([[one.one_against_the_rest(c)] for one in series] for c in (0, -1))
            yield _Test(Topic("gaps", name), FEED, gaps)
            if series[0].counts[-1]:
                yield _Test(Topic("unseen", name), FEED, unseen)
            if name not in self.may_drift:
                yield _Test(Topic("drift", name), DRIFT, [[one.part(PRESENT)] for one in series])
                yield from self._filler(name, series, now.census.spikes)
        yield from self._group_columns(sides)
        yield _Test(Topic("score"), DRIFT, [[side.series[-1].part(PRESENT)] for side in sides])
        yield _Test(Topic("volume"), RATE, [[side.flags] for side in sides])
        for index, grouping in enumerate(self.groupings):
            yield from _by_group("group", grouping, [side.groups[index] for side in sides])

    def _filler(
        self, name: str, series: Sequence[Counted], spikes: np.ndarray | None
    ) -> Iterator[_Test]:
        now, earlier, later = series
        if name in self.texts:
            spikes = None
        elif spikes is None:
            return
        else:
            spikes = spikes[self.inputs[name], : len(now.counts)]
        if found := filled_cell(now, earlier + later, spikes):
            tables = [[one.one_against_the_rest(found[0])] for one in series]
            yield _Test(Topic("filler", name), FEED, tables, share=found[1])

    def _group_columns(self, sides: Sequence[Census]) -> Iterator[_Test]:
        """Rows whose group is empty or respelled are compared with nothing."""
        done = set(self.inputs)
        for index, grouping in enumerate(self.groupings):
            factors = [] if grouping.estimated else grouping.factors
            for at, factor in enumerate(factors):
                if (name := factor.column.name) in done:
                    continue
                now, earlier, later = series = [
                    by_factor(grouping, at, side.groups[index], stored=side is not sides[0])
                    for side in sides
                ]
                if not (now and (was := earlier + later)):
                    continue
                done.add(name)
                cells: dict[AlertKind, int] = {"gaps": -1}
                if factor.rule == "values":
                    cells["unseen"] = -2
                if (lost := vanished(now, was, len(factor.names) - len(cells))) is not None:
                    cells["drift"] = lost
                for kind, cell in cells.items():
                    group = factor.names[cell] if kind == "drift" else None
                    tables = [[one.one_against_the_rest(cell)] for one in series]
                    yield _Test(Topic(kind, name, grouping.spec, group), FEED, tables)

    def _with_labels(self, now: Evidence) -> Iterator[_Test]:
        if not now.labelled:
            return
        sides: list[Mapping[str, Any]] = [one.labelled or {} for one in (now, *self.card)]
        yield _Test(Topic("fpr"), RATE, [[_rate(side, "fpr", "negatives")] for side in sides])
        yield _Test(Topic("tpr"), CAUGHT, [[_rate(side, "tpr", "positives")] for side in sides])
        for grouping in self.groupings:
            found = (s.get("groupings", {}).get(grouping.spec, {}).get("groups", {}) for s in sides)
            rates = [
                [_rate(groups.get(name, {}), "fpr", "negatives") for name in grouping.names]
                for groups in found
            ]
            yield from _by_group("fairness", grouping, rates)


def _rate(figures: Mapping[str, Any], rate: str, rows: str) -> Counted:
    return Counted.of_rate(estimate(figures, rate), figures.get(rows))


def _by_group(kind: AlertKind, grouping: Grouping, sides: Sequence[Tables]) -> Iterator[_Test]:
    """Each group that is large enough, here and on the card, beside the others that are."""
    now, earlier, later = sides
    known = [
        at
        for at in np.flatnonzero(grouping.is_group).tolist()
        if all(one and one.independent >= MIN_GROUP for one in (now[at], earlier[at] + later[at]))
    ]
    paired = [_with_the_rest([side[at] for at in known]) for side in sides]
    for at, *tables in zip(known if known[1:] else [], *paired, strict=False):
        topic = Topic(kind, grouping.columns[0], grouping.spec, grouping.names[at])
        yield _Test(topic, BESIDE_THE_REST, tables, 1 if known[2:] else 0.5)


def _with_the_rest(groups: Tables) -> list[Tables]:
    nobody = Counted(np.zeros(2))
    before, after = (list(accumulate(one, initial=nobody)) for one in (groups, groups[::-1]))
    return [[one, before[at] + after[len(groups) - 1 - at]] for at, one in enumerate(groups)]


def _is_bad(test: _Test, expected: Tables, now: Evidence) -> bool:
    """Fewer unseen values, more caught and a ratio that is still fair need no alert."""
    rose = test.sides[0][0].shares[-1] > expected[0].shares[-1]
    if test.topic.kind == "fairness" and now.labelled and test.topic.grouping:
        ratio = now.labelled["groupings"][test.topic.grouping]["fpr_ratio"]
        gap, was = (abs(log_rate(own) - log_rate(rest)) for own, rest in (test.sides[0], expected))
        return ratio is not None and ratio < FAIR_RATIO and gap > was
    if test.topic.kind == "gaps" and test.topic.grouping:
        return bool(rose)
    return {"unseen": rose, "tpr": not rose}.get(test.topic.kind, True)


def _without_echoes(found: list[tuple[_Test, Tables]]) -> Iterator[tuple[_Test, Tables]]:
    """A broken feed shifts what is left of it, and one group's change is the others' too."""
    broken = {test.topic.column for test, _ in found if test.topic.kind in ("gaps", "unseen")}

    def itself(test: _Test, expected: Tables) -> bool:
        own, rest = (
            abs(log_rate(a) - log_rate(b)) for a, b in zip(test.sides[0], expected, strict=True)
        )
        return own >= rest

    movers = {
        (test.topic.kind, test.topic.grouping)
        for test, expected in found
        if test.check is BESIDE_THE_REST and itself(test, expected)
    }
    for test, expected in found:
        kind, column, grouping, _ = test.topic
        if kind == "drift" and column in broken:
            continue
        if (kind, grouping) not in movers or itself(test, expected):
            yield test, expected


def _departure(test: _Test, expected: Tables) -> Departure:
    now, was = test.sides[0][0], expected[0]
    if test.share:
        return Departure(test.topic, test.share, None)
    if test.check is not DRIFT:
        return Departure(test.topic, float(now.shares[1]), float(was.shares[1]))
    top = now.shares.argmax()
    piled_up = now.shares[top] >= _PILED_UP and was.shares[top] < 0.75
    return Departure(test.topic, psi(now, was), None, bool(piled_up and test.topic.column))
