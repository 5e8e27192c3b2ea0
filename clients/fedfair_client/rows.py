"""A site's rows, read once and kept in memory, with only the columns that its policy allows."""

import gc
import hashlib
import json
import logging

from fedfair import __version__
from fedfair.data.names import column_key
from fedfair.data.own_columns import OwnColumns
from fedfair.data.reading.parts import parts_of, sha256_of
from fedfair.data.sites import Site, open_site
from fedfair.errors import FedfairError, refusal
from fedfair.federation.wire import Value
from fedfair.options.training import DataOptions
from fedfair_client.declaration import FILE as DECLARED
from fedfair_client.declaration import UNREADABLE, Declaration
from fedfair_client.folder import SiteFolder
from fedfair_client.policy import Policy

_log = logging.getLogger("fedfair")


class ResidentRows:
    def __init__(self, folder: SiteFolder) -> None:
        self._folder = folder
        self._key: tuple = ()
        self._stamps: list[tuple[int, ...]] = []
        self._opened: tuple[Site, str] | None = None
        self._has_read = False
        self.declaration: Declaration | None = None
        """Of the rows that are open, in a private run."""

    def notice_changes(self) -> None:
        """Called as a run begins. A file that is replaced during a run does not disturb it."""
        if self._stamps != self._current_stamps():
            self._opened = None

    def open(
        self, options: Value | None, policy: Policy, *, private: bool = False
    ) -> tuple[Site, str]:
        """The site, and a digest of everything here on which its answers depend."""
        if not isinstance(options, DataOptions | None):
            raise refusal("A message is malformed: its options are not a run's options.")
        # Once the columns are pinned, nothing that the hub says changes how the file is read.
        pinned = self._pinned() if private else None
        key = (
            (pinned or options or DataOptions()).digest,
            private,
            policy.columns,
            policy.withhold,
            policy.honest_sites,
            policy.caps,
        )
        if self._opened is None or key != self._key:
            self._opened = None
            self._key, self._stamps = key, self._current_stamps()
            self.declaration = pinned or (
                self._declared(options or DataOptions(), policy) if private else None
            )
            self._opened = self._read(options, policy)
        return self._opened

    def pin(self, options: DataOptions, policy: Policy) -> None:
        """Keep the open rows' declaration for all later runs, with the values of a new group."""
        if not (declared := self.declaration):
            return
        if not (pinned := self._pinned()):
            self._key = declared.digest, *self._key[1:]
        elif new := pinned.undeclared(options):
            values = self._declared(options, policy).said.values or {}
            values = {key: values.get(key, ()) for key in new} | (pinned.said.values or {})
            declared = pinned.but(said=pinned.said.but(values=values))
        else:
            return
        path = self._folder.path / DECLARED
        declared.write(path, "What private runs may know without noise. Delete it to declare anew.")
        _log.warning("Pinned its columns. Review %s.", path)
        if traits := declared.traits_besides(options, policy.protected):
            _log.warning(
                "These may be protected attributes, and would be inputs: %s. To refuse that, list "
                "them under `protected` in policy.toml.",
                ", ".join(traits),
            )

    def _declared(self, options: DataOptions, policy: Policy) -> Declaration:
        self._make_room()
        # A coordinator could name a finer column than the customer's, so the site's find prevails.
        site, time = self._as_found(options.but(customer=None), policy), self._folder.settings.time
        if options.customer and not site.customers:
            site = self._as_found(options, policy)
        return Declaration.of(site, options, time and self._own(policy).shared_name(time))

    def _pinned(self) -> Declaration | None:
        """The declaration, unless site.toml has since named another customer or time."""
        if not (pinned := Declaration.read_if_any(self._folder.path / DECLARED)):
            return None
        settings, own = self._folder.settings, self._own(Policy())
        for named, declared in (settings.customer, pinned.customer), (settings.time, pinned.time):
            if named and column_key(own.shared_name(named)) != column_key(declared or "none"):
                return None
        return pinned

    def _own(self, policy: Policy) -> OwnColumns:
        settings = self._folder.settings
        return OwnColumns(
            settings.customer,
            settings.rename,
            settings.values,
            settings.keep,
            policy.allows_column,
            policy.withhold,
        )

    def _as_found(self, options: DataOptions | None, policy: Policy) -> Site:
        data, *test = self._folder.files
        return open_site(
            self._folder.name, data, options, test=test[0] if test else None, own=self._own(policy)
        )

    def _make_room(self) -> None:
        """An earlier reading may still hold its memory and its scratch file."""
        if self._has_read:
            gc.collect()
        self._has_read = True

    def _read(self, options: DataOptions | None, policy: Policy) -> tuple[Site, str]:
        self._make_room()
        if self.declaration:
            # Never the rows as found: there one cell can change how a whole column is read.
            site = self.declaration.opened(self._folder.name, self._folder.files, self._own(policy))
            site.caps = policy.caps
        else:
            site = self._as_found(options, policy)
        _log.info(
            "Read %s rows. The customer's column: %s.",
            site.table.rows,
            site.customer_column or "none",
        )
        digests = [sha256_of(file) for file in self._folder.files]
        if self._stamps != self._current_stamps():
            raise refusal("Its data was being written as it was read. Give the command again.")
        declared = self.declaration and [self.declaration.digest, policy.honest_sites, policy.caps]
        settings = self._folder.settings.digest
        facts = [__version__, digests, policy.columns, policy.withhold, settings, declared]
        return site, hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def _current_stamps(self) -> list[tuple[int, ...]]:
        try:
            stats = [part.stat() for file in self._folder.files for part in parts_of(file)]
        except OSError as error:
            raise FedfairError(
                f"Could not open {error.filename}: {error.strerror}. Put it back, or change "
                f"{self._folder.path / 'site.toml'}.",
                shareable=UNREADABLE,
            ) from error
        return [(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
