"""Finds the header among the first rows of a sheet or a text file."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fedfair.data.names import column_key
from fedfair.data.reading.limits import check_columns, file_fault
from fedfair.data.spellings import Form, spell
from fedfair.data.units import is_currency

SAMPLE_ROWS = 200
_SAMPLE_CELLS = 200_000


@dataclass(frozen=True)
class Header:
    names: list[str]
    body: int  # the position of the first row of data
    hits: int  # how many of the expected names it holds
    forms: np.ndarray  # of the cells below it, by row and column

    @property
    def decimal_mark(self) -> str | None:
        numeric = self.forms[:, (self.forms != Form.WORD).all(axis=0)]
        point, comma = (numeric == Form.POINT).any(), (numeric == Form.COMMA).any()
        return None if point == comma else "." if point else ","


def find_header(source: str, rows: list[list[str]], expect: Sequence[str]) -> Header:
    """The row that holds an expected name, or else the fullest row of words above the numbers."""
    rows = [[cell.strip() for cell in row] for row in rows]
    used = max((column + 1 for row in rows for column, cell in enumerate(row) if cell), default=0)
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
    candidates = named or _above_the_numbers(wide, numbers, filled)
    names = {row: len({cell for cell in rows[row] if cell}) for row in candidates}
    # Data with no numbers in it can fill one cell more than its header: that of an unnamed index.
    full = [row for row in candidates if names[row] + (not rows[row][0]) >= max(names.values())]
    at = max(full, key=lambda row: hits[row]) if named else full[0]
    if not named and _is_data(rows[at], numbers[at]):
        raise file_fault(source, "starts with numbers, not a header. Add a row of column names.")

    body = at + 1 + _is_units_row(rows[at + 1 :], forms[at + 1 :])
    return Header(rows[at], body, hits[at], forms[body:])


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


def _is_data(row: list[str], numbers: np.ndarray) -> bool:
    """Numbers as names count up, as 0, 1, 2 and years do."""
    cells = [cell for cell, number in zip(row, numbers, strict=True) if number]
    if all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        steps = {int(later) - int(earlier) for earlier, later in pairwise(cells)}
        if len(steps) <= 1 and min(steps, default=1) > 0:
            return False
    return 2 * len(cells) >= len(row)


def _is_units_row(rows: list[list[str]], forms: np.ndarray) -> bool:
    """Whether the first row has words, such as (EUR), over the columns of numbers."""
    if len(rows) < 2 or (forms[0] >= Form.TRUTH).any():
        return False
    numeric = (forms[1:] >= Form.INTEGER).sum(axis=0) > 9 * (forms[1:] == Form.WORD).sum(axis=0)
    units = [rows[0][column] for column in np.flatnonzero(numeric & (forms[0] == Form.WORD))]
    alone = len(units) == sum(map(bool, rows[0])) and len(rows[0]) > 2
    return len(units) > 1 or any(alone or _is_unit(unit) for unit in units)


def _is_unit(cell: str) -> bool:
    return cell[0] + cell[-1] in ("()", "[]", "%%") or is_currency(cell)
