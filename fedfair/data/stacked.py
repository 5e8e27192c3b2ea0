"""Several tables as one, such as a site's rows and then its test rows."""

from collections.abc import Callable, Sequence

import numpy as np

from fedfair.data.dates import DateOrder
from fedfair.data.indexing import shared_out
from fedfair.data.names import column_key, missing_column
from fedfair.data.table import Kind, Table, Text

_NAN = np.float32("nan")


class Stacked(Table):
    """The rows of several tables, one after another. A column that one lacks is missing there."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables, self.source = tables, tables[0].source
        first: dict[str, str] = {}
        for name in (name for table in tables for name in table.names):
            first.setdefault(column_key(name), name)
        self.names = list(first.values())
        self.rows, self.forgiving = sum(table.rows for table in tables), tables[0].forgiving

    def __contains__(self, name: str) -> bool:
        return any(name in table for table in self._tables)

    def take(self, rows: np.ndarray | slice) -> Table:
        """The positions must ascend."""
        shares = shared_out(rows, np.cumsum([0, *(table.rows for table in self._tables)]))
        return Stacked([table.take(own) for table, own in zip(self._tables, shares, strict=True)])

    def dealt(self, shares: Sequence[np.ndarray]) -> list[Table]:
        return list(map(self.take, shares))

    def without(self, names: Sequence[str]) -> Table:
        return Stacked([table.without(names) for table in self._tables])

    def kind(self, name: str) -> Kind:
        kinds = (table.kind(name) for table in self._having(name))
        return next((kind for kind in kinds if kind != "empty"), "empty")

    def unit(self, name: str) -> str | None:
        return next(filter(None, (table.unit(name) for table in self._tables)), None)

    def numbers(self, name: str) -> np.ndarray:
        return self._joined(name, lambda table: table.numbers(name))

    def periods(self, name: str, order: DateOrder | None = None) -> np.ndarray:
        order = self.date_order(name) or order
        return self._joined(name, lambda table: table.periods(name, order))

    def identifiers(self, name: str) -> np.ndarray | None:
        found = [one.identifiers(name) if name in one else None for one in self._tables]
        kept = [one for one in found if one is not None]
        return np.concatenate(kept) if len(kept) == len(found) else None

    def date_order(self, name: str) -> DateOrder | None:
        orders = {table.date_order(name) for table in self._having(name)} - {None}
        return orders.pop() if len(orders) == 1 else None

    def time_kind(self, name: str) -> str | None:
        return next(filter(None, (table.time_kind(name) for table in self._having(name))), None)

    def placeholder_times(self, name: str) -> list[str]:
        found = (table.placeholder_times(name) for table in self._having(name))
        return list(dict.fromkeys(value for values in found for value in values))

    def text(self, name: str) -> Text:
        known: dict[str, int] = {}

        def codes(table: Table) -> np.ndarray:
            text = table.text(name)
            shared = [known.setdefault(label, len(known)) for label in text.labels]
            return text.lookup(np.array(shared, np.int32), -1)

        return Text(self._joined(name, codes, np.int32(-1)), list(known))

    def _joined(
        self, name: str, read: Callable[[Table], np.ndarray], missing: np.generic = _NAN
    ) -> np.ndarray:
        self._having(name)
        parts = [read(one) if name in one else np.full(one.rows, missing) for one in self._tables]
        return np.concatenate(parts)

    def _having(self, name: str) -> list[Table]:
        if name not in self:
            raise missing_column(name, self.names, self.source)
        return [table for table in self._tables if name in table]
