"""Everything that leaves a site passes through here: policy, purpose, gate, masks, audit log."""

import logging
from typing import NamedTuple

from fedfair.data.sites import Site
from fedfair.deployment.handover import Deliver, Present, Receipt, RollCall
from fedfair.deployment.masks import (
    Greeting,
    Introduce,
    Masked,
    Masker,
    Session,
    Unmasked,
)
from fedfair.errors import refusal
from fedfair.federation.apps import question_in, shareable_reason
from fedfair.federation.questions import Disclosure, Question, Sums, respond
from fedfair.federation.wire import MAX_MESSAGE_BYTES, Value, encode
from fedfair.options.training import DataOptions
from fedfair.privacy.accounting import noise_share
from fedfair.schema.description import Describe
from fedfair_client.audit_log import AuditLog
from fedfair_client.declaration import FILE as DECLARED
from fedfair_client.folder import SiteFolder
from fedfair_client.gate import Gate
from fedfair_client.ledger import Ledger
from fedfair_client.policy import Policy
from fedfair_client.purpose import Purpose, pinned_purpose, require_purpose
from fedfair_client.results import keep_model, noisy_comparison
from fedfair_client.rows import ResidentRows

_log = logging.getLogger("fedfair")


class _Access(NamedTuple):
    """What a question of a session gets, once the site has let it in."""

    masker: Masker
    site: Site
    gate: Gate | None
    """In a private run."""


class Partner:
    """What it holds in memory only saves time: a new one gives the same replies."""

    def __init__(self, folder: SiteFolder) -> None:
        self._folder = folder
        self._rows = ResidentRows(folder)
        self._ledger = Ledger(folder.path)
        self._audit = AuditLog(folder.path)
        self._masker: Masker | None = None
        self._logged: object = None

    def reply(self, received: bytes) -> bytes:
        question = None
        try:
            question = question_in(received)
            policy = self._folder.policy()
            reply = self._answer(question, policy)
            sent = encode(reply)
            if len(sent) > MAX_MESSAGE_BYTES:
                raise refusal(
                    f"Its reply has {len(sent):,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}. "
                    "Use fewer columns, or a smaller model."
                )
        except Exception as error:
            self._audit.refused(question, received, shareable_reason(error))
            raise
        self._audit.answered(question, received, reply, sent, keep_messages=policy.keep_messages)
        return sent

    def _answer(self, question: Question | Disclosure, policy: Policy) -> Sums | Value:
        policy.require_question(question)
        match question:
            case RollCall():
                return Present(card=self._folder.card.fingerprint)
            case Introduce():
                return self._greet(question, policy)
            case Masked(session=session):
                masker, site, gate = self._enter(session, policy, question.question)
                if gate:
                    share = noise_share(len(masker.roster.cards), policy.honest_sites)
                    return masker.mask(question, gate.answer(question.question, share))
                sums = respond(question.question, site)
                assert isinstance(sums, dict)
                return masker.mask(question, sums)
            case Unmasked(session=session, disclosure=Deliver(model=model)):
                _, site, gate = self._enter(session, policy, model)
                comparison = keep_model(model, session.options, site, self._folder.path / "runs")
                if gate and policy.release_figures:
                    return Receipt(comparison=noisy_comparison(model, gate))
                return Receipt(comparison=comparison if policy.release_figures else None)
            case Unmasked(session=session, disclosure=disclosure):
                _, site, gate = self._enter(session, policy, disclosure)
                if gate and type(disclosure) is not Describe:
                    raise refusal("In a private run it discloses only its pinned columns.")
                return disclosure.disclose(site)
        raise refusal("This site answers only within a session, and sends sums only under masks.")

    def _greet(self, introduction: Introduce, policy: Policy) -> Greeting:
        roster, options = introduction.roster, introduction.options
        allowance = introduction.allowance
        policy.require_sites(len(roster.cards))
        policy.require_consent(allowance)
        self._folder.consider(roster)
        self._masker = Masker(self._folder.name, self._folder.keys, roster)
        _log.info("A run begins, with roster %s: %s", roster.fingerprint, ", ".join(roster.names))
        self._ledger = Ledger(self._folder.path)
        self._rows.notice_changes()
        site, digest = self._rows.open(options, policy, private=bool(allowance))
        if isinstance(options, DataOptions):
            # Unless all is pinned first, asking for it day by day would show how the rows change.
            stated = Purpose.of_options(options, site.table.names)
            complete = bool(allowance and stated.groups)
            require_purpose(stated, self._folder.path, policy, pin=complete)
            self._rows.pin(options, policy)
            site, digest = self._rows.open(options, policy, private=bool(allowance))
        share = noise_share(len(roster.cards), policy.honest_sites)
        return self._masker.greeting(digest).but(noise_share=share)

    def _enter(self, session: Session, policy: Policy, asked: Value) -> _Access:
        masker, allowance = self._masker_for(session), session.allowance
        policy.require_sites(len(masker.roster.cards))
        policy.require_consent(allowance)
        site = self._site_for(session, policy, masker)
        self._log_once(self._agreed_purpose(session, policy, asked, site), session)
        if not allowance:
            return _Access(masker, site, None)
        assert self._rows.declaration
        time = self._rows.declaration.time
        gate = Gate(self._ledger, policy, site, time, session.digest, allowance)
        return _Access(masker, site, gate)

    def _masker_for(self, session: Session) -> Masker:
        if self._masker is None or self._masker.roster.fingerprint != session.roster:
            roster = self._folder.roster()
            if roster is None:
                raise refusal("This site has accepted no roster yet. Give the command again.")
            self._masker = Masker(self._folder.name, self._folder.keys, roster)
        return self._masker

    def _site_for(self, session: Session, policy: Policy, masker: Masker) -> Site:
        """The rows that the session began with, and the sites' secret."""
        if session.allowance and not (self._folder.path / DECLARED).exists():
            raise refusal("Its columns are to be declared anew. Give the command again.")
        site, digest = self._rows.open(session.options, policy, private=bool(session.allowance))
        secret = masker.secret(session, digest)
        if site.secret != secret:
            site.forget()
            site.secret = secret
        return site

    def _agreed_purpose(
        self, session: Session, policy: Policy, asked: Value, site: Site
    ) -> Purpose:
        """Of what is asked. The run's options were judged at the greeting, and read nothing."""
        folder, names = self._folder.path, site.table.names
        # Only a sum pins: a mistyped first run is stopped earlier, by the sites' descriptions.
        pin = isinstance(asked, Question) and not pinned_purpose(folder)
        if pin and isinstance(session.options, DataOptions):
            require_purpose(Purpose.of_options(session.options, names), folder, policy, pin=True)
        purpose = Purpose.of_question(asked, names)
        require_purpose(purpose, folder, policy, pin=pin)
        return purpose

    def _log_once(self, purpose: Purpose, session: Session) -> None:
        if not purpose.inputs or self._logged == (session.digest, purpose.inputs):
            return
        self._logged = session.digest, purpose.inputs
        epsilon = session.allowance.epsilon if session.allowance else None
        _log.info("Its purpose: %s; %s.", purpose, f"ε {epsilon:g}" if epsilon else "exact sums")
        self._audit.purpose = purpose.model_dump(exclude={"protected"}) | {"epsilon": epsilon}
