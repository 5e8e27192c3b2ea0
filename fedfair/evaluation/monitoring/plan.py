"""Before anything is counted: the model's card, and what the sites' columns allow."""

from dataclasses import dataclass

from fedfair.data.names import column_key, missing_column
from fedfair.errors import FedfairError
from fedfair.evaluation.monitoring.alerts import Evidence, Topic, Yardstick
from fedfair.evaluation.monitoring.gauge import Gauge
from fedfair.evaluation.monitoring.reference import census_in
from fedfair.evaluation.request import describe_sites, input_faults
from fedfair.federation.questions import Exchange
from fedfair.models.model import Model
from fedfair.options.analysis import Request
from fedfair.options.monitoring import MonitorOptions
from fedfair.report.document import listed
from fedfair.report.results.card import CardResults, Weighing, damaged_card, read_card
from fedfair.schema.columns import Column
from fedfair.schema.description import Descriptions, customer_named
from fedfair.schema.labels import Label, label_of
from fedfair.schema.weights import Weights


@dataclass(frozen=True)
class MonitorPlan:
    card: CardResults
    descriptions: Descriptions
    gauge: Gauge
    weighing: Weighing
    yardstick: Yardstick
    time: Column | None
    label: Label | None
    weight: Weights | None
    """The model's, where the rows have its column."""
    notes: list[str]

    @property
    def has_customers(self) -> bool:
        return any(site.has_customers for site in self.descriptions.sites.values())


def request_of(options: MonitorOptions) -> Request:
    return Request(**options.model_dump(exclude={"time", "since"}))


def require_card(model: Model) -> CardResults:
    if card := read_card(model.card):
        return card
    raise FedfairError(
        "This model has no card with the counts to compare new rows with: fedfair 0.1.0 stored it, "
        "its card.json is gone, or its model.json was changed. Give it one with `fedfair adapt "
        "MODEL DATA --threshold-only --out DIR`, where DATA holds labelled rows from when it "
        "worked well, and monitor DIR/model. That keeps its scores, and sets its threshold again."
    )


def plan_monitoring(options: MonitorOptions, model: Model, *, noisy: bool) -> Exchange[MonitorPlan]:
    card, request = require_card(model), request_of(options)
    descriptions, reading = yield from describe_sites(request, [model])
    names, notes = descriptions.names, []
    timeless = column_key(options.time or "") == "none"
    time = column_key("" if timeless else options.time or model.schema.split.time or "")
    label = column_key(reading.label or "")
    _require_columns(options, model, descriptions, None if timeless else options.time)
    if options.since and time not in names:
        raise FedfairError("--since applies only with a time column. Name one with --time.")
    if label not in names and (options.positive or options.negative):
        raise FedfairError(
            "--positive and --negative apply only with a label. Name it with --label."
        )

    def usable(name: str) -> bool:
        key = column_key(name)
        lone = descriptions.deployed and key in names and descriptions.at_one_site(key)
        return bool(descriptions.kinds.get(key)) and not lone

    groupings = [one for one in model.schema.groupings if all(map(usable, one.columns))]
    if lacking := [one.spec for one in model.schema.groupings if one not in groupings]:
        notes.append(f"No figures by {listed(lacking)}: too few files, or none, fill its column.")
    columns = [one.column for one in model.encoding.inputs]
    absent = [one.name for one in columns if column_key(one.name) not in names]
    if absent:
        notes.append(f"Not judged, as the model does without them: {listed(absent)}.")
    weight = model.schema.weight
    if weight and not all(descriptions.kinds.get(column_key(one.name)) for one in weight.columns):
        weight = None  # Rows in service are not sampled.
    weighing: Weighing = "customers" if noisy else "rows"
    try:
        reference = card.reference
        edges = [*(reference["edges"][one.name] for one in columns), reference["score_edges"]]
        gauge = Gauge.of(model, edges, groupings)
        weighing = weighing if weighing in reference["counts"] else next(iter(reference["counts"]))
        earlier, later = (census_in(side, gauge) for side in reference["counts"][weighing])
    except (ValueError, LookupError, StopIteration) as error:
        raise damaged_card(error) from error
    if weighing == "customers" and not noisy:
        notes.append(
            "As on this private model's card, each customer counts as one row, except in the "
            "rates with labels."
        )
    for grouping, *sides in zip(groupings, earlier.groups, later.groups, strict=True):
        if not any(map(any, sides)):
            notes.append(f"The card has no flags by {grouping.spec} to compare these rows with.")
    # Where one site alone fills an input, its bins would be that site's own.
    unbinned = [one.name for one in columns if not usable(one.name)]
    edges[:-1] = [[] if c.name in unbinned else e for c, e in zip(columns, edges, strict=False)]
    yardstick = Yardstick(
        [Evidence(earlier, card.validation), Evidence(later, card.test)],
        {one.name: at for at, one in enumerate(columns) if one.name not in absent},
        [*unbinned, *(one.name for one in columns if one.dates or column_key(one.name) == time)],
        groupings,
        [one.column.name for one in model.encoding.inputs if one.categories],
        [
            Topic("gaps", name, spec)
            for name, spec in {n: g.spec for g in model.schema.groupings for n in g.columns}.items()
            if column_key(name) in names and not descriptions.kinds.get(column_key(name))
        ],
    )
    return MonitorPlan(
        card,
        descriptions,
        Gauge.of(model, edges, groupings),
        weighing,
        yardstick,
        descriptions.columns().get(time),
        label_of(reading, names[label]) if label in names else None,
        weight,
        notes,
    )


def _require_columns(
    options: MonitorOptions, model: Model, descriptions: Descriptions, time: str | None
) -> None:
    named = [("label", options.label), ("time", time), *customer_named(request_of(options))]
    faults = [
        f"--{option}: {missing_column(name, descriptions.names.values(), 'the data')}"
        for option, name in named
        if name and column_key(name) not in descriptions.names
    ]
    columns = {one.name: one for one in model.columns(with_group=True)}
    needed = {column_key(name) for name, one in columns.items() if not one.optional}
    needed |= {column_key(name or "") for name in (options.label or model.schema.label, time)}
    if faults := faults + input_faults(descriptions, columns) + descriptions.faults(needed, set()):
        raise FedfairError("\n".join(faults))
