"""What a site says of its own file, whatever the coordinator asks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from fedfair.data.names import column_key
from fedfair.data.reading.tables import read_table
from fedfair.data.table import Table
from fedfair.errors import FedfairError, refusal


@dataclass(frozen=True)
class OwnColumns:
    """A column may be called by its name in the file, or by its new one."""

    customer: str | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a column, what the consortium calls each of its values. An empty one is missing."""
    keep: Sequence[str] = ()
    """Columns that only look like people."""
    permits: Callable[[Sequence[str]], bool] = lambda names: True
    """Whether questions may use the column that goes by these names."""
    withheld: Sequence[str] = ()

    def shared_name(self, name: str) -> str:
        return _looked_up(self.rename, name)

    def own_name(self, name: str) -> str:
        return _looked_up({new: old for old, new in self.rename.items()}, name)

    def allows(self, name: str) -> bool:
        return self.permits([self.own_name(name), self.shared_name(name)])

    def customer_given(self, asked: str | None) -> str | None:
        """The site's own setting prevails, and the coordinator can name no withheld column."""
        if self.customer:
            return self.shared_name(self.customer)
        if column_key(asked or "") == "none":
            raise refusal(
                "Only a site can say that it has no customers: `customer = 'none'` in its "
                "site.toml."
            )
        return asked if asked and self.allows(asked) else None

    def translated(self, frame: pd.DataFrame) -> pd.DataFrame:
        known = {
            kind: {self.shared_name(name): one for name, one in frame.attrs.get(kind, {}).items()}
            for kind in ("units", "shelved", "from folders")
        }
        frame = frame.rename(columns=self.shared_name) if self.rename else frame
        frame.attrs |= known
        names = {column_key(name): name for name in frame.columns}
        if len(names) < frame.shape[1]:
            raise _misfit("its `rename` gives two columns the same name")
        for column, spellings in self.values.items():
            if name := names.get(column_key(self.shared_name(column))):
                mapped = frame[name].map(
                    lambda value, new=spellings: _looked_up(new, str(value)), "ignore"
                )
                again = read_table(pd.DataFrame({name: mapped.astype("str")}))
                frame[name] = again[name]
        return frame

    def require_fit(self, table: Table) -> None:
        """A misspelt name would otherwise leave the real column open, or as it was."""
        named = [*self.withheld, *self.rename, *self.values, *self.keep]
        named += [self.customer] if self.customer and column_key(self.customer) != "none" else []
        if absent := [name for name in named if self.shared_name(name) not in table]:
            raise _misfit(f"{table.source} has no column {absent[0]!r}")


def _looked_up(names: Mapping[str, str], name: str) -> str:
    key = column_key(name)
    return next((new for old, new in names.items() if column_key(old) == key), name)


def _misfit(cause: str) -> FedfairError:
    return FedfairError(
        f"This site's policy.toml or site.toml does not fit its data: {cause}. Correct that.",
        shareable="Its settings do not fit its data. Its own log has the cause.",
    )
