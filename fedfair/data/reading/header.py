"""Finds the header among the first rows of a sheet or a text file."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, count

import numpy as np

from fedfair.data.names import column_key
from fedfair.data.reading.limits import check_columns, file_fault
from fedfair.data.reading.row_evidence import is_header, is_units_row
from fedfair.data.spellings import Form, spell

SAMPLE_ROWS = 200
_SAMPLE_CELLS = 200_000
NO_HEADER = "starts with what looks like data, not a header. Add a row of column names above it."


@dataclass(frozen=True)
class Header:
    names: list[str]
    body: int  # the position of the first row of data
    has_units: bool  # whether the row before that holds units
    hits: int  # how many of the expected names it holds
    forms: np.ndarray  # of the cells below it, by row and column

    @property
    def decimal_mark(self) -> str | None:
        numeric = self.forms[:, (self.forms != Form.WORD).all(axis=0)]
        point, comma = (numeric == Form.POINT).any(), (numeric == Form.COMMA).any()
        return None if point == comma else "." if point else ","


def find_header(source: str, rows: list[list[str]], expect: Sequence[str]) -> Header:
    """The row that holds an expected name, or else the fullest row of words above the numbers.

    Either is refused unless it is unlike the rows below it.
    """
    rows = [list(map(str.strip, row)) for row in rows]
    used = max((max(compress(count(1), row), default=0) for row in rows), default=0)
    if not used:
        raise file_fault(source, "is empty. Export it again.")
    check_columns(source, used)
    rows = [(row + [""] * used)[:used] for row in rows[: _SAMPLE_CELLS // used]]
    forms = spell([cell for row in rows for cell in row]).forms.reshape(len(rows), used)
    numbers = forms >= Form.TRUTH
    filled = np.array([sum(map(bool, row)) for row in rows])
    wide = np.flatnonzero(2 * filled > np.median(filled[filled > 0])).tolist()

    wanted = {column_key(name) for name in expect}
    words = forms == Form.WORD
    keys = {row: {column_key(rows[row][c]) for c in np.flatnonzero(words[row])} for row in wide}
    hits = {row: len(wanted & keys[row]) for row in wide}
    # A label's name may be one of its values too, so a row with numbers has to be the fullest yet.
    named = [
        row
        for row in wide
        if hits[row] and (not numbers[row].any() or filled[row] > filled[:row].max(initial=0))
    ]

    def fullest(candidates: list[int]) -> list[int]:
        names = {row: len({cell for cell in rows[row] if cell}) for row in candidates}
        # Data with no numbers can fill one cell more than its header: that of an unnamed index.
        return [row for row in names if names[row] + (not rows[row][0]) >= max(names.values())]

    best_named = sorted(fullest(named), key=lambda row: -hits[row])[:1]
    for at in dict.fromkeys(best_named + fullest(_above_the_numbers(wide, numbers, filled))[:1]):
        has_units = is_units_row(rows[at + 1 :], forms[at + 1 :])
        body = at + 1 + has_units
        judged = [at, *range(body, len(rows))]
        data_above = (numbers[:at].any(axis=1) & (filled[:at] >= filled[at])).sum() > 2
        if not data_above and is_header([rows[row] for row in judged], forms[judged], wanted):
            return Header(rows[at], body, has_units, hits[at], forms[body:])
    raise file_fault(source, NO_HEADER)


def _above_the_numbers(wide: list[int], numbers: np.ndarray, filled: np.ndarray) -> list[int]:
    """The first run of rows without numbers, unless a row as full comes before it."""
    run: list[int] = []
    for row in wide:
        if not numbers[row].any():
            run.append(row)
        elif run and filled[run].max() + 1 >= filled[row]:
            break
    fullest = max(filled[run], default=0)
    earlier = [row for row in wide if not run or (row < run[0] and filled[row] >= fullest)]
    return earlier[:1] or run
