"""What to train, and on which columns: the options that simulation and deployment share."""

from collections.abc import Collection, Iterable
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, field_validator

from fedfair.catalog import FAMILIES, METHODS, RESAMPLERS
from fedfair.errors import FedfairError
from fedfair.federation.wire import Value

FAIR_RATIO = 0.8


class Options(Value):
    """Each field is also a command-line option, described in `commands/arguments.py`."""

    label: str | None = None
    positive: str | None = None
    group: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    time: str | None = None

    model: tuple[str, ...] = ("xgboost",)
    fairness: tuple[str, ...] = ("none", "reweight")
    resample: tuple[str, ...] = ("none",)
    balance: Literal["label", "group"] = "label"
    resample_ratio: float | None = Field(default=None, gt=0, le=1)
    eraser: Literal["leace", "inlp"] = "leace"
    layer: Literal["inputs", "hidden"] | None = None
    constraint: Literal["fpr", "parity"] = "fpr"
    fpr: float = Field(default=0.05, gt=0, lt=1)
    target_ratio: float = Field(default=0.9, gt=0, le=1)
    seed: int = Field(default=0, ge=0, lt=2**33)
    seeds: int = Field(default=1, ge=1, le=1000)

    aggregation: Literal["fedadam", "fedavg", "fedprox"] = "fedadam"
    scaling: Literal["quantile", "standard", "log", "none"] = "quantile"
    rounds: int | None = Field(default=None, ge=1, le=100_000)
    local_steps: int | None = Field(default=None, ge=1, le=1000)
    device: str = Field(default="cpu", max_length=32)
    adversary_weight: float | None = Field(default=None, ge=0, le=1e6)
    module: str | None = None
    adversary: str | None = None
    """These two name the user's own networks, which only Python can pass: see `nets.own`."""

    @property
    def fair_ratio(self) -> float:
        """The ratio from which a model counts as fair."""
        return min(FAIR_RATIO, self.target_ratio)

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Options from a user's keywords, where None stands for the default."""
        if isinstance(seed := given.get("seed"), int) and seed >= 2**32:  # Later seeds need room.
            raise FedfairError(f"--seed: it must be below {2**32} (got {seed}).")
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            faults = [
                f"--{str(fault['loc'][0]).replace('_', '-')}: "
                + fault["msg"].removeprefix("Value error, ").replace("Extra inputs", "Such options")
                + f" (got {fault['input']!r})."
                for fault in error.errors()
            ]
            raise FedfairError("\n".join(faults)) from None

    @field_validator("label", "positive", "time", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int | float | np.generic) else value

    @field_validator("group", "drop", "keep", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        names = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        return tuple(dict.fromkeys(map(str, names)))

    @field_validator("model", "fairness", "resample", mode="before")
    @classmethod
    def _known(cls, value: Any, info: Any) -> Any:
        known = {"model": [*FAMILIES], "fairness": [*METHODS], "resample": ["none", *RESAMPLERS]}
        return chosen(value, known[info.field_name])


def chosen(value: str | Collection[str], known: Collection[str]) -> tuple[str, ...]:
    """The names in a comma list or a sequence, each checked against `known`."""
    names = value.split(",") if isinstance(value, str) else value
    names = tuple(dict.fromkeys(str(name).strip().lower() for name in names))
    if not names or not set(names) <= set(known):
        raise FedfairError(f"Choose among {', '.join(known)}")
    return names
