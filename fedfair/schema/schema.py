"""What the sites agreed: which column is what, and which rows train, validate and test."""

from functools import cached_property
from typing import ClassVar

from pydantic import Field

from fedfair.federation.wire import Value
from fedfair.options.declaration import Names
from fedfair.schema.columns import Column
from fedfair.schema.groups import Grouping
from fedfair.schema.labels import Label
from fedfair.schema.timeline import Timeline
from fedfair.schema.weights import Weights


class Split(Value):
    """Membership comes from a seeded hash of a row's customer, or else of its inputs."""

    seed: int = Field(default=0, ge=0)
    test_share: float = 0.2
    """Of the rows of each site that has no test file. It is 0 where the latest periods serve."""
    validation_share: float = 0.2
    """Of the other rows. With 0, the training rows serve for validation too."""
    time: str | None = None
    test_from: float | None = None
    """The first period of `time` that is held out for testing."""
    timeline: Timeline | None = None
    copies_apart: tuple[int, ...] = ()
    """Rows so common that their copies are split separately, by the remainder of their hash."""
    by_customer: bool = False
    """Whether a customer's rows stay together, and count once in floors and intervals."""
    copies_are_one: bool = False
    """Whether equal rows count as one customer, where none is named."""
    customer: str | None = None
    """The column, where all sites name the same."""


class Schema(Value):
    recurs: ClassVar[bool] = True

    label: str
    positive: Names = ()
    negative: Names = ()
    inputs: tuple[Column, ...]
    groupings: tuple[Grouping, ...] = ()
    watched: int = 0
    """So many of the groupings, the last ones, are only reported."""
    split: Split = Split()
    weight: Weights | None = None
    amount: Weights | None = None
    dropped: tuple[str, ...] = ()
    """The columns that were kept from being inputs, and so are none at a site either."""
    extra: tuple[Column, ...] = ()
    """A site's own further inputs. The split does not depend on them."""

    @property
    def columns(self) -> tuple[Column, ...]:
        return (*self.inputs, *self.extra)

    @property
    def steered(self) -> list[str]:
        return self.specs[: len(self.groupings) - self.watched]

    @cached_property
    def outcome(self) -> Label:
        return Label(column=self.label, positive=self.positive, negative=self.negative)

    @property
    def specs(self) -> list[str]:
        return [grouping.spec for grouping in self.groupings]

    @property
    def sizes(self) -> list[int]:
        """How many groups each grouping has."""
        return [len(grouping.names) for grouping in self.groupings]
