"""Whether a row holds names, units or data, judged by comparing each cell with those below it.

Names are shown to other sites, so a row has to prove that it is the header.
"""

import re
from collections import Counter
from collections.abc import Collection
from enum import Enum, auto
from itertools import pairwise

import numpy as np

from fedfair.data.names import column_key
from fedfair.data.spellings import Form
from fedfair.data.units import is_unit

_PERSONAL = re.compile(
    r"[\w.+-]*[^\W_]@[\w-]+(\.[\w-]+)+|[A-Z]{2}\d\d(?=.*\d{4})( ?[A-Z\d]){11,30}"
)
_NO_ANSWER = re.compile(r"unk(nown)?|pending|tb[acd]|error|#\w+[!?]|not? (available|known|data)")
_USUAL_NAME = re.compile(
    r"[xy]|([cfqvx]|col|column|var|field|feature|attr)[ _]?\d{1,4}|"
    r"(.*[ _])?(id|name|type|kind|class|label|target|category|group|status|outcome|result|"
    r"date|time|code|text|description|comment|note|city|country|region|address|e-?mail|iban|sex|"
    r"gender|race|customer|merchant|channel|product|decision|flag)"
)


class _Sign(Enum):
    """What one cell says about its row."""

    NAME = auto()  # a word above numbers
    LIKE_NAME = auto()  # written as names are, or unlike all below
    NONE = auto()
    RECURS = auto()  # a word that stands below too
    VALUE = auto()  # a number above numbers, or A0 above A1


def is_personal(cell: str) -> bool:
    """An e-mail address or an IBAN, which no column is called."""
    return len(cell) < 256 and bool(_PERSONAL.fullmatch(cell))


def is_header(rows: list[list[str]], forms: np.ndarray, expected: Collection[str]) -> bool:
    """Whether the first of these rows names the others. `expected` holds keys of column names."""
    if any(map(is_personal, rows[0])):
        return False
    if not any(map(any, rows[1:])):
        return True  # With no rows, the table is refused for that.
    signs, series = _signs(rows, forms), _series(rows[0], forms[0])
    signs = {column: sign for column, sign in signs.items() if column not in series}
    if not signs:  # 0, 1, 2 as pandas names columns, or years
        first = int(rows[0][series[0]])
        return (first == 0 and len(series) > 2) or all(_is_year(rows[0][c]) for c in series)
    named = [signs[column] for column in signs if column_key(rows[0][column]) in expected]
    count = Counter(signs.values())
    if _Sign.NAME in named or count[_Sign.NAME] > count[_Sign.VALUE] + count[_Sign.RECURS]:
        return True
    if len(named) > 1 and not {_Sign.VALUE, _Sign.RECURS} & set(named):
        return True
    # The label's name may be one of its values too, so it never decides alone.
    names = count[_Sign.NAME] + count[_Sign.LIKE_NAME]
    agreeing = names + named.count(_Sign.NONE) + named.count(_Sign.RECURS)
    if count[_Sign.RECURS] and not count[_Sign.NAME]:
        agreeing *= any(_USUAL_NAME.fullmatch(column_key(cell)) for cell in rows[0])
    return not count[_Sign.VALUE] and 2 * agreeing > len(signs)


def is_units_row(rows: list[list[str]], forms: np.ndarray) -> bool:
    """Whether the first of these rows holds units, such as (EUR), or a second set of names."""
    if len(rows) < 2 or (forms[0] >= Form.TRUTH).any():
        return False
    signs = _signs(rows, forms)
    words = [rows[0][column] for column, sign in signs.items() if sign == _Sign.NAME]
    if {_Sign.VALUE, _Sign.RECURS} & set(signs.values()):
        return False
    if any(word[0] + word[-1] in ("()", "[]") or is_unit(word) for word in words):
        return True
    return len(set(words)) > 1 and _Sign.NONE not in signs.values()


def _signs(rows: list[list[str]], forms: np.ndarray) -> dict[int, _Sign]:
    """The sign of each filled cell of the first row."""
    # Files that were joined repeat their header.
    body = [at for at in range(1, len(rows)) if rows[at] != rows[0]]
    numbers, known = forms[body] >= Form.TRUTH, forms[body] != Form.MISSING
    numeric = numbers.sum(axis=0) > known.sum(axis=0) / 2
    words = [np.compress(column == Form.WORD, body) for column in forms[body].T]
    signs = {}
    for column, cell in enumerate(rows[0]):
        if forms[0, column] == Form.MISSING or _NO_ANSWER.fullmatch(cell.lower()):
            signs[column] = _Sign.NONE
        elif forms[0, column] >= Form.TRUTH:
            signs[column] = _Sign.VALUE if numbers[:, column].any() else _Sign.NONE
        elif numeric[column] and cell not in (rows[at][column] for at in words[column]):
            signs[column] = _Sign.NAME
        else:
            below = [rows[at][column] for at in body if forms[at, column] != Form.MISSING]
            signs[column] = _among_words(cell, below)
    return {column: sign for column, sign in signs.items() if rows[0][column]}


def _among_words(cell: str, below: list[str]) -> _Sign:
    if cell in below:
        return _Sign.RECURS
    shapes = set(map(_shape, set(below)))
    usual = _USUAL_NAME.fullmatch(column_key(cell))
    if "9" in _shape(cell):
        return _Sign.VALUE if _shape(cell) in shapes else _Sign.LIKE_NAME if usual else _Sign.NONE
    repeating = len(below) > 3 and sum(n == 1 for n in Counter(below).values()) <= len(below) / 10
    unlike = bool(below) and (
        all(re.search("[9@]", shape) for shape in shapes)
        or (" " not in cell and all(" " in shape for shape in shapes))
        or (cell.islower() and not any(map(str.islower, below)))
    )
    return _Sign.LIKE_NAME if repeating or unlike or usual else _Sign.NONE


def _shape(cell: str) -> str:
    """Tx-0042 is Aa-9."""
    return re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", re.sub(r"\d+", "9", cell[:64])))


def _series(row: list[str], forms: np.ndarray) -> list[int]:
    """The columns whose cells are numbers, if these count up evenly, as names such as years do."""
    columns = np.flatnonzero(forms >= Form.TRUTH).tolist()
    if not all(row[column].isdecimal() and len(row[column]) < 10 for column in columns):
        return []
    steps = {int(row[later]) - int(row[earlier]) for earlier, later in pairwise(columns)}
    counting = (
        len(steps) == 1 and min(steps) > 0 and (len(columns) > 2 or _is_year(row[columns[0]]))
    )
    return columns if counting else []


def _is_year(digits: str) -> bool:
    return 1900 <= int(digits) <= 2100
