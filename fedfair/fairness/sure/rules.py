"""A box in the data's own units and category names."""

from typing import Any

import numpy as np

from fedfair.fairness.sure.boxes import Box
from fedfair.schema.encoding import Encoding

_MAX_NAMED = 6


def conditions(box: Box, encoding: Encoding) -> list[dict[str, Any]]:
    """For each side, its column and one of: `missing`, `among`, or `at_least` and `below`."""
    found = []
    for feature, first, last in box:
        one = encoding.features[feature]
        # Bin b holds the values from bounds[b] up to bounds[b + 1].
        bounds = np.array([np.nan, -np.inf, *encoding.edges[feature], np.inf], np.float32)
        low, high = bounds[first], bounds[last + 1]
        condition: dict[str, Any] = {"column": one.column.name}
        if not first:
            condition["missing"] = True
        elif one.categories:
            condition["among"] = [
                name for at, name in enumerate(one.categories) if low <= at < high
            ]
        else:
            # The shortest decimals that read back as the same float32.
            ends = [float(str(end)) if np.isfinite(end) else None for end in (low, high)]
            condition["at_least"], condition["below"] = ends
        found.append(condition)
    return found


def sentence(conditions: list[dict[str, Any]]) -> str:
    return " and ".join(map(_clause, conditions))


def _clause(condition: dict[str, Any]) -> str:
    column = condition["column"]
    if "missing" in condition:
        return f"{column} is missing"
    if "among" in condition:
        names = [repr(name) for name in condition["among"] if name is not None]
        names[_MAX_NAMED:] = [f"{len(names) - _MAX_NAMED} more"] if names[_MAX_NAMED:] else []
        names += ["rare values"] if None in condition["among"] else []
        return f"{column} in ({', '.join(names)})"
    low, high = (_number(condition[end]) for end in ("at_least", "below"))
    if low and high:
        return f"{low} <= {column} < {high}"
    return f"{column} >= {low}" if low else f"{column} < {high}" if high else f"{column} is present"


def _number(value: float | None) -> str:
    return "" if value is None else repr(value).removesuffix(".0")
