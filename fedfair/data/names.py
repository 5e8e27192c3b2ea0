"""Column names: when two are the same, and which ones an option speaks of."""

import re
from collections.abc import Container, Hashable, Iterable
from difflib import get_close_matches
from functools import lru_cache
from unicodedata import normalize

from fedfair.errors import FedfairError


@lru_cache(maxsize=8192, typed=True)
def column_key(name: Hashable) -> str:
    """What two spellings of one column name have in common."""
    return " ".join(normalize("NFKC", str(name)).split()).casefold()


def missing_column(name: str, present: Iterable[str], where: str) -> FedfairError:
    """The error for a column that is not there, with the nearest name that is."""
    names = {column_key(other): other for other in present}
    nearest = get_close_matches(column_key(name), names, n=1)
    listed = ", ".join(list(names.values())[:40]) + (", ..." if len(names) > 40 else "")
    hint = f"Did you mean {names[nearest[0]]!r}?" if nearest else f"Choose among: {listed}."
    fault = f"There is no column {name!r} in {where}."
    return FedfairError(f"{fault} {hint}", shareable=f"It has no column {name!r}.")


_ROW_NUMBER = re.compile(r"unnamed: \d+|_*(id|index|idx|uuid|guid|row[ _]?(id|num|number))_*|#")


def names_rows(name: str) -> bool:
    """Whether the name alone shows a row number or a row's identifier."""
    return bool(_ROW_NUMBER.fullmatch(column_key(name)))


_COMPARISON = re.compile(r"(.+?)(>=|<=|==|[<>=])([^<>=]+)", re.DOTALL)


def spec_parts(spec: str, keys: Container[str]) -> list[tuple[str, str, str]]:
    """For each part of a group spec: the column's key, the rule and its argument.

    A column's own name may hold any sign, so `keys` says which columns there are.
    """
    whole = _spec_part(spec, keys)
    if whole[0] not in keys and "~" in spec:
        return [(column_key(name), "chance", "") for name in spec.partition("~")[2].split(",")]
    return [whole] if whole[0] in keys else [_spec_part(part, keys) for part in spec.split("*")]


def _spec_part(part: str, keys: Container[str]) -> tuple[str, str, str]:
    if column_key(part) not in keys:
        name, colon, cuts = part.rpartition(":")
        match = _COMPARISON.fullmatch(part)
        if match and "*" not in match[3] and (not colon or column_key(match[1]) in keys):
            return column_key(match[1]), match[2].replace("==", "="), match[3].strip()
        if colon and "*" not in cuts:
            return column_key(name), "bands", cuts
    return column_key(part), "values", ""
