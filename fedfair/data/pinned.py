"""A table that is read by kinds fixed in advance, so that no cell can change how it answers."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from fedfair.data.dates import DateOrder, days_of
from fedfair.data.names import column_key
from fedfair.data.shelf import ShelvedText
from fedfair.data.table import Kind, Table, Text
from fedfair.errors import refusal


class PinnedTable(Table):
    """A cell that does not fit its kind is missing, and so is a column that the file lacks."""

    forgiving = True

    def __init__(
        self,
        table: Table,
        kinds: Mapping[str, Kind],
        date_orders: Mapping[str, DateOrder],
        fits: Mapping[str, Callable[[str], bool]],
    ) -> None:
        """`fits` says, for some columns by key, which labels they may hold."""
        super().__init__(pd.DataFrame(columns=list(kinds)), table.source)
        self.rows, self._rows = table.rows, slice(0, table.rows)
        self._pinned = {column_key(name): kind for name, kind in kinds.items()}
        self.unfit: dict[str, int] = {}
        """For the site's own log: how many cells of a column were made missing."""
        for key, kind in self._pinned.items():
            if key not in table or kind == "empty":
                self._parsed[key] = np.broadcast_to(np.nan, table.rows)
            elif key not in fits and _stays(table, key, kind):
                self._parsed[key] = table._whole(key)
            else:
                text, order = table.text(key), date_orders.get(key)
                self._parsed[key] = column = _fitted(text, kind, order, fits.get(key))
                if cells := _gaps(column) - _gaps(text):
                    self.unfit[key] = cells

    def kind(self, name: str) -> Kind:
        self._whole(name)
        return self._pinned[column_key(name)]

    def numbers(self, name: str) -> np.ndarray:
        if self.kind(name) == "text":
            raise refusal(f"Its column {name!r} holds text, not numbers.")
        if _is_typed(self, name):
            return super().numbers(name)
        text = self.text(name)
        return text.lookup(
            pd.to_numeric(np.array(text.labels, object), errors="coerce").astype(float), np.nan
        )

    def periods(self, name: str, order: DateOrder | None = None) -> np.ndarray:
        return self.numbers(name).astype(np.float64)


def _is_typed(table: Table, key: str) -> bool:
    return not isinstance(table._whole(key), Text | ShelvedText)


def _stays(table: Table, key: str, kind: Kind) -> bool:
    if _is_typed(table, key):
        return kind in ("number", "date")
    return kind != "date"


def _fitted(
    text: Text, kind: Kind, order: DateOrder | None, fits: Callable[[str], bool] | None
) -> np.ndarray | Text:
    if kind == "date":
        return text.lookup(days_of(text.labels, order), np.nan)
    if fits:
        codes = [at if fits(label) else -1 for at, label in enumerate(text.labels)]
        return Text(text.lookup(np.array(codes, np.int32), -1), text.labels)
    return text


def _gaps(column: np.ndarray | Text) -> int:
    return int((column.codes < 0 if isinstance(column, Text) else np.isnan(column)).sum())
