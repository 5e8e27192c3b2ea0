"""What an audit, a selection and an explanation share: which rows, which label, which groups."""

from collections.abc import Collection, Mapping, Sequence

from fedfair.data import baf
from fedfair.data.names import column_key
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange, collect
from fedfair.federation.wire import Value
from fedfair.models.model import Model
from fedfair.options.analysis import Request
from fedfair.options.training import DataOptions
from fedfair.schema.description import Describe, Descriptions
from fedfair.schema.groups import Grouping, agree_groupings
from fedfair.schema.schema import Schema


class Roles(Value):
    label: str
    positive: str | None
    groupings: tuple[Grouping, ...]


def describe_sites(
    request: Request, models: Collection[Model]
) -> Exchange[tuple[Descriptions, DataOptions]]:
    """Each site's columns, and the label and groups to use."""
    options = DataOptions(label=request.label, positive=request.positive, group=request.group)
    if schema := next((model.schema for model in models), None):
        if not options.label or column_key(options.label) == column_key(schema.label):
            options = options.but(label=schema.label, positive=options.positive or schema.positive)
        options = options.but(group=options.group or [one.spec for one in schema.groupings])
    descriptions = Descriptions((yield from collect(Describe(options=options))))
    options = baf.with_conventions(options, descriptions.names())
    return descriptions, options


def agree_roles(
    descriptions: Descriptions,
    options: DataOptions,
    named: Sequence[tuple[str, str]],
    models: Collection[Model],
    floor: int,
) -> Exchange[Roles]:
    """Check every column in one message. `named` holds more of them, each with its option."""
    columns = descriptions.columns()
    groupings, faults = descriptions.groupings(options.label, options.group, named)
    assert options.label
    inputs = sorted({column.name for model in models for column in model.schema.inputs})
    if absent := [name for name in inputs if column_key(name) not in columns]:
        faults.append(
            f"The model needs columns that the data lacks: {', '.join(map(repr, absent))}. "
            "Add them; a cell may be empty where its value is unknown."
        )
    names = [*(name for _, name in named), *inputs, *(n for g in groupings for n in g.columns)]
    needed = set(map(column_key, names))
    if faults := faults + descriptions.faults(needed, any_kind=needed):
        raise FedfairError("\n".join(faults))
    agreed = yield from agree_groupings(groupings, floor)
    label = columns[column_key(options.label)].name
    return Roles(label=label, positive=options.positive, groupings=agreed)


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
    return first


def reading_options(request: Request, models: Mapping[str, Model]) -> DataOptions:
    """What a site needs to know to open its file."""
    return DataOptions(label=request.label or next((m.schema.label for m in models.values()), None))
