"""results.json: the typed document that every command writes and every report reads."""

import platform
from contextlib import suppress
from datetime import date
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NotRequired

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from fedfair import __version__

FORMAT = 2
RESULTS = "results.json"


@cache
def versions() -> dict[str, str]:
    """Of Python and the libraries that a result rests on."""
    found = {"python": platform.python_version()}
    for name in ("flwr", "numpy", "pandas", "numba", "xgboost", "xgboost-cpu", "torch"):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Subject(TypedDict):
    """Whose rows, and which of their columns."""

    sites: list[str]
    label: str
    groups: list[str]
    by_customer: NotRequired[bool]
    """Whether a customer may have several rows."""
    generated: NotRequired[bool]
    """Set by the deployed demo. A simulation knows it from having been given no data."""
    baf_columns: NotRequired[bool]
    """Whether the rows may be the generator's. A study knows it from its inputs."""


class Results(Stored):
    format: int = FORMAT
    kind: str
    fedfair: str = __version__
    created: date | None = Field(default_factory=date.today)
    versions: dict[str, str] = Field(default_factory=versions)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Repeatable(Results):
    command: list[str] = Field(default_factory=list)
    """The words that repeat it, but for `--out`. A deployed site has none."""
    sha256: dict[str, str] = Field(default_factory=dict)
    """Of each file of rows that the command names."""
