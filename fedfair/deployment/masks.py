"""Pairwise masks that cancel in the total (Bonawitz et al. 2017, without recovery of dropouts).

Each pair of sites agrees a key by X25519. From it and the whole question they draw one AES-CTR
stream, which one adds to its sums and the other subtracts, modulo 2^64. The question includes the
roster, a tag of every site's data and a nonce. So no state is needed to keep a mask from covering
two different answers, and a site can restart at any time.
"""

import secrets
from typing import Any, NoReturn, TypeVar

import flwr
import numpy as np
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap
from pydantic import Field

from fedfair import progress
from fedfair.data.sites import Site
from fedfair.deployment.keys import SiteKeys
from fedfair.deployment.roster import Roster
from fedfair.errors import FedfairError, refusal
from fedfair.federation.messages import quoted
from fedfair.federation.questions import (
    Disclosure,
    Exchange,
    Question,
    Sums,
    collect_as,
    relayed,
)
from fedfair.federation.wire import Value
from fedfair.options.privacy import Epsilon

T = TypeVar("T")
_ZERO = "masked zero"


class ControlRequest(Disclosure):
    """A request that a site's program answers from its keys and folder, not from its rows."""

    def disclose(self, site: Site) -> NoReturn:
        raise refusal("This site has no keys. Set it up with `fedfair-client init`.")


class Allowance(Value):
    """What a private run may spend."""

    epsilon: Epsilon
    job: str = Field(max_length=200)
    """It tells apart runs whose options are the same."""


class Introduce(ControlRequest, family="federation"):
    """The one round of set-up: here are the sites, and how the data is to be read."""

    roster: Roster
    options: Value | None
    allowance: Allowance | None = None
    """Without one, the run asks for exact sums."""


class Greeting(Value):
    data_tag: str
    """Changes with the site's data, and is keyed so as to say nothing else about it."""
    wrapped_secrets: dict[str, str]
    """From the roster's first site: the sites' shared secret, encrypted for each of the others."""
    flower: str | None = Field(default=None, max_length=64)
    """The site's version of Flower, which fedfair 0.1.0 did not say."""
    noise_share: float = Field(default=1, gt=0, le=1)


class Session(Value):
    """All that a site needs to answer. It travels with every question."""

    roster: str
    options: Value | None
    data_tags: dict[str, str]
    wrapped_secrets: dict[str, str]
    allowance: Allowance | None = None
    variance: float = 1
    """The sites' shares of the noise, added up. No site relies on it."""


class Masked(Question, family="federation"):
    session: Session
    nonce: str
    question: Question

    def answer(self, site: Site) -> NoReturn:
        raise refusal("A masked question needs a site's keys, and cannot be part of another.")


class Unmasked(ControlRequest, family="federation"):
    """A disclosure within a session. It is no sum, so no mask can hide it."""

    session: Session
    disclosure: Disclosure


def introduce(
    roster: Roster, options: Value | None, allowance: Allowance | None = None
) -> Exchange[Session]:
    greetings = yield from collect_as(
        Introduce(roster=roster, options=options, allowance=allowance), Greeting
    )
    _require_same_flower(greetings)
    return Session(
        roster=roster.fingerprint,
        options=options,
        data_tags={name: greeting.data_tag for name, greeting in greetings.items()},
        wrapped_secrets=greetings[roster.names[0]].wrapped_secrets,
        allowance=allowance,
        variance=sum(greeting.noise_share for greeting in greetings.values()),
    )


def _require_same_flower(greetings: dict[str, Greeting]) -> None:
    """Messages rest on names that Flower does not document, so only a patch release may differ."""
    ours, faults = flwr.__version__, []
    for name, greeting in greetings.items():
        if greeting.flower is None:
            faults.append(f"{name}: It runs an older fedfair. Have it install the hub's version.")
        elif greeting.flower != ours:
            differs = f"{name}: It runs Flower {quoted(greeting.flower)}, and the hub {ours}."
            if greeting.flower.split(".")[:2] == ours.split(".")[:2]:
                progress.note(differs)
            else:
                faults.append(f"{differs} Have it run `pip install flwr=={ours}` and restart.")
    if faults:
        raise FedfairError("\n".join(faults))


def masked(exchange: Exchange[T], session: Session) -> Exchange[T]:
    """The same exchange, with every sum asked for under masks."""

    def carry(question: Question | Disclosure) -> Exchange[Any]:
        if isinstance(question, Disclosure):
            return (yield Unmasked(session=session, disclosure=question))
        total = yield Masked(session=session, nonce=secrets.token_hex(16), question=question)
        if not np.array_equal(total.pop(_ZERO, None), 0):
            raise FedfairError(
                "The sites' masks did not cancel, so the total is noise and was not used. "
                "Check that all run the very same fedfair, then give the command again."
            )
        return total

    return relayed(exchange, carry)


class Masker:
    """One site's side of the masks, for one roster."""

    def __init__(self, name: str, keys: SiteKeys, roster: Roster) -> None:
        self.roster = roster
        self._name = name
        self._first = roster.names[0]
        self._own = _derive(keys.mask.private_bytes_raw(), f"own {roster.fingerprint}")
        self._pairs = {
            card.name: _derive(keys.mask.exchange(card.mask), f"pair {roster.fingerprint}")
            for card in roster.cards
            if card.name != name
        }

    def greeting(self, data_digest: str) -> Greeting:
        peers = self._pairs if self._name == self._first else {}
        secret = _derive(self._own, "secret")
        return Greeting(
            flower=flwr.__version__,
            data_tag=self._tag(data_digest),
            wrapped_secrets={
                peer: aes_key_wrap(_derive(key, "wrap"), secret).hex()
                for peer, key in peers.items()
            },
        )

    def secret(self, session: Session, data_digest: str) -> bytes:
        """The sites' shared secret, if the session is for this roster and for this very data."""
        if session.roster != self.roster.fingerprint:
            raise refusal("The question is for another roster than the one this site accepted.")
        if session.data_tags.get(self._name) != self._tag(data_digest):
            raise refusal(
                "Its data, its policy on columns or its fedfair changed after this run began. "
                "Give the command again, and the run starts afresh."
            )
        if self._name == self._first:
            return _derive(self._own, "secret")
        try:
            wrapped = bytes.fromhex(session.wrapped_secrets[self._name])
            return aes_key_unwrap(_derive(self._pairs[self._first], "wrap"), wrapped)
        except (KeyError, ValueError, InvalidUnwrap) as error:
            raise refusal(f"The sites' secret did not come from {self._first}.") from error

    def mask(self, question: Masked, sums: Sums) -> Sums:
        """The sums under masks, and a masked zero whose total shows whether they cancelled."""
        sums = sums | {_ZERO: np.array(0, np.int64)}
        names = sorted(sums)
        flat = np.concatenate([sums[name].ravel() for name in names])
        zeros = bytes(flat.nbytes)
        stream = np.empty(flat.size + 2, "<i8")  # The cipher wants a block of spare room.
        for peer, key in self._pairs.items():
            once = algorithms.AES(_derive(key, f"mask {question.digest}"))
            Cipher(once, modes.CTR(bytes(16))).encryptor().update_into(zeros, stream.data.cast("B"))
            (np.add if self._name < peer else np.subtract)(flat, stream[: flat.size], out=flat)
        ends = np.cumsum([sums[name].size for name in names], dtype=np.int64)
        parts = dict(zip(names, np.split(flat, ends), strict=False))
        return {name: parts[name].reshape(part.shape) for name, part in sums.items()}

    def _tag(self, data_digest: str) -> str:
        return _derive(self._own, f"data {data_digest}")[:16].hex()


def _derive(key: bytes, purpose: str) -> bytes:
    return HKDF(hashes.SHA256(), 32, salt=None, info=f"fedfair {purpose}".encode()).derive(key)
