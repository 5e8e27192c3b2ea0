"""A column that a model reads, and how its labels become numbers."""

from collections import Counter
from functools import cached_property

import numpy as np

from fedfair.data.table import Text
from fedfair.federation.wire import Value
from fedfair.schema.columns import Column
from fedfair.schema.labels import meaning

MAX_ALIAS_LENGTH = 15


class Input(Value):
    column: Column
    categories: tuple[str | None, ...] = ()
    """For text: a label's feature is its place here. None is the place of every other label."""

    def encode(self, values: np.ndarray | Text) -> np.ndarray:
        """A float32 feature, with NaN where the value is missing."""
        if not isinstance(values, Text):
            return values
        exact, alike = self._places
        codes = [
            exact[key] if key in exact else alike.get(_alias(key), exact[None])
            for key in values.keys
        ]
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
