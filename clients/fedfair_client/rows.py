"""A site's rows, read once and kept in memory, with only the columns that its policy allows."""

import hashlib
import json
import logging
from collections.abc import Hashable
from pathlib import Path

from fedfair import __version__
from fedfair.data.own_columns import OwnColumns
from fedfair.data.sites import Site, open_site
from fedfair.errors import FedfairError, refusal
from fedfair.federation.wire import Value
from fedfair.options.training import DataOptions
from fedfair_client.folder import SiteFolder
from fedfair_client.policy import Policy

_log = logging.getLogger("fedfair")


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
        if not isinstance(options, DataOptions | None):
            raise refusal("A message is malformed: its options are not a run's options.")
        key = (options and options.digest, policy.columns, policy.withhold)
        if self._opened is None or key != self._key:
            self._opened = None
            self._key, self._stamps = key, self._current_stamps()
            self._opened = self._read(options, policy)
        return self._opened

    def _read(self, options: DataOptions | None, policy: Policy) -> tuple[Site, str]:
        data, *test = self._folder.files
        settings = self._folder.settings
        own = OwnColumns(
            settings.customer,
            settings.rename,
            settings.values,
            settings.keep,
            policy.allows_column,
            policy.withhold,
        )
        site = open_site(self._folder.name, data, options, test=test[0] if test else None, own=own)
        _log.info(
            "Read %s rows. The customer's column: %s.",
            site.table.rows,
            site.customer_column or "none",
        )
        digests = [_digest(file) for file in self._folder.files]
        if self._stamps != self._current_stamps():
            raise refusal("Its data was being written as it was read. Give the command again.")
        facts = json.dumps([__version__, digests, policy.columns, policy.withhold, settings.digest])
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
