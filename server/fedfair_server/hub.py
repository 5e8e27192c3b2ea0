"""The coordinator's folder: its settings, certificates, roster and journals."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Self

from fedfair.deployment.invite import Host, Invite, Port, ip_address
from fedfair.deployment.roster import Card, Roster
from fedfair.deployment.toml_files import TomlFile, from_user, in_use_by_one, require_new
from fedfair.errors import FedfairError
from fedfair.storage.outputs import new_folder
from fedfair_server import certificates

_ROSTER_COMMENT = "The admitted sites. Change it with `fedfair-server admit` and `remove`."


class HubSettings(TomlFile):
    listen: Host
    port: Port


class Hub:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        if not (self.folder / "hub.toml").exists():
            raise FedfairError(
                f"{self.folder} is not a hub: it has no hub.toml. Check the path, or make one "
                "with `fedfair-server init`."
            )
        self.settings = HubSettings.read(self.folder / "hub.toml")
        self.invite = Invite.read(self.folder / "invite.toml")
        self.roster = Roster.read(self.folder / "roster.toml")

    @classmethod
    def create(cls, folder: str | Path, host: str, port: int, listen: str | None = None) -> Self:
        require_new(Path(folder))
        with new_folder(folder, marker="hub.toml") as draft:
            draft.chmod(0o700)
            invite = from_user(
                Invite, host=host, port=port, authority=certificates.new_authority(draft)
            )
            settings = from_user(HubSettings, listen=listen or _address_for(invite.host), port=port)
            certificates.issue(draft, invite.authority, invite.host)
            invite.write(draft / "invite.toml", "Send this to each partner. It holds no secret.")
            settings.write(draft / "hub.toml", "Where the gateway listens while a run lasts.")
            Roster().write(draft / "roster.toml", _ROSTER_COMMENT)
        return cls(folder)

    def admit(self, paths: Sequence[str | Path]) -> None:
        """Add these cards, all or none."""
        with self.alone():
            cards = {card.name.casefold(): card for card in self._reread().cards}
            for path in paths:
                card = Card.read(Path(path))
                if card.hub != self.invite.fingerprint:
                    raise FedfairError(
                        f"{path} was made from another hub's invite. Send {card.name} "
                        f"{self.folder / 'invite.toml'}, and ask for a new card."
                    )
                if cards.setdefault(card.name.casefold(), card).statement != card.statement:
                    raise FedfairError(
                        f"{path}: another card already has the name {card.name!r}. To replace "
                        "it, first use `fedfair-server remove`."
                    )
            self._save(list(cards.values()))

    def remove(self, names: Sequence[str]) -> None:
        with self.alone():
            roster = self._reread()
            for name in names:
                if name not in roster.names:
                    admitted = ", ".join(roster.names) or "none"
                    raise FedfairError(f"No site is named {name!r}. Admitted: {admitted}.")
            self._save([card for card in roster.cards if card.name not in names])

    def renew(self) -> None:
        certificates.issue(self.folder, self.invite.authority, self.invite.host)

    def expiry(self) -> datetime:
        return certificates.expiry(self.folder, self.invite.authority)

    def journal_path(self, job: str) -> Path:
        return self.folder / f"{job}.journal"

    def alone(self) -> AbstractContextManager[None]:
        """Keeps a second run, or a change of the roster, away from a run under way."""
        return in_use_by_one(self.folder)

    def _reread(self) -> Roster:
        return Roster.read(self.folder / "roster.toml")

    def _save(self, cards: list[Card]) -> None:
        self.roster = from_user(Roster, cards=cards)
        self.roster.write(self.folder / "roster.toml", _ROSTER_COMMENT)


def _address_for(host: str) -> str:
    """A hub named by a loopback address listens there alone. Any other listens everywhere."""
    address = ip_address("127.0.0.1" if host == "localhost" else host)
    if address and address.is_loopback:
        return str(address)
    return "::" if address and address.version == 6 else "0.0.0.0"
