"""A site's rows, read once and kept in memory, with only the columns that its policy allows."""

import hashlib
import json
from collections.abc import Hashable
from pathlib import Path

import numpy as np

from fedfair import __version__
from fedfair.data.dates import DateOrder
from fedfair.data.sites import Site, open_site
from fedfair.data.table import Kind, Table, Text
from fedfair.errors import FedfairError, refusal
from fedfair.federation.wire import Value
from fedfair.options import Options
from fedfair_client.folder import SiteFolder
from fedfair_client.policy import Policy


class AllowedColumns(Table):
    """A table that lists only the allowed columns, and says why when asked for another."""

    def __init__(self, whole: Table, policy: Policy) -> None:
        self._table, self._policy = whole, policy
        self.source, self.rows = whole.source, whole.rows
        self.names = [name for name in whole.names if policy.allows_column(name)]

    def __contains__(self, name: str) -> bool:
        return self._policy.allows_column(name) and name in self._table

    def take(self, rows: np.ndarray) -> Table:
        return AllowedColumns(self._table.take(rows), self._policy)

    def kind(self, name: str) -> Kind:
        return self._table.kind(self._allowed(name))

    def unit(self, name: str) -> str | None:
        return self._table.unit(self._allowed(name))

    def numbers(self, name: str) -> np.ndarray:
        return self._table.numbers(self._allowed(name))

    def text(self, name: str) -> Text:
        return self._table.text(self._allowed(name))

    def periods(self, name: str, order: DateOrder | None = None) -> np.ndarray:
        return self._table.periods(self._allowed(name), order)

    def date_order(self, name: str) -> DateOrder | None:
        return self._table.date_order(self._allowed(name))

    def time_kind(self, name: str) -> str | None:
        return self._table.time_kind(self._allowed(name))

    def placeholder_times(self, name: str) -> list[str]:
        return self._table.placeholder_times(self._allowed(name))

    def _allowed(self, name: str) -> str:
        if not self._policy.allows_column(name):
            raise refusal(
                f"Its policy does not allow the column {name!r}. Leave it out with --drop, or ask "
                "the site to allow it in its policy.toml."
            )
        return name


def restricted(site: Site, policy: Policy, folder: SiteFolder) -> Site:
    for name in policy.withhold:
        # A misspelt name would otherwise leave the real column open.
        if name not in site.table:
            raise FedfairError(
                f"{folder.path / 'policy.toml'} withholds {name!r}, but {site.table.source} has no "
                "such column. Correct the name, or take it out.",
                shareable="Its policy.toml does not fit its data. Its own log has the cause.",
            )
    if policy.columns != "all" or policy.withhold:
        site.table = AllowedColumns(site.table, policy)
    return site


class ResidentRows:
    def __init__(self, folder: SiteFolder) -> None:
        self._folder = folder
        self._key: Hashable = None
        self._stamps: list[tuple[int, ...]] = []
        self._opened: tuple[Site, str] | None = None

    def notice_changes(self) -> None:
        """Called as a run begins. A file that is replaced during a run does not disturb it."""
        if self._stamps != self._current_stamps():
            self._opened = None

    def open(self, options: Value | None, policy: Policy) -> tuple[Site, str]:
        """The site, and a digest of everything here on which its answers depend."""
        if not isinstance(options, Options | None):
            raise refusal("A message is malformed: its options are not a run's options.")
        key = (options and options.digest, policy.columns, policy.withhold)
        if self._opened is None or key != self._key:
            self._opened = None
            self._key, self._stamps = key, self._current_stamps()
            self._opened = self._read(options, policy)
        return self._opened

    def _read(self, options: Options | None, policy: Policy) -> tuple[Site, str]:
        data, *test = self._folder.files
        site = open_site(self._folder.name, data, options, test=test[0] if test else None)
        site = restricted(site, policy, self._folder)
        digests = [_digest(file) for file in self._folder.files]
        if self._stamps != self._current_stamps():
            raise refusal("Its data was being written as it was read. Give the command again.")
        facts = json.dumps([__version__, digests, policy.columns, policy.withhold])
        return site, hashlib.sha256(facts.encode()).hexdigest()

    def _current_stamps(self) -> list[tuple[int, ...]]:
        try:
            stats = [part.stat() for file in self._folder.files for part in _parts(file)]
        except OSError as error:
            raise FedfairError(
                f"Could not open {error.filename}: {error.strerror}. Put it back, or change "
                f"{self._folder.path / 'site.toml'}.",
                shareable="It cannot open its data. Its own log has the cause.",
            ) from error
        return [(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]


def _parts(file: Path) -> list[Path]:
    return sorted(part for part in file.rglob("*") if part.is_file()) if file.is_dir() else [file]


def _digest(file: Path) -> list[str]:
    digests = []
    for part in _parts(file):
        with part.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return digests
