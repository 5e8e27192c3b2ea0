"""The check before training, which ends in a schema or in one message that lists every problem."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from fedfair.data import baf
from fedfair.data.customers import THE_CUSTOMER
from fedfair.data.names import column_key, names_rows
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange, at_once, collect, together
from fedfair.federation.wire import Value
from fedfair.options.training import DataOptions
from fedfair.schema.categories import Categories
from fedfair.schema.columns import Column
from fedfair.schema.description import Describe, Descriptions, customer_named
from fedfair.schema.groups import Grouping, agree_groupings
from fedfair.schema.holdout import (
    common_rows,
    count_labels,
    count_periods,
    first_test_period,
    split_notes,
    timeline_of,
)
from fedfair.schema.identifiers import find_identifiers
from fedfair.schema.labels import Label, label_of
from fedfair.schema.schema import Schema, Split
from fedfair.schema.timeline import Timeline
from fedfair.schema.weights import weights_from

MAX_INPUTS = 4000
_AT_ONE_SITE = "at one site only"
_COPIED = 1.6


@dataclass(frozen=True)
class Agreement:
    schema: Schema
    descriptions: Descriptions
    left_out: dict[str, str]
    """The columns that are no input, each with the reason."""
    notes: list[str]
    group_values: Mapping[str, Categories]

    @property
    def test_files(self) -> int:
        return sum(site.has_test_rows for site in self.descriptions.sites.values())


class Assignment(Value):
    label: Label
    groupings: tuple[Grouping, ...]
    candidates: tuple[Column, ...]
    left_out: dict[str, str]
    weight: Column | None
    amount: Column | None


class Opening(NamedTuple):
    """What the sites' descriptions settle."""

    descriptions: Descriptions
    options: DataOptions
    roles: Assignment
    time: str | None
    """Whose latest periods are to be the test rows."""
    time_was_given: bool


class Findings(NamedTuple):
    """What their rows add to that."""

    groupings: tuple[Grouping, ...]
    test_from: float | None
    identifiers: Mapping[str, str] = {}
    common: tuple[int, ...] = ()
    copies: float = 1
    values: Mapping[str, Categories] = {}
    unlabelled: int = 0
    undated: int = 0
    timeline: Timeline | None = None


def open_agreement(given: DataOptions) -> Exchange[Opening]:
    descriptions = Descriptions((yield from collect(Describe(options=given))))
    options = baf.with_conventions(given, descriptions.names)
    test_files = any(site.has_test_rows for site in descriptions.sites.values())
    if test_files and given.time:
        raise FedfairError("Both --test and --time say which rows to test on. Give only one.")
    time = None if test_files else options.time
    return Opening(
        descriptions, options, assign_roles(descriptions, options), time, bool(given.time)
    )


def agree_schema(given: DataOptions, shares: Split | None = None) -> Exchange[Agreement]:
    """`shares` says how many rows to hold out, where the usual ones do not suit."""
    _, options, roles, time, _ = opening = yield from open_agreement(given)
    (identifiers, common, copies), (groupings, values), periods, labels = yield from together(
        _agree_inputs(roles.candidates, options),
        agree_groupings(roles.groupings),
        count_periods(time, roles.label) if time else at_once(None),
        count_labels(roles.label),
    )
    test_from = first_test_period(periods) if periods else None
    undated = 0 if test_from is None else labels[1:].sum() - periods.counts.sum()
    found = Findings(
        groupings,
        test_from,
        identifiers,
        common,
        copies,
        values,
        labels[0],
        undated,
        periods and timeline_of(periods, test_from),
    )
    return concluded(opening, found, shares)


def concluded(opening: Opening, found: Findings, shares: Split | None = None) -> Agreement:
    descriptions, options, roles, time, time_was_given = opening
    groupings, test_from, identifiers, common, copies, values, unlabelled, undated, timeline = found
    sites, inputs = descriptions.sites.values(), _inputs(roles.candidates, identifiers)
    test_files = sum(site.has_test_rows for site in sites)
    if time_was_given and test_from is None:
        raise FedfairError(
            f"--time {time!r}: all rows fall in one period, so none is left to test on. "
            "Use --drop for that column, and the test rows are drawn at random."
        )
    with_customers = sum(site.has_customers for site in sites)
    copied = copies >= _COPIED and not with_customers
    named = [key for key, why in descriptions.set_aside.items() if why == THE_CUSTOMER]
    unsure = {
        site
        for key in named
        for site in descriptions.kinds[key]
        if not descriptions.sites[site].has_customers
    }
    split = (shares or Split()).but(
        seed=options.seed,
        time=None if test_from is None else time,
        test_from=test_from,
        timeline=timeline,
        copies_apart=common,
        by_customer=bool(with_customers or copied),
        copies_are_one=copied,
        customer=descriptions.names[named[0]] if len(named) == 1 and not unsure else None,
    )
    if test_files == len(sites) or split.time:
        split = split.but(test_share=0)
    notes = split_notes(split, test_files)
    if with_customers:
        by = f" by {', '.join(descriptions.names[key] for key in named)}" if named else ""
        where = f", at {with_customers} of {len(sites)} sites" * (with_customers < len(sites))
        remedy = "give --customer COL or --customer none"
        if any(site.values is not None for site in sites):  # Only a private site has them.
            remedy = "each site names `customer` in its site.toml"
        notes.insert(
            0,
            f"Customers are known{by}{where}. Each counts once in floors and intervals, and is "
            f"never an input. If that is wrong, {remedy}.",
        )
        if unsure:
            notes.insert(
                1,
                f"{', '.join(sorted(unsure))} did not find them by that column. If their rows "
                "repeat, give --customer.",
            )
    elif copied:
        notes.append(
            f"A typical row occurs {copies:.0f} times, so its copies count as one in floors and "
            "intervals. If the file repeats by mistake, remove them."
        )
    if baf.is_baf(descriptions.names):
        known = [f"label {roles.label.column}", *(f"group {spec}" for spec in options.group[:1])]
        known += [f"time column {options.time}"] if options.time else []
        notes.insert(
            0, f"Recognised BAF's columns: {', '.join(known)}, and its missing-value codes."
        )
    if unlabelled:
        other = " or is neither --positive nor --negative" * bool(options.negative)
        notes.append(f"Left out {unlabelled:,} rows whose label is missing{other}.")
    if undated:
        notes.append(f"{undated:,} rows have no {time}, and are not used for testing.")
    notes += _lacking(
        descriptions, [*(c.name for c in inputs), *(n for g in groupings for n in g.columns)]
    )
    left_out = {**roles.left_out, **identifiers}
    schema = Schema(
        label=roles.label.column,
        positive=options.positive,
        negative=options.negative,
        inputs=inputs,
        groupings=groupings,
        watched=len(groupings) - len(options.group),
        dropped=tuple(name for name, why in left_out.items() if why not in ("empty", _AT_ONE_SITE)),
        split=split,
        **weights_from(roles.weight, roles.amount),
    )
    return Agreement(schema, descriptions, left_out, notes, values)


def _lacking(descriptions: Descriptions, used: list[str]) -> list[str]:
    lacks = {
        site: [
            name for name in dict.fromkeys(used) if site not in descriptions.kinds[column_key(name)]
        ]
        for site in descriptions.sites
    }
    return [
        f"{site} has no {', '.join(names)}, so its rows count as missing there."
        for site, names in lacks.items()
        if names
    ]


def assign_roles(descriptions: Descriptions, options: DataOptions) -> Assignment:
    columns, kinds = descriptions.columns(options.category), descriptions.kinds
    named = customer_named(options) + ([("time", options.time)] if options.time else [])
    named += [(how, name) for how in ("drop", "keep", "category") for name in getattr(options, how)]
    sizes = {role: name for role in ("weight", "amount") if (name := getattr(options, role))}
    groupings, faults = descriptions.groupings(options, options.specs, [*named, *sizes.items()])
    assert options.label

    label = column_key(options.label)
    grouped = {column_key(name) for grouping in groupings for name in grouping.columns}
    timed = {column_key(options.time)} if options.time else set()
    dropped, kept = ({column_key(name) for name in names} for names in (options.drop, options.keep))
    if label in grouped | timed:
        faults.append(f"{options.label!r} is the label, so it cannot be the group or time too.")
    weight, amount = (column_key(sizes.get(role, "")) for role in ("weight", "amount"))
    faults += size_faults(sizes, columns, {label, *timed})
    if options.weight and weight in kept | grouped | {amount}:
        faults.append(f"{options.weight!r} is the weight, so it can be no input, group or amount.")
    sized = set(map(column_key, sizes.values()))
    left_out, candidates = {}, {}
    for key, column in columns.items():
        reasons = {
            "the weight": bool(options.weight) and key == weight,
            "dropped": key in dropped,
            "empty": not kinds[key],
            "the group": key in grouped - kept,
            "the time": key in timed - kept,
            "dates": "date" in kinds[key].values() and key not in kept,
            "an identifier": names_rows(key) and key not in kept,
            _AT_ONE_SITE: descriptions.at_one_site(key),
        }
        by_a_site = None if key in kept else descriptions.set_aside.get(key)
        if reason := by_a_site or next(filter(reasons.get, reasons), None):
            left_out[column.name] = reason
        elif key != label:
            candidates[key] = column
    faults += descriptions.faults(
        {label, *timed, *sized},
        {*grouped, *candidates, *sized} - {*map(column_key, options.category)},
        options.time,
    )
    if len(candidates) > MAX_INPUTS:
        faults.append(
            f"There are {len(candidates):,} inputs; the limit is {MAX_INPUTS:,}. Leave some out."
        )
    if faults:
        raise FedfairError("\n".join(faults))
    left_out.pop(columns[label].name, None)
    return Assignment(
        label=label_of(options, columns[label].name),
        groupings=tuple(groupings),
        candidates=tuple(candidates.values()),
        left_out=left_out,
        weight=columns[weight] if options.weight else None,
        amount=columns[amount] if options.amount else None,
    )


def size_faults(
    named: Mapping[str, str], columns: Mapping[str, Column], taken: Container[str]
) -> list[str]:
    """`named` holds the columns of --weight and --amount, and `taken` the keys with other roles."""
    faults = []
    for role, name in named.items():
        if (key := column_key(name)) in taken:
            faults.append(f"--{role}: {name!r} is the label or the time. Name another column.")
        elif key in columns and (columns[key].kind != "number" or columns[key].dates):
            faults.append(f"--{role}: {name!r} does not hold plain numbers. Correct it.")
    return faults


def _agree_inputs(
    candidates: tuple[Column, ...], options: DataOptions
) -> Exchange[tuple[dict[str, str], tuple[int, ...], float]]:
    kept = {column_key(name) for name in (*options.keep, *options.category)}
    identifiers, has_fractions = yield from find_identifiers(list(candidates))
    identifiers = {name: why for name, why in identifiers.items() if column_key(name) not in kept}
    common, copies = yield from common_rows(_inputs(candidates, identifiers))
    # Without a measurement among the inputs, different people have equal rows.
    return identifiers, common, copies if has_fractions else 1


def _inputs(candidates: tuple[Column, ...], identifiers: Container[str]) -> tuple[Column, ...]:
    if inputs := tuple(column for column in candidates if column.name not in identifiers):
        return inputs
    raise FedfairError(
        "No column is left to learn from, once the label, groups, time and identifiers are "
        "set aside. Use --keep to make one an input."
    )
