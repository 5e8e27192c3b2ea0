"""Encode one row without a DataFrame, as a service needs it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fedfair.data.names import column_key
from fedfair.data.row import RowTable, plain_number
from fedfair.errors import FedfairError
from fedfair.schema.columns import Column, require_columns
from fedfair.schema.inputs import Input

_KEPT_LABELS = 50_000


class RowEncoder:
    """Threads may share one. `columns` are all that are read: the inputs', and any group's."""

    def __init__(self, inputs: Sequence[Input], columns: Sequence[Column]) -> None:
        self._inputs, self._columns = inputs, columns
        self._needed = {column_key(column.name) for column in columns if not column.optional}
        self._text = {column.name for column in columns if column.kind == "text"}
        self._steps = [
            (column_key(one.column.name), one.column.kind == "text", one.column.dates, one)
            for one in inputs
        ]
        self._by_gap_code = [
            (inputs[at[0]].column, np.array(at))
            for code in {one.column.missing for one in inputs} - {None}
            if (at := [i for i, one in enumerate(inputs) if _gap_code(one.column) == code])
        ]
        self._places: dict[tuple[str, str], float] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """The labels that it has seen stay out of a pickle."""
        return RowEncoder, (self._inputs, self._columns)

    def encoded(self, row: Mapping[str, Any]) -> tuple[RowTable, np.ndarray]:
        """As one of `Model.batches`."""
        table, values = RowTable(row, self._text), []
        if not table.cells.keys() >= self._needed:
            require_columns(self._columns, table)
        for key, is_text, dates, one in self._steps:
            cell = table.cells.get(key)
            if is_text and type(cell) is str:
                if (value := self._places.get((key, cell))) is None:
                    if len(self._places) >= _KEPT_LABELS:
                        self._places.clear()
                    value = self._places[key, cell] = _read(one, table)
            elif is_text or dates or (value := plain_number(cell)) is None:
                value = _read(one, table)
            values.append(value)
        inputs = np.array(values, np.float32)
        for column, at in self._by_gap_code:
            inputs[at[column.stands_for_gap(inputs[at])]] = np.nan
        return table, inputs[None]


def _gap_code(column: Column) -> str | None:
    return column.missing if column.kind == "number" else None


def _read(one: Input, table: RowTable) -> float:
    column = one.column
    value = float(one.encode(column.read(table))[0])
    if (
        column.unit
        and column.name in table
        and (fault := column.other_unit(table.unit(column.name)))
    ):
        raise FedfairError(f"In the row, {fault}. Convert it to that unit.")
    return value
