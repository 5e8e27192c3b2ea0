"""A site's folder: its settings, keys, policy and the roster that it has accepted."""

import logging
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field

from fedfair.deployment.invite import Invite
from fedfair.deployment.keys import SiteKeys
from fedfair.deployment.roster import Card, Roster
from fedfair.deployment.toml_files import TomlFile, from_user, require_new
from fedfair.errors import FedfairError, refusal
from fedfair.storage.formats import damaged
from fedfair.storage.outputs import new_folder
from fedfair_client.declaration import FILE as DECLARED
from fedfair_client.policy import Policy
from fedfair_client.purpose import OFFERED, Purpose, pin_purpose, pinned_purpose

_ROSTER, _OFFERED_ROSTER = "roster.toml", "offered-roster.toml"
_log = logging.getLogger("fedfair")


class SiteSettings(TomlFile):
    data: str
    test: str | None = None
    proxy: str | None = None
    """An HTTP proxy to tunnel through. Proxy variables in the environment are ignored."""
    customer: str | None = None
    time: str | None = None
    """Whose months each have a privacy budget, or "none"."""
    keep: tuple[str, ...] = ()
    rename: dict[str, str] = Field(default_factory=dict)
    values: dict[str, dict[str, Annotated[str, BeforeValidator(str)]]] = Field(default_factory=dict)


class SiteFolder:
    def __init__(self, folder: str | Path) -> None:
        self.path = Path(folder)
        if not (self.path / "site.toml").exists():
            raise FedfairError(
                f"{self.path} is not a site: it has no site.toml. Check the path, or make one "
                "with `fedfair-client init`."
            )
        self.settings = SiteSettings.read(self.path / "site.toml")
        self.invite = Invite.read(self.path / "invite.toml")
        self.card = Card.read(self.path / "card.toml")
        self.keys = SiteKeys.read(self.path)
        if self.keys.card(self.card.name, self.card.hub).statement != self.card.statement:
            raise damaged(self.path / "card.toml", "it does not belong to this folder's keys")
        if self.card.hub != self.invite.fingerprint:
            raise damaged(self.path / "invite.toml", "it is not from the hub on this site's card")

    @classmethod
    def create(
        cls,
        folder: str | Path,
        invite_path: str | Path,
        name: str,
        data: str | Path,
        test: str | Path | None = None,
        min_sites: int = 3,
        customer: str | None = None,
        time: str | None = None,
        *,
        exact: bool = False,
    ) -> Self:
        require_new(Path(folder))
        invite = Invite.read(Path(invite_path))
        for file in filter(None, [data, test]):
            if not Path(file).exists():
                raise FedfairError(f"{file} does not exist. Check the path.")
        # Not resolved: a link such as latest.csv should keep following its target.
        settings = SiteSettings(
            data=str(Path(data).absolute()),
            test=str(Path(test).absolute()) if test else None,
            customer=customer,
            time=time,
        )
        keys = SiteKeys.generate()
        card = keys.card(name, invite.fingerprint)
        with new_folder(folder, marker="site.toml") as draft:
            draft.chmod(0o700)
            keys.write(draft)
            card.write(draft / "card.toml", "Send this to the coordinator. It holds no secret.")
            invite.write(draft / "invite.toml", "The hub. Change its host or port if it moves.")
            settings.write(draft / "site.toml", "This site's files. Restart it after a change.")
            from_user(Policy, min_sites=min_sites, exact=exact).write_template(
                draft / "policy.toml"
            )
        return cls(folder)

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def files(self) -> list[Path]:
        """The data, then the test rows if they are apart. Relative paths start at the folder."""
        return [self.path / file for file in (self.settings.data, self.settings.test) if file]

    def fingerprints(self) -> str:
        hub = f"Hub   {self.invite.fingerprint}  {self.invite.address}"
        return f"{hub}\nCard  {self.card.fingerprint}  {self.name}"

    def policy(self) -> Policy:
        return Policy.read(self.path / "policy.toml")

    def roster(self) -> Roster | None:
        return Roster.read_if_any(self.path / _ROSTER)

    def offered_roster(self) -> Roster | None:
        return Roster.read_if_any(self.path / _OFFERED_ROSTER)

    def consider(self, roster: Roster) -> None:
        """Pin the first roster. Refuse any other until the operator has accepted it."""
        if self.card.statement not in [card.statement for card in roster.cards]:
            raise refusal("The roster does not hold this site's card.")
        pinned = self.roster()
        if pinned is None:
            self._pin(roster)
            _log.warning(
                "Pinned. Compare its fingerprint with your partners.\n%s", roster.listing()
            )
        elif pinned.fingerprint != roster.fingerprint:
            roster.write(self.path / _OFFERED_ROSTER, "Refused until it is accepted.")
            _log.warning("The hub offers a changed roster.\n%s", roster.listing())
            raise refusal(
                "The roster has changed since this site accepted it. Its operator should compare "
                "the new one with the partners, "
                f"then run `fedfair-client accept SITE {roster.fingerprint}`."
            )

    def offered_purpose(self) -> Purpose | None:
        return Purpose.read_if_any(self.path / OFFERED)

    def accept(self, fingerprint: str) -> str:
        """The roster or the purpose that is on offer, as it was accepted."""
        roster, purpose = self.offered_roster(), self.offered_purpose()
        if roster and roster.fingerprint == fingerprint.strip().lower():
            self._pin(roster)
            (self.path / _OFFERED_ROSTER).unlink()
            return roster.listing()
        if purpose and purpose.fingerprint == fingerprint.strip().lower():
            old = pinned_purpose(self.path) or Purpose()
            if (old.labels, old.positive) != (purpose.labels, purpose.positive):
                (self.path / DECLARED).unlink(missing_ok=True)  # It names the old label.
            pin_purpose(purpose, self.path)
            (self.path / OFFERED).unlink()
            return f"Purpose: {purpose}."
        offers = [roster.listing()] if roster else []
        offers += [f"Purpose {purpose.fingerprint}: {purpose}"] if purpose else []
        if not offers:
            raise FedfairError(f"No changed roster or purpose has been offered to {self.path}.")
        raise FedfairError("\n".join(["That is not the fingerprint on offer.", *offers]))

    def _pin(self, roster: Roster) -> None:
        roster.write(self.path / _ROSTER, "The partners that this site has accepted.")
