"""What the sites agreed: which column is what, and which rows train, validate and test."""

from pydantic import Field

from fedfair.federation.wire import Value
from fedfair.schema.columns import Column
from fedfair.schema.groups import Grouping


class Split(Value):
    """Membership comes from a seeded hash of a row's inputs, so equal rows land together."""

    seed: int = Field(default=0, ge=0)
    test_share: float = 0.2
    """Of all rows. It is 0 where the test rows come from a file or from the latest periods."""
    validation_share: float = 0.2
    """Of the other rows. With 0, the training rows serve for validation too."""
    time: str | None = None
    test_from: float | None = None
    """The first period of `time` that is held out for testing."""
    copies_apart: tuple[int, ...] = ()
    """Rows so common that their copies are split separately, by the remainder of their hash."""


class Schema(Value):
    label: str
    positive: str | None = None
    inputs: tuple[Column, ...]
    groupings: tuple[Grouping, ...] = ()
    split: Split = Split()

    @property
    def specs(self) -> list[str]:
        return [grouping.spec for grouping in self.groupings]

    @property
    def sizes(self) -> list[int]:
        """How many groups each grouping has."""
        return [len(grouping.names) for grouping in self.groupings]
