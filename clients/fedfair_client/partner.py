"""Everything that leaves a site passes through here: roster, policy, masks, then the audit log."""

import logging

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
from fedfair_client.audit_log import AuditLog
from fedfair_client.folder import SiteFolder
from fedfair_client.policy import Policy
from fedfair_client.results import keep_model
from fedfair_client.rows import ResidentRows

_log = logging.getLogger("fedfair")


class Partner:
    """What it holds in memory only saves time: a new one gives the same replies."""

    def __init__(self, folder: SiteFolder) -> None:
        self._folder = folder
        self._rows = ResidentRows(folder)
        self._audit = AuditLog(folder.path)
        self._masker: Masker | None = None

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
            case Masked():
                masker, site = self._enter(question.session, policy)
                sums = respond(question.question, site)
                assert isinstance(sums, dict)
                return masker.mask(question, sums)
            case Unmasked(disclosure=Deliver() as delivery):
                _, site = self._enter(question.session, policy)
                options, runs = question.session.options, self._folder.path / "runs"
                comparison = keep_model(delivery.model, options, site, runs)
                return Receipt(comparison=comparison if policy.release_figures else None)
            case Unmasked():
                return question.disclosure.disclose(self._enter(question.session, policy)[1])
        raise refusal("This site answers only within a session, and sends sums only under masks.")

    def _greet(self, introduction: Introduce, policy: Policy) -> Greeting:
        roster = introduction.roster
        policy.require_sites(len(roster.cards))
        self._folder.consider(roster)
        self._masker = Masker(self._folder.name, self._folder.keys, roster)
        _log.info("A run begins, with roster %s: %s", roster.fingerprint, ", ".join(roster.names))
        self._rows.notice_changes()
        return self._masker.greeting(self._rows.open(introduction.options, policy)[1])

    def _enter(self, session: Session, policy: Policy) -> tuple[Masker, Site]:
        if self._masker is None or self._masker.roster.fingerprint != session.roster:
            roster = self._folder.roster()
            if roster is None:
                raise refusal("This site has accepted no roster yet. Give the command again.")
            self._masker = Masker(self._folder.name, self._folder.keys, roster)
        policy.require_sites(len(self._masker.roster.cards))
        site, digest = self._rows.open(session.options, policy)
        secret = self._masker.secret(session, digest)
        if site.secret != secret:
            site.forget()
            site.secret = secret
        return self._masker, site
