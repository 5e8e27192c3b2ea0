"""A table that is read by kinds fixed in advance, so that no cell can change how it answers."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from fedfair.data.dates import DateOrder, days_of
from fedfair.data.names import column_key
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
        self.rows, self._pinned = (
            table.rows,
            {column_key(name): kind for name, kind in kinds.items()},
        )
        self.unfit: dict[str, int] = {}
        """For the site's own log: how many cells of a column were made missing."""
        for key, kind in self._pinned.items():
            self._parsed[key] = np.full(table.rows, np.nan)
            if key in table and kind != "empty":
                self._parsed[key] = _column(table, key, kind, date_orders.get(key), fits.get(key))
                if cells := _gaps(self._parsed[key]) - _gaps(table._whole(key)):
                    self.unfit[key] = cells

    def kind(self, name: str) -> Kind:
        self._whole(name)
        return self._pinned[column_key(name)]

    def numbers(self, name: str) -> np.ndarray:
        if self.kind(name) == "text":
            raise refusal(f"Its column {name!r} holds text, not numbers.")
        if not isinstance(self._whole(name), Text):
            return super().numbers(name)
        text = self.text(name)
        return text.lookup(
            pd.to_numeric(np.array(text.labels, object), errors="coerce").astype(float), np.nan
        )

    def periods(self, name: str, order: DateOrder | None = None) -> np.ndarray:
        return self.numbers(name).astype(np.float64)


def _column(
    table: Table, key: str, kind: Kind, order: DateOrder | None, fits: Callable[[str], bool] | None
) -> np.ndarray | Text:
    typed = not isinstance(table._whole(key), Text)
    if typed and not fits:
        return table.numbers(key) if kind in ("number", "date") else table.text(key)
    text = table.text(key)
    if kind == "date":
        return text.lookup(days_of(text.labels, order), np.nan)
    if fits:
        codes = [at if fits(label) else -1 for at, label in enumerate(text.labels)]
        return Text(text.lookup(np.array(codes, np.int32), -1), text.labels)
    return text


def _gaps(column: np.ndarray | Text) -> int:
    return int((column.codes < 0 if isinstance(column, Text) else np.isnan(column)).sum())
