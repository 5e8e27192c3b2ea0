"""One column of one chunk, in the two shapes that every format is brought to."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedfair.data.indexing import counts_of
from fedfair.data.spellings import EXACT_INTEGERS, Spellings, as_bools, missing_words, number_label

PADDING = " \t\r\n\v\f\0\x1a\x85\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
_DATES = ("date", "datetime", "datetime64")
_GUARDED_FORMULA = r"^'([=+\-@])"


@dataclass(frozen=True)
class TextCells:
    """Cells as text. `codes` index into `values`, which may repeat, and -1 is missing."""

    codes: np.ndarray
    values: pa.Array
    declared: bool = False  # a categorical by the user's choice: text, with all its categories
    undecodable: int | None = None  # the code of a value that was not valid text
    written: pa.Array | None = None  # the values before they were tidied

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> "TextCells":
        return replace(self, codes=self.codes[rows])

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that hold each value."""
        return counts_of(self.codes, len(self.values))

    @cached_property
    def missing(self) -> np.ndarray:
        """For each value, whether it stands for no number."""
        return missing_words(self.values)

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.values, self.missing)


Cells: TypeAlias = np.ndarray | TextCells


def tidy(values: pa.Array) -> pa.Array:
    """Text without padding, with composed accents, and without the guard put before a formula."""
    values = pc.utf8_trim(values, PADDING)
    if pc.starts_with(values, "'").true_count:
        values = pc.replace_substring_regex(values, _GUARDED_FORMULA, r"\1")
    accented = pc.invert(pc.string_is_ascii(values))
    if accented.true_count:
        composed = [unicodedata.normalize("NFC", v) for v in values.filter(accented).to_pylist()]
        values = pc.replace_with_mask(values, accented, pa.array(composed, values.type))
    return values


def whole_numbers(numbers: np.ndarray) -> np.ndarray:
    """As integers if all are, so that 12 and 12.0 read alike."""
    for part in (numbers[:16], numbers):
        if not (part == np.rint(part)).all():
            return numbers
    exact = not len(numbers) or max(numbers.max(), -numbers.min()) < EXACT_INTEGERS
    return numbers.astype(np.int64) if exact else numbers


def same_cells(one: Cells, other: Cells) -> bool:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.array_equal(one, other, equal_nan=True)
    if isinstance(one, TextCells) and isinstance(other, TextCells):
        first, second = (c.values.take(pa.array(c.codes, mask=c.codes < 0)) for c in (one, other))
        return bool(first.equals(second))
    return False


def has_long_integers(numbers: np.ndarray) -> bool:
    """Whether these are integers, of which a float would round some."""
    wide = numbers.dtype in (np.int64, np.uint64) and len(numbers) > 0
    return wide and max(int(numbers.max()), -int(numbers.min())) >= EXACT_INTEGERS


def from_arrow(column: pa.Array | pa.ChunkedArray, *, as_text: bool = False) -> Cells:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind = column.type
    if pa.types.is_dictionary(kind):
        if _is_text(kind.value_type):
            return _words(column)
        return from_arrow(column.dictionary.take(column.indices), as_text=as_text)
    if _is_text(kind):
        head = column[:256]
        if len(head) < 256 or len(head.unique()) < 256:
            return _words(column.dictionary_encode())
        # Identifiers do not repeat, so looking for repeats now would be wasted.
        return _words(pa.DictionaryArray.from_arrays(np.arange(len(column), dtype="i4"), column))
    if pa.types.is_null(kind):
        return from_arrow(column.cast(pa.string())) if as_text else np.full(len(column), np.nan)
    if pa.types.is_duration(kind):
        seconds = column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        return from_arrow(pa.array(seconds, from_pandas=True), as_text=as_text)
    if pa.types.is_boolean(kind):
        if as_text:
            return from_arrow(pc.if_else(column, "True", "False"))
        return from_arrow(column.cast(pa.int64()))
    if pa.types.is_floating(kind):
        numbers = column.to_numpy(zero_copy_only=False)
        numbers = numbers.astype(np.float32) if numbers.dtype == np.float16 else numbers
        if as_text:
            codes, distinct = pd.factorize(numbers)
            return TextCells(codes, pa.array(map(number_label, distinct), pa.large_string()))
        return numbers
    if pa.types.is_integer(kind) and not as_text and not _rounded_as_floats(column):
        return column.to_numpy(zero_copy_only=False)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        moments = column.to_numpy(zero_copy_only=False).astype("datetime64[us]", copy=False)
        if not as_text:
            return moments
        spelled = pa.array(moments, from_pandas=True).cast(pa.string())
        return from_arrow(pc.replace_substring_regex(spelled, r"( 00:00:00)?\.000000$", ""))
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_time(kind):
        # By way of its digits, a decimal rounds to the float that it would in a CSV file.
        spelled = column.cast(pa.string())
        fractional = pa.types.is_decimal(kind) and kind.scale and not as_text
        return from_arrow(spelled.cast(pa.float64()) if fractional else spelled)
    return from_arrow(pa.array([None if v is None else str(v) for v in column.to_pylist()]))


def from_series(series: pd.Series, *, as_text: bool = False) -> Cells:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        as_text |= dtype.categories.inferred_type not in _DATES
        categories = from_series(pd.Series(dtype.categories), as_text=as_text)
        codes = series.cat.codes.to_numpy()
        if isinstance(categories, TextCells):
            if not np.array_equal(categories.codes, np.arange(len(categories))):
                codes = np.append(categories.codes, np.int32(-1))[codes]
            return replace(categories, codes=codes, declared=True)
        return from_arrow(pa.array(categories).take(pa.array(codes, mask=codes < 0)))
    if isinstance(dtype, pd.SparseDtype):
        return from_series(series.sparse.to_dense(), as_text=as_text)
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf" and not as_text:
        return series.to_numpy(np.float32 if dtype == np.float16 else None)
    if dtype == np.dtype(object) or dtype.kind == "c":
        return from_objects(series.to_numpy(object), as_text=as_text)
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        series = series.astype("str")
    return from_arrow(pa.array(series, from_pandas=True), as_text=as_text)


def from_objects(objects: np.ndarray, *, as_text: bool = False) -> Cells:
    """Python values, as a workbook or a DataFrame's object column holds them."""
    kind = pd.api.types.infer_dtype(objects, skipna=True)
    try:
        if kind in _DATES:
            return from_series(pd.Series(pd.to_datetime(objects, utc=True)), as_text=as_text)
        if not kind.startswith("mixed") or kind == "mixed-integer-float":
            cells = from_arrow(pa.array(objects, from_pandas=True), as_text=as_text)
            floats = isinstance(cells, np.ndarray) and cells.dtype.kind == "f"
            return whole_numbers(np.asarray(cells)) if floats else cells
    except (pa.ArrowException, OverflowError, ValueError):
        pass  # No one type holds them all, which is what text is for.
    commas = any(isinstance(cell, str) and re.search(r"\d,\d", cell) for cell in objects)
    spelled = [
        None if missing else _spelled(cell, commas).encode(errors="surrogatepass")
        for cell, missing in zip(objects, pd.isna(objects), strict=True)
    ]
    return from_arrow(pa.array(spelled, pa.large_binary()))


def _spelled(cell: object, among_commas: bool) -> str:
    if not isinstance(cell, float):
        return str(cell)
    # A typed 1.234 must not pass for a thousand among cells that have decimal commas.
    return re.sub(r"\.\d{3}$", r"\g<0>" + "0" * among_commas, str(cell).removesuffix(".0"))


def _is_text(kind: pa.DataType) -> bool:
    return str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def _rounded_as_floats(integers: pa.Array) -> bool:
    if integers.null_count in (0, len(integers)):
        return False
    return max(abs(end) for end in pc.min_max(integers).as_py().values()) >= EXACT_INTEGERS


def _words(column: pa.DictionaryArray) -> TextCells:
    undecodable = None
    try:
        values = column.dictionary.cast(pa.large_string())
    except pa.ArrowInvalid:
        decoded = [(raw or b"").decode(errors="replace") for raw in column.dictionary.to_pylist()]
        values = pa.array(decoded, pa.large_string())
        undecodable = int(np.argmax(as_bools(pc.match_substring(values, "\ufffd"))))
    codes = column.indices.cast(pa.int32())
    codes = codes.fill_null(-1) if codes.null_count else codes
    codes = codes.to_numpy().astype(np.min_scalar_type(-2 - len(values)), copy=False)
    values = values.fill_null("") if values.null_count else values
    return TextCells(codes, tidy(values), undecodable=undecodable, written=values)
