"""The check before training, which ends in a schema or in one message that lists every problem."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from fedfair.data import baf
from fedfair.data.cells import Cells, Keys, descend, float_keys, key_floats
from fedfair.data.columns import Column
from fedfair.data.description import Describe, Survey
from fedfair.data.groups import Grouping, agree_groupings
from fedfair.data.identifiers import find_identifiers, names_rows, remainders, repeats
from fedfair.data.rows import content, labels_at
from fedfair.data.schema import Schema, Split
from fedfair.data.table import column_key, number_label
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange, Question, Sums, ask, at_once, collect, together
from fedfair.federation.site import Site
from fedfair.federation.wire import Value
from fedfair.options import Options

MAX_INPUTS = 4000
_MIN_DISTINCT_ROWS = 200


@dataclass(frozen=True)
class Agreement:
    schema: Schema
    sites: list[str]
    left_out: dict[str, str]
    """The columns that are no input, each with the reason."""
    notes: list[str]


class CountLabels(Question):
    label: str
    positive: str | None

    def answer(self, site: Site) -> Sums:
        return {"counts": np.bincount(labels_at(site, self.label, self.positive) + 1, minlength=3)}


class CountRowHashes(Question):
    inputs: tuple[Column, ...]

    def answer(self, site: Site) -> Sums:
        return {"counts": remainders(content(site, self.inputs)[1])}


class PeriodKeys(Keys):
    column: str

    def sorted_keys(self, site: Site) -> list[np.ndarray]:
        return [float_keys(site.table.periods(self.column))]


class _Roles(Value):
    label: str
    groupings: tuple[Grouping, ...]
    candidates: tuple[Column, ...]
    left_out: dict[str, str]


def agree_schema(given: Options) -> Exchange[Agreement]:
    survey = Survey((yield from collect(Describe(options=given))))
    options = baf.with_conventions(given, survey.names())
    has_test_rows = any(site.has_test_rows for site in survey.sites.values())
    if has_test_rows and given.time:
        raise FedfairError("Both --test and --time say which rows to test on. Give only one.")
    roles = _assign_roles(survey, options)
    time = None if has_test_rows else options.time

    (inputs, identifiers, copies_apart), groupings, periods, labels = yield from together(
        _agree_inputs(roles.candidates, options),
        agree_groupings(roles.groupings),
        _count_periods(time) if time else at_once(None),
        _count_labels(roles.label, options.positive),
    )
    test_from = _first_test_period(periods) if periods else None
    if given.time and test_from is None:
        raise FedfairError(
            f"--time {time!r}: all rows fall in one period, so none is left to test on. "
            "Use --drop for that column, and the test rows are drawn at random."
        )
    split = Split(
        seed=options.seed,
        time=None if test_from is None else time,
        test_from=test_from,
        copies_apart=copies_apart,
    )
    if has_test_rows or split.time:
        split = split.but(test_share=0)
    schema = Schema(
        label=roles.label,
        positive=options.positive,
        inputs=inputs,
        groupings=groupings,
        split=split,
    )
    notes = _split_notes(split, has_test_rows)
    if baf.is_baf(survey.names()):
        found = [f"label {roles.label}", *(f"group {spec}" for spec in options.group[:1])]
        found += [f"time column {options.time}"] if options.time else []
        notes.insert(0, f"Recognised BAF data: {', '.join(found)}, and its missing-value codes.")
    if labels[0]:
        notes.append(f"Left out {labels[0]:,} rows whose label is missing.")
    if split.time and (undated := labels.sum() - periods.counts.sum()):
        notes.append(f"{undated:,} rows have no {time}, and are not used for testing.")
    return Agreement(schema, list(survey.sites), roles.left_out | identifiers, notes)


def _assign_roles(survey: Survey, options: Options) -> _Roles:
    columns, kinds = survey.columns(), survey.kinds()
    named = [("time", options.time)] if options.time else []
    named += [("drop", name) for name in options.drop] + [("keep", name) for name in options.keep]
    groupings, faults = survey.groupings(options.label, options.group, named)
    assert options.label

    label = column_key(options.label)
    grouped = {column_key(name) for grouping in groupings for name in grouping.columns}
    timed = {column_key(options.time)} if options.time else set()
    dropped, kept = ({column_key(name) for name in names} for names in (options.drop, options.keep))
    if label in grouped | timed:
        faults.append(f"{options.label!r} is the label, so it cannot be the group or time too.")
    left_out, candidates = {}, {}
    for key, column in columns.items():
        reasons = {
            "dropped": key in dropped,
            "empty": set(kinds[key].values()) == {"empty"},
            "the group": key in grouped - kept,
            "the time": key in timed - kept,
            "dates": "date" in kinds[key].values() and key not in kept,
            "an identifier": names_rows(key) and key not in kept,
        }
        if reason := next((reason for reason, holds in reasons.items() if holds), None):
            left_out[column.name] = reason
        elif key != label:
            candidates[key] = column
    faults += survey.faults({label, *grouped, *timed, *candidates}, any_kind={label, *timed})
    if len(candidates) > MAX_INPUTS:
        faults.append(
            f"There are {len(candidates):,} inputs; the limit is {MAX_INPUTS:,}. Leave some out."
        )
    if faults:
        raise FedfairError("\n".join(faults))
    left_out.pop(columns[label].name, None)
    return _Roles(
        label=columns[label].name,
        groupings=tuple(groupings),
        candidates=tuple(candidates.values()),
        left_out=left_out,
    )


def _agree_inputs(
    candidates: tuple[Column, ...], options: Options
) -> Exchange[tuple[tuple[Column, ...], dict[str, str], bool]]:
    kept = {column_key(name) for name in options.keep}
    identifiers = yield from find_identifiers(
        [column for column in candidates if column_key(column.name) not in kept]
    )
    inputs = tuple(column for column in candidates if column.name not in identifiers)
    if not inputs:
        raise FedfairError(
            "No column is left to learn from, once the label, groups, time and identifiers are "
            "set aside. Use --keep to make one an input."
        )
    counts = (yield from ask(CountRowHashes(inputs=inputs)))["counts"]
    return inputs, identifiers, repeats(counts) > max(2, counts.sum() / _MIN_DISTINCT_ROWS)


def _count_labels(label: str, positive: str | None) -> Exchange[np.ndarray]:
    counts = (yield from ask(CountLabels(label=label, positive=positive)))["counts"]
    if not counts[1:].all():
        raise FedfairError(
            f"The label {label!r} has one value only, or none: {counts[2]:,} rows are positive and "
            f"{counts[1]:,} negative. A model needs both. Check --label and --positive."
        )
    return counts


def _count_periods(column: str) -> Exchange[Cells]:
    def holds_the_cut(_: int, cells: Cells) -> np.ndarray:
        ends, cut = np.cumsum(cells.counts), (1 - Split().test_share) * cells.counts.sum()
        return (ends - cells.counts <= cut) & (cut < ends)

    return (yield from descend(PeriodKeys(column=column), 1, (16, 12, 12, 12, 12), holds_the_cut))[
        0
    ]


def _first_test_period(periods: Cells) -> float | None:
    """The cut that holds out the share of rows nearest to the usual one."""
    if len(periods.counts) < 2:
        return None
    held_out = 1 - np.cumsum(periods.counts)[:-1] / periods.counts.sum()
    first = 1 + np.argmin(np.abs(held_out - Split().test_share))
    return float(key_floats(periods.starts, np.float64)[first])


def _split_notes(split: Split, has_test_rows: bool) -> list[str]:
    if split.test_from is None:
        notes = (
            [] if has_test_rows else [f"Testing on a random {split.test_share:.0%} of the rows."]
        )
    else:
        is_date = 1e8 < split.test_from < 1e10
        when = datetime.fromtimestamp(split.test_from if is_date else 0, UTC)
        first = f"{when:%Y-%m-%d %H:%M}" if is_date else number_label(split.test_from)
        notes = [f"Testing on the latest rows: {split.time} from {first}."]
    if split.copies_apart:
        notes.append("Many rows are equal, so copies of one row may fall in training and in test.")
    return notes
