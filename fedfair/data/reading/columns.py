"""Builds a frame's column from its chunks, by the plan that its profile made."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedfair.data.reading.cells import Cells, TextCells
from fedfair.data.reading.profile import ColumnType
from fedfair.data.spellings import MISSING_TEXT, as_bools

_MISSING_TEXT = pa.array(MISSING_TEXT, pa.large_string())
_MAX_SORTED = 10_000


class Column:
    """Numbers go straight into one array, so that reading never holds the table twice."""

    def __init__(self, expected_rows: int = 0) -> None:
        self._expected_rows = expected_rows
        self._rows = 0
        self._numbers: np.ndarray | None = None
        self._borrowed = False
        self._words: list[tuple[int, TextCells]] = []

    def add(self, cells: Cells) -> None:
        start, self._rows = self._rows, self._rows + len(cells)
        if isinstance(cells, TextCells):
            self._words.append((start, TextCells(cells.codes, cells.values, cells.declared)))
        elif start == 0:
            self._numbers, self._borrowed = cells, True
        else:
            held = cells.dtype if self._numbers is None else self._numbers.dtype
            self._reserve(start, np.result_type(held, cells.dtype))[start : self._rows] = cells

    def finish(self, plan: ColumnType) -> np.ndarray | pd.Categorical:
        if plan.kind == "empty":
            return np.full(self._rows, np.nan)
        if plan.kind == "text":
            return self._categories(plan)
        assert plan.dtype is not None
        if self._numbers is not None and self._borrowed and not self._words:
            return self._numbers.astype(plan.dtype, copy=False)
        self._expected_rows = self._rows
        numbers = self._reserve(self._rows, plan.dtype)
        for start, words in self._words:
            numbers[start : start + len(words)] = _numbers(words, plan)
        return numbers[: self._rows]

    def _reserve(self, filled: int, dtype: np.dtype) -> np.ndarray:
        """Room for the rows so far. Room to spare costs no memory until it is written."""
        old = self._numbers
        if old is not None and not self._borrowed and len(old) >= self._rows and old.dtype == dtype:
            return old
        if self._rows > self._expected_rows:
            self._expected_rows = 2 * self._rows
        self._numbers, self._borrowed = np.zeros(self._expected_rows, dtype), False
        if old is not None:
            self._numbers[: min(filled, len(old))] = old[:filled]
        return self._numbers

    def _categories(self, plan: ColumnType) -> pd.Categorical:
        kept = []
        for _, words in self._words:
            missing = as_bools(pc.is_in(words.values, _MISSING_TEXT))
            missing = words.missing if plan.strict_missing else missing
            kept.append(~missing if words.declared else ~missing & (words.counts > 0))
        values = [
            words.values if keep.all() else words.values.filter(keep)
            for (_, words), keep in zip(self._words, kept, strict=True)
        ]
        merged = pa.chunked_array(values, pa.large_string()).combine_chunks().dictionary_encode()
        labels, positions = merged.dictionary, merged.indices.to_numpy()
        if len(labels) <= _MAX_SORTED:
            order = pc.sort_indices(labels).to_numpy()
            labels, positions = labels.take(order), np.argsort(order)[positions]
        codes = np.full(self._rows, -1, np.min_scalar_type(-len(labels) - 2))
        done = 0
        for (start, words), keep, part in zip(self._words, kept, values, strict=True):
            lookup = np.full(len(keep) + 1, -1, codes.dtype)
            lookup[:-1][keep] = positions[done : done + len(part)]
            codes[start : start + len(words)] = lookup[words.codes]
            done += len(part)
        # The public constructor would make a Python object of each label to see that they differ.
        dtype = pd.CategoricalDtype._from_fastpath(pd.Index(pd.array(labels, "str")), False)
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def _numbers(words: TextCells, plan: ColumnType) -> np.ndarray:
    if plan.dtype is not None and plan.dtype.kind in "iu":
        integers = words.spellings.integers(plan.mark)
        assert integers is not None
        return integers[words.codes]
    return np.append(words.spellings.numbers(plan.mark), np.nan)[words.codes]
