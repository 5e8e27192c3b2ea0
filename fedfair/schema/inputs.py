"""A column that a model reads, and how its labels become numbers."""

import re
import zlib
from collections import Counter
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from fedfair.data.table import Text
from fedfair.federation.wire import Value
from fedfair.schema.columns import Column
from fedfair.schema.labels import meaning

MAX_ALIAS_LENGTH = 15
HASH_BITS = 16


def hash_cell(key: str) -> int:
    """Of a label in lower case. Stored models rest on it."""
    return zlib.crc32(_alias(key).encode(errors="replace")) & (1 << HASH_BITS) - 1


def cell_name(cell: int) -> str:
    return f"#{cell:04x}"


class Input(Value):
    column: Column
    categories: tuple[str | None, ...] = ()
    """For text: a label's feature is its place here. None is the place of every other label."""
    hashed: bool = False
    """Whether a category such as #03af stands for the labels in that cell of a public hash."""

    @model_validator(mode="after")
    def _has_a_place_for_others(self) -> Self:
        if self.column.kind == "text" and None not in self.categories:
            raise ValueError("the categories have no place for other labels")
        return self

    @property
    def unnamed(self) -> list[str]:
        """Its cells of the hash."""
        labels = filter(None, self.categories if self.hashed else ())
        return [one for one in labels if re.fullmatch("#[0-9a-f]{4}", one)]

    def encode(self, values: np.ndarray | Text) -> np.ndarray:
        """A float32 feature, with NaN where the value is missing."""
        if not isinstance(values, Text):
            return values
        exact, alike = self._places

        def place(key: str) -> int:
            other = (
                exact.get(cell_name(hash_cell(key)), exact[None]) if self.hashed else exact[None]
            )
            return alike.get(_alias(key), other)

        codes = [exact[key] if key in exact else place(key) for key in values.keys]
        return values.lookup(np.array(codes, np.float32), np.nan)

    @cached_property
    def _places(self) -> tuple[dict[str | None, int], dict[str, int]]:
        """By label, and by other spellings of it, where those stand for one label only."""
        exact = {label and label.lower(): place for place, label in enumerate(self.categories)}
        aliases = {place: _alias(key) for key, place in exact.items() if key}
        shared = Counter(aliases.values())
        return exact, {alias: place for place, alias in aliases.items() if shared[alias] == 1}


def _alias(key: str) -> str:
    """Yes is true and 1, and a code that a spreadsheet made a number of is still that code."""
    return meaning(key) if len(key) <= MAX_ALIAS_LENGTH else key
