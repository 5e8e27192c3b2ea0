"""What an audit, a selection and an explanation share: which rows, which label, which groups."""

from collections.abc import Collection, Sequence

from fedfair import progress
from fedfair.data import baf
from fedfair.data.names import column_key, missing_column
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange, collect
from fedfair.federation.wire import Value
from fedfair.models.model import Model
from fedfair.options.analysis import Request
from fedfair.options.training import DataOptions, RoleOptions
from fedfair.schema.agreement import size_faults
from fedfair.schema.columns import Column
from fedfair.schema.description import Describe, Descriptions, customer_named
from fedfair.schema.groups import Grouping, agree_groupings
from fedfair.schema.labels import Label, label_of
from fedfair.schema.schema import Schema


class Roles(Value):
    label: Label
    groupings: tuple[Grouping, ...]
    by_customer: bool = False


def describe_sites(
    request: Request, models: Collection[Model]
) -> Exchange[tuple[Descriptions, DataOptions]]:
    """Each site's columns, and the label and groups to use."""
    options = reading_options(request, models)
    descriptions = Descriptions((yield from collect(Describe(options=options))))
    return descriptions, baf.with_conventions(options, descriptions.names)


def agree_roles(
    descriptions: Descriptions,
    options: DataOptions,
    request: Request,
    named: Sequence[tuple[str, str]],
    models: Collection[Model],
    floor: int,
) -> Exchange[Roles]:
    """Check every column in one message. `named` holds more of them, each with its option."""
    given = [("category", name) for name in request.category] + customer_named(request)
    groupings, faults = descriptions.groupings(options, options.specs, [*named, *given])
    inputs = {one.column.name: one.column for model in models for one in model.encoding.inputs}
    if request.rows != "all":  # The split may rest on columns that turned out to be no input.
        inputs |= {column.name: column for model in models for column in model.schema.inputs}
    required = {column_key(name): name for name, column in inputs.items() if not column.optional}
    if absent := [name for key, name in sorted(required.items()) if key not in descriptions.names]:
        faults.append(
            f"The model needs columns that the data lacks: {', '.join(map(repr, absent))}. "
            "Add them; a cell may be empty where its value is unknown."
        )
    faults += [
        f"{site}: {fault}. Convert it."
        for site, description in descriptions.sites.items()
        for name, column in inputs.items()
        if (fault := column.other_unit(description.units.get(column_key(name))))
    ]
    needed = {column_key(name) for _, name in [("label", options.label or ""), *named]}
    compared = {column_key(name) for grouping in groupings for name in grouping.columns}
    if faults := faults + descriptions.faults(
        needed | required.keys(),
        (needed | compared) - {column_key(n) for n in (options.label or "", *options.category)},
    ):
        raise FedfairError("\n".join(faults))
    label = label_of(options, descriptions.names[column_key(options.label)])
    by_customer = any(site.has_customers for site in descriptions.sites.values())
    own: dict[str, Grouping] = {}
    if request.rows != "all":
        schema = shared_split(models, request.rows)
        if schema.split.by_customer and not (by_customer or schema.split.copies_are_one):
            raise FedfairError(
                "The model's rows were split by customer, and these name none. Give --customer, "
                "or --rows all."
            )
        own, by_customer = {g.spec: g for g in schema.groupings}, schema.split.by_customer
    agreed, _ = yield from agree_groupings(
        [g for g in groupings if g.spec not in own], floor, descriptions.declared
    )
    own |= {grouping.spec: grouping for grouping in agreed}
    return Roles(
        label=label, groupings=tuple(own[g.spec] for g in groupings), by_customer=by_customer
    )


def weight_named(
    given: str | None, models: Collection[Model], descriptions: Descriptions
) -> Column | None:
    """The column that was named, or else the first model's, where the rows have it."""
    own = next((model.schema.weight for model in models), None)
    if given is None and own and column_key(name := own.columns[0].name) not in descriptions.names:
        progress.note(f"The model was trained with --weight {name}. Here each row counts once.")
        return None
    return size_column("weight", given or (own.columns[0].name if own else None), descriptions)


def size_column(role: str, name: str | None, descriptions: Descriptions) -> Column | None:
    """The column of --weight or --amount."""
    if name is None or column_key(name) == "none":
        return None
    if column_key(name) not in (columns := descriptions.columns()):
        fault = missing_column(name, descriptions.names.values(), "the data")
        raise FedfairError(f"--{role}: {fault}")
    if faults := size_faults({role: name}, columns, ()):
        raise FedfairError(faults[0])
    return columns[column_key(name)]


def shared_split(models: Collection[Model], rows: str) -> Schema:
    """The schema whose split says which rows are the validation or test rows of all `models`."""
    if not models:
        raise FedfairError(f"--rows {rows} is a part of a model's own split. Give a --model too.")
    first, *others = (model.schema for model in models)
    if any((other.split, other.inputs) != (first.split, first.inputs) for other in others):
        raise FedfairError(
            f"These models split the rows differently, so one's {rows} rows are another's training "
            "rows. Use models of one run and seed, or give fresh rows with --rows all."
        )
    return first.but(weight=None, amount=None)  # They do not move a row, and may be absent.


def reading_options(request: Request, models: Collection[Model]) -> DataOptions:
    """How a site reads its file: as the request says, or else as the model was trained."""
    options = DataOptions(**{name: getattr(request, name) for name in RoleOptions.model_fields})
    if not (schema := next((model.schema for model in models), None)):
        return options
    if not options.label or column_key(options.label) == column_key(schema.label):
        options = options.but(
            label=schema.label,
            positive=options.positive or schema.positive,
            negative=options.negative or schema.negative,
        )
    inputs = [one.column for model in models for one in model.encoding.inputs]
    columns = [*inputs, *(f.column for grouping in schema.groupings for f in grouping.factors)]
    return options.but(
        group=options.group or schema.steered,
        watch=options.watch if options.specs else schema.specs[len(schema.steered) :],
        customer=options.customer or schema.split.customer,
        keep=[column.name for column in inputs],
        category=[*options.category, *(column.name for column in columns if column.kind == "text")],
    )
