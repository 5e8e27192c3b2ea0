"""From strings to their places among an input's categories."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fedfair.data.reading import stream_table
from fedfair.data.spellings import MISSING_TEXT, MISSING_WORDS
from fedfair.data.table import MAX_LABEL_LENGTH, Text
from fedfair.models.as_onnx.graph import Graph, Tensor, inexact
from fedfair.models.as_onnx.patterns import (
    PADS,
    SPACES,
    any_number,
    any_spelling,
    either,
    literal,
)
from fedfair.schema.inputs import MAX_ALIAS_LENGTH, Input
from fedfair.schema.labels import meaning

_FEW = 128
_LONGEST = 100_000
"""Of an expression, in characters. RE2 has a limit on its memory."""
_SHORTENED = re.compile(rf".{{{MAX_LABEL_LENGTH - 9}}}~[0-9a-f]{{8}}", re.DOTALL)
_BELOW_ZERO = r"-0*(?:[1-9]\d*\.?\d*|\.0*[1-9]\d*)"


def places(graph: Graph, strings: Tensor, one: Input) -> Tensor:
    """As `Input.encode`. No other part of the graph knows an input's categories."""
    if one.hashed:
        raise inexact(
            f"{one.column.name!r} has categories that the model knows only by a hash",
            "name them from your own rows with --data",
        )
    keys = [label.lower() for label in one.categories if label]
    if any(map(_SHORTENED.fullmatch, keys)):
        raise inexact(
            f"{one.column.name!r} has values of over {MAX_LABEL_LENGTH} characters, which the "
            "model knows only by a hash",
            "shorten them and retrain",
        )
    aliases = {alias: found for alias in map(meaning, keys) if (found := any_number(alias))}
    # No label is empty or starts with a space. So these give the places of what is no category.
    others = ["", *(f" {alias}" if alias in keys else alias for alias in aliases)]
    labels = [*others, *keys]
    table = np.append(one.encode(Text(np.arange(len(labels)), labels)), np.float32("nan"))

    exact = dict(enumerate(map(any_spelling, keys), start=len(others)))
    if any(len(pattern) > _LONGEST for pattern in exact.values()):
        cause = f"a value of {one.column.name!r} has too many spellings to list"
        raise inexact(cause, "shorten that column's values and retrain")
    found = number_of(graph, strings, SPACES, exact, SPACES)
    if aliases:
        alike = number_of(graph, strings, SPACES, dict(enumerate(aliases.values(), 1)), SPACES)
        short = graph.RegexFullMatch(strings, pattern=f"{SPACES}.{{0,{MAX_ALIAS_LENGTH}}}{SPACES}")
        found = graph.Max(found, graph.Where(short, alike, 0))
    gap = graph.RegexFullMatch(strings, pattern=_gaps(one, keys))
    return graph.Gather(table, graph.Where(gap, len(labels), found))


def number_of(
    graph: Graph, strings: Tensor, before: str, patterns: Mapping[int, str], after: str
) -> Tensor:
    """The number of the one pattern that matches between `before` and `after`, or else 0.

    Each digit of that number is found by itself, so many patterns take few expressions.
    """
    largest = max(patterns, default=0)
    base = 2 if largest < _FEW else math.isqrt(largest) + 1
    by_worth = defaultdict(list)
    for number, pattern in patterns.items():
        unit = 1
        while unit <= number:
            if digit := number // unit % base:
                by_worth[digit * unit].append(pattern)
            unit *= base
    # With no pattern at all, the result still needs a row for each string.
    matches = [
        graph.Where(graph.RegexFullMatch(strings, pattern=before + either(some) + after), worth, 0)
        for worth, every in (by_worth or {0: [""]}).items()
        for some in _portions(every)
    ]
    return graph.ReduceSum(graph.Concat(*matches, axis=1), [1])


def _portions(patterns: list[str]) -> list[list[str]]:
    size = max(1, _LONGEST // max(1, *map(len, patterns)))
    return [patterns[start : start + size] for start in range(0, len(patterns), size)]


def any_missing_word() -> str:
    return f"(?i:{either(map(literal, MISSING_WORDS))})"


def _gaps(one: Input, keys: Sequence[str]) -> str:
    """Whether ? is a gap depends on the values beside it. The categories stand in for those."""
    (probe,) = stream_table(pd.DataFrame({"x": ["?", *keys]}), text=["x"], every_row=True)
    strict = one.column.missing or pd.isna(probe["x"].iloc[0])
    gaps = [any_missing_word()] if strict else list(map(literal, MISSING_TEXT))
    if one.column.missing:
        gaps.append(_BELOW_ZERO if one.column.missing == "negative" else str(any_number("-1")))
    return PADS + either(gaps) + PADS
