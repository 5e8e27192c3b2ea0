"""Decides what a column holds from all of its chunks, so that no chunk boundary changes it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from fedfair.data.reading.cells import Cells, TextCells, has_long_integers
from fedfair.data.reading.limits import MAX_CELL_LENGTH
from fedfair.data.reading.reader import Place, TableReader
from fedfair.data.spellings import TRUTH_WORDS, Form, matches
from fedfair.data.units import is_currency
from fedfair.errors import FedfairError

_FEW_WORDS = 3
_FEW_NUMBERS = 20
_MAX_UNITS = 32
_OTHER_UNITS = "other units"
_DIGITS = r"^(?:\d+|(?:0|[1-9]\d*)\.\d+)$"  # 02139 and 1.10, but not the amount 000123.50
_NEVER_WITH = {".": Form.COMMA, ",": Form.POINT}

_Key = tuple[Form, str]  # a form and a unit


@dataclass(frozen=True)
class ColumnType:
    """How to read a column."""

    kind: Literal["number", "text", "empty"]
    dtype: np.dtype | None = None
    mark: str = "."
    strict_missing: bool = False  # among codes, or yes and no, ? is not one more value
    whole_codes: bool = False  # whether 5411.0 is 5411, as pandas writes it beside a gap
    unit: str | None = None
    unfit: int = 0  # the cells that are no numbers, in a column that must hold numbers


class ColumnProfile:
    """What has been seen of one column."""

    def __init__(
        self, reader: TableReader, column: int, *, text: bool, skipped: bool, numbers: bool = False
    ) -> None:
        self._reader = reader
        self._name = reader.names[column]
        self._text, self._skipped = text or skipped, skipped
        self._known_numbers = numbers
        self._declared = self._gaps = self._filled = self._past_int64 = False
        self._long_typed = self._has_digits = False
        self._zero_led = 0  # the rows that hold a whole number with a zero in front
        self._like_amounts = False  # whether some number has a sign, a unit or the like
        self._long: set[str] = set()
        self._dtypes: set[np.dtype] = set()
        self._filled_dtypes: set[np.dtype] = set()
        self._infinite: tuple[Place, str] | None = None
        self._rows: Counter[_Key] = Counter()
        self._first: dict[_Key, tuple[Place, str]] = {}
        self._words: set[str] = set()
        self._numbers: set[float] = set()
        self._fractions: set[str] = set()  # the decimal marks with which some value is no integer

    def add(self, cells: Cells, place: Callable[[int], Place]) -> None:
        if isinstance(cells, TextCells):
            self._add_words(cells, place)
            return
        self._dtypes.add(cells.dtype)
        self._long_typed |= has_long_integers(cells)
        if not (np.isnan(cells[:1]).all() and np.isnan(cells).all()):
            self._filled = True
            self._filled_dtypes.add(cells.dtype)
        if cells.dtype.kind == "f" and not self._infinite and np.isinf(cells).any():
            row = int(np.isinf(cells).argmax())
            self._infinite = place(row), str(cells[row])

    @property
    def needs_text(self) -> bool:
        """Whether chunks that came as numbers have to be seen again, as they were spelled."""
        plain = {Form.MISSING, Form.INTEGER, Form.POINT, Form.POINT_OR_THOUSANDS}
        if self._reader.decimal_mark == ",":
            plain = {Form.MISSING, Form.INTEGER, Form.COMMA, Form.COMMA_OR_THOUSANDS}
        odd = any(form not in plain or unit for form, unit in self._rows)
        odd |= bool(self._zero_led) or (self._infinite is not None and bool(self._rows))
        rounded = self._long_typed and (self._gaps or len(self._dtypes) > 1)
        # The parts of a folder may each have another type.
        kinds = {dtype.kind for dtype in self._filled_dtypes}
        if any(dtype.kind == "M" for dtype in self._dtypes):
            odd |= bool(kinds - {"M"}) or bool(self._rows)
        return bool(self._dtypes) and (odd or rounded or self._declared)

    def column_type(self) -> ColumnType:
        if self._known_numbers:
            return ColumnType("number", np.dtype(float), self._mark(), unfit=self._count(Form.WORD))
        if self._infinite:
            raise self._stray(*self._infinite)
        filled = {key: rows for key, rows in self._rows.items() if key[0] != Form.MISSING}
        if not (filled or self._filled):
            return ColumnType("empty", np.dtype(float))
        if self._text or self._declared:
            return self._as_text()
        if dated := [dtype for dtype in self._filled_dtypes if dtype.kind == "M"]:
            return ColumnType("number", np.result_type(*dated))
        if not self._rows:
            return ColumnType("number", np.result_type(*self._dtypes, *[float] * self._gaps))
        mark = self._mark()
        if self._are_codes(sum(filled.values()), mark):
            return ColumnType("text", strict_missing=not self._words)
        odd = self._odd_keys(filled, mark)
        others = sum(filled[key] for key in odd)
        numbers = sum(filled.values()) - others
        if odd:
            if self._are_strays(odd, others, numbers):
                raise self._stray(*min(self._first[key] for key in odd))
            return self._as_text()
        self._refuse_ambiguity()
        whole = not self._gaps and mark not in self._fractions
        long = 2 * self._count(Form.LONG) > numbers
        long |= len(self._long) > 1 and mark not in self._fractions
        if long and (self._past_int64 or not whole):
            return ColumnType("text", strict_missing=True)  # Floats would run these together.
        dtype = np.int64 if whole and not self._past_int64 else np.float64
        unit = next((unit for _, unit in filled if unit), None)
        return ColumnType("number", np.result_type(dtype, *self._dtypes), mark, unit=unit)

    def _add_words(self, words: TextCells, place: Callable[[int], Place]) -> None:
        def example(codes: np.ndarray) -> tuple[Place, str]:
            row = int(np.append(codes, False)[words.codes].argmax())
            code = words.codes[row] if codes[words.codes[row]] else codes.argmax()
            return place(row), words.values[int(code)].as_py()

        self._declared |= words.declared
        counts = words.counts + words.declared
        used = counts > 0
        if not (self._skipped or self._known_numbers):
            self._check_cells(words, example)
        self._gaps |= bool(words.codes.min() < 0 or words.counts[words.missing].any())
        if self._text or words.declared:
            self._filled |= bool(used[pc.binary_length(words.values).to_numpy() > 0].any())
            if len(self._words) <= len(TRUTH_WORDS):
                digits = used & matches(words.values, _DIGITS)
                self._has_digits |= bool(digits.any())
                self._note_words(words, used & ~words.missing & ~digits)
            return
        spelled = words.spellings
        numeric = used & (spelled.forms >= Form.INTEGER)
        self._note_words(words, used & (spelled.forms == Form.WORD))
        keys = np.where(numeric, spelled.unit_codes, 0).clip(max=_MAX_UNITS) * 16 + spelled.forms
        for code in np.flatnonzero(np.bincount(keys, counts)).tolist():
            unit = spelled.units[code // 16] if code // 16 < _MAX_UNITS else _OTHER_UNITS
            key = Form(code % 16), unit
            self._rows[key] += int(counts[keys == code].sum())
            if key not in self._first:
                self._first[key] = example(keys == code)
        if numeric.any():
            if not self._like_amounts:
                self._like_amounts = not matches(words.values.filter(numeric), _DIGITS).all()
                self._zero_led += int(counts[numeric & matches(words.values, r"^0\d")].sum())
            if len(self._long) < 2:
                long = words.values.filter(used & (spelled.forms == Form.LONG))
                self._long.update(long.unique()[:2].to_pylist())
            for mark in ".,":
                numbers = spelled.numbers(mark)[numeric]
                long = spelled.forms[numeric] == Form.LONG
                if ((numbers != np.rint(numbers)) | ((np.abs(numbers) >= 2**53) & ~long)).any():
                    self._fractions.add(mark)
            if len(self._numbers) <= _FEW_NUMBERS:
                either = np.fmin(spelled.numbers("."), spelled.numbers(","))[numeric]
                self._numbers.update(np.unique(either)[: _FEW_NUMBERS + 1].tolist())
            self._past_int64 |= spelled.integers(".") is None

    def _note_words(self, words: TextCells, which: np.ndarray) -> None:
        if len(self._words) <= len(TRUTH_WORDS):
            distinct = pc.ascii_lower(words.values.filter(which)).unique()
            self._words.update(distinct[: len(TRUTH_WORDS) + 1].to_pylist())

    def _check_cells(
        self, words: TextCells, example: Callable[[np.ndarray], tuple[Place, str]]
    ) -> None:
        if words.undecodable is not None:
            where = example(np.arange(len(words.values)) == words.undecodable)
            raise self._fault("holds bytes that are not text", *where, "Save the file as UTF-8")
        if (pc.max(pc.binary_length(words.values)).as_py() or 0) > MAX_CELL_LENGTH:
            long = pc.utf8_length(words.values).to_numpy() > MAX_CELL_LENGTH
            if long.any():
                fault = f"has a cell past the limit of {MAX_CELL_LENGTH:,} characters"
                raise self._fault(fault, *example(long), "Shorten it")

    def _count(self, form: Form) -> int:
        return sum(rows for key, rows in self._rows.items() if key[0] == form)

    def _as_text(self) -> ColumnType:
        yes_no = len(self._words) > 1 and self._words <= TRUTH_WORDS.keys()
        return ColumnType("text", strict_missing=not self._words if self._has_digits else yes_no)

    def _are_codes(self, rows: int, mark: str) -> bool:
        """Whether zeros in front mark these as codes. One 05 among many prices does not."""
        grouped = mark == "," or (self._reader.points_may_group and not self._count(Form.POINT))
        thousands = grouped and self._count(Form.POINT_OR_THOUSANDS)
        if self._like_amounts or thousands or not self._zero_led:
            return False
        few = len(self._numbers) <= _FEW_NUMBERS
        return "." not in self._fractions or few or self._zero_led > rows / 20

    def _mark(self) -> str:
        point, comma = self._count(Form.POINT), self._count(Form.COMMA)
        if point or comma:
            return "," if comma > point else "."
        return self._reader.decimal_mark or "."

    def _refuse_ambiguity(self) -> None:
        if self._count(Form.POINT) or self._count(Form.COMMA) or self._reader.decimal_mark:
            return
        unclear = {Form.COMMA_OR_THOUSANDS}
        if self._reader.points_may_group:
            unclear.add(Form.POINT_OR_THOUSANDS)
        examples = [seen for key, seen in self._first.items() if key[0] in unclear]
        if examples:
            fault = "is ambiguous, as its mark may separate decimals or thousands"
            advice = "Save it with decimal points, commas between cells and no thousands marks"
            raise self._fault(fault, *min(examples), advice)

    def _odd_keys(self, filled: dict[_Key, int], mark: str) -> list[_Key]:
        """The spellings that do not fit a column of numbers in one unit."""
        units: Counter[str] = Counter()
        for (form, unit), rows in filled.items():
            units[unit] += rows * (form >= Form.INTEGER)
        money = [unit for unit, _ in units.most_common() if is_currency(unit)]
        # Amounts are often written with their currency in some rows only.
        fitting = {"", money[0]} if money else {unit for unit, _ in units.most_common(1)}
        unfit = {Form.WORD, Form.INFINITE, _NEVER_WITH[mark]}
        if not self._numbers <= {0, 1}:
            unfit.add(Form.TRUTH)
        return [key for key in filled if key[0] in unfit or key[1] not in fitting]

    def _are_strays(self, odd: list[_Key], others: int, numbers: int) -> bool:
        """Whether these are slips among numbers, and not categories such as 1, 2, 3+."""
        if not self._numbers:
            return False
        if all(form != Form.WORD and (not unit or is_currency(unit)) for form, unit in self._rows):
            return True  # two currencies, or two decimal marks
        if others > numbers or (others == numbers and others > 1):
            return False
        if len(self._numbers) <= _FEW_NUMBERS:
            return others <= max(_FEW_WORDS, numbers / 100)
        return others <= max(_FEW_WORDS, numbers / 20) or len(self._words) <= _FEW_WORDS

    def _stray(self, place: Place, value: str) -> FedfairError:
        fault = "holds numbers, and a value that is not like them"
        return self._fault(fault, place, value, "Correct or empty that cell")

    def _fault(self, fault: str, place: Place, value: str, advice: str) -> FedfairError:
        where = self._reader.locate(place)
        shown = value if len(value) <= 60 else value[:57] + "..."
        return FedfairError(
            f"Column {self._name!r} of {self._reader.name} {fault}: {shown!r} in {where}. "
            f"{advice}. A model that is yet to be trained can do without the column (--drop).",
            shareable=f"Its column {self._name!r} {fault}.",
        )
