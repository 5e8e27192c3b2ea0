"""What model risk may fix about trees. A model remembers it, so that adapting keeps it."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field

from fedfair.federation.wire import Value
from fedfair.options.declaration import one_or_many

MAX_DEPTH = 8
SIGNS = {"up": 1, "down": -1}


def _monotone(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        value = [f"{name}:{way}" for name, way in value.items()]
    parts = [spec.rpartition(":") for spec in one_or_many(value)]
    if not all(name.strip() and way.strip().lower() in SIGNS for name, _, way in parts):
        raise ValueError("Write COL:up or COL:down")
    return one_or_many(f"{name}:{way.strip().lower()}" for name, _, way in parts)


Monotone: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(_monotone)]
Depth: TypeAlias = Annotated[int | None, Field(ge=1, le=MAX_DEPTH)]
LearningRate: TypeAlias = Annotated[float | None, Field(ge=0.001, le=1)]
L2: TypeAlias = Annotated[float | None, Field(ge=0, le=1e9)]
Rounds: TypeAlias = Annotated[int | None, Field(ge=1, le=100_000)]


class Controls(Value):
    """None leaves the choice to the trainer."""

    monotone: Monotone = ()
    depth: Depth = None
    learning_rate: LearningRate = None
    l2: L2 = None
    rounds: Rounds = None

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    @property
    def directions(self) -> list[tuple[str, int]]:
        """Each monotone input, with 1 for up and −1 for down."""
        parts = (spec.rpartition(":") for spec in self.monotone)
        return [(name, SIGNS[way]) for name, _, way in parts]
