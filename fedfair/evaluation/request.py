"""What an audit, a selection and an explanation share: which rows, which label, which groups."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any, Literal, Self

from pydantic import field_validator

from fedfair.data import baf
from fedfair.data.names import column_key
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange, collect
from fedfair.federation.wire import Value
from fedfair.models.model import Model
from fedfair.options import Options
from fedfair.schema.description import Describe, Descriptions
from fedfair.schema.groups import Grouping, agree_groupings
from fedfair.schema.schema import Schema


class Request(Value):
    """The label and the groups default to those that the model was trained with."""

    label: str | None = None
    positive: str | None = None
    group: tuple[str, ...] = ()
    intersections: bool = False
    """Add every pair of the groupings, as `a*b`."""
    rows: Literal["all", "validation", "test"] = "all"
    """A part of the model's own split, where these are the rows that it was trained from."""

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From a user's keywords, with the messages of `Options.of`."""
        return Options.of.__func__(cls, **given)  # type: ignore[attr-defined]

    @field_validator("label", "positive", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return value if value is None else str(value)

    @field_validator(
        "group", "score", "flag", "effect", "ignore", mode="before", check_fields=False
    )
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return Options(group=value).group


class Roles(Value):
    label: str
    positive: str | None
    groupings: tuple[Grouping, ...]


def describe_sites(
    request: Request, models: Collection[Model]
) -> Exchange[tuple[Descriptions, Options]]:
    """Each site's columns, and the label and groups to use."""
    options = Options(label=request.label, positive=request.positive, group=request.group)
    if schema := next((model.schema for model in models), None):
        if not options.label or column_key(options.label) == column_key(schema.label):
            options = options.but(label=schema.label, positive=options.positive or schema.positive)
        options = options.but(group=options.group or [one.spec for one in schema.groupings])
    descriptions = Descriptions((yield from collect(Describe(options=options))))
    options = baf.with_conventions(options, descriptions.names())
    if request.intersections:
        pairs = combinations([spec for spec in options.group if "*" not in spec], 2)
        options = options.but(group=[*options.group, *(f"{a}*{b}" for a, b in pairs)])
    return descriptions, options


def agree_roles(
    descriptions: Descriptions,
    options: Options,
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
