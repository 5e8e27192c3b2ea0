"""The check before training, which ends in a schema or in one message that lists every problem."""

from dataclasses import dataclass

from fedfair.data import baf
from fedfair.data.names import column_key, names_rows
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange, at_once, collect, together
from fedfair.federation.wire import Value
from fedfair.options.training import DataOptions
from fedfair.schema.columns import Column
from fedfair.schema.description import Describe, Descriptions
from fedfair.schema.groups import Grouping, agree_groupings
from fedfair.schema.holdout import (
    common_rows,
    count_labels,
    count_periods,
    first_test_period,
    split_notes,
)
from fedfair.schema.identifiers import find_identifiers
from fedfair.schema.schema import Schema, Split

MAX_INPUTS = 4000


@dataclass(frozen=True)
class Agreement:
    schema: Schema
    sites: list[str]
    left_out: dict[str, str]
    """The columns that are no input, each with the reason."""
    notes: list[str]
    has_test_rows: bool


class _Roles(Value):
    label: str
    groupings: tuple[Grouping, ...]
    candidates: tuple[Column, ...]
    left_out: dict[str, str]


def agree_schema(given: DataOptions, shares: Split | None = None) -> Exchange[Agreement]:
    """`shares` says how many rows to hold out, where the usual ones do not suit."""
    descriptions = Descriptions((yield from collect(Describe(options=given))))
    options = baf.with_conventions(given, descriptions.names())
    has_test_rows = any(site.has_test_rows for site in descriptions.sites.values())
    if has_test_rows and given.time:
        raise FedfairError("Both --test and --time say which rows to test on. Give only one.")
    roles = _assign_roles(descriptions, options)
    time = None if has_test_rows else options.time

    (inputs, identifiers, copies_apart), groupings, periods, labels = yield from together(
        _agree_inputs(roles.candidates, options),
        agree_groupings(roles.groupings),
        count_periods(time, roles.label, options.positive) if time else at_once(None),
        count_labels(roles.label, options.positive),
    )
    test_from = first_test_period(periods) if periods else None
    if given.time and test_from is None:
        raise FedfairError(
            f"--time {time!r}: all rows fall in one period, so none is left to test on. "
            "Use --drop for that column, and the test rows are drawn at random."
        )
    split = (shares or Split()).but(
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
    notes = split_notes(split, has_test_rows)
    if baf.is_baf(descriptions.names()):
        found = [f"label {roles.label}", *(f"group {spec}" for spec in options.group[:1])]
        found += [f"time column {options.time}"] if options.time else []
        notes.insert(0, f"Recognised BAF data: {', '.join(found)}, and its missing-value codes.")
    if labels[0]:
        notes.append(f"Left out {labels[0]:,} rows whose label is missing.")
    if split.time and (undated := labels[1:].sum() - periods.counts.sum()):
        notes.append(f"{undated:,} rows have no {time}, and are not used for testing.")
    return Agreement(
        schema, list(descriptions.sites), roles.left_out | identifiers, notes, has_test_rows
    )


def _assign_roles(descriptions: Descriptions, options: DataOptions) -> _Roles:
    columns, kinds = descriptions.columns(), descriptions.kinds()
    named = [("time", options.time)] if options.time else []
    named += [("drop", name) for name in options.drop] + [("keep", name) for name in options.keep]
    groupings, faults = descriptions.groupings(options.label, options.group, named)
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
    faults += descriptions.faults({label, *grouped, *timed, *candidates}, any_kind={label, *timed})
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
    candidates: tuple[Column, ...], options: DataOptions
) -> Exchange[tuple[tuple[Column, ...], dict[str, str], tuple[int, ...]]]:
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
    return inputs, identifiers, (yield from common_rows(inputs))
