"""Who takes part: each site's card, signed by its own key, and the roster of all cards."""

import hashlib
import json
import textwrap
from functools import cached_property
from typing import Annotated, Self, TypeAlias

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, x25519
from pydantic import AfterValidator, Field, field_validator, model_validator

from fedfair.deployment.toml_files import TomlFile
from fedfair.federation.questions import MAX_SITES

SIGNING = ec.ECDSA(hashes.SHA256())


def fingerprint(digest: bytes) -> str:
    """128 bits of a digest, in groups that two people can compare over the phone."""
    return "-".join(textwrap.wrap(digest[:16].hex(), 4))


def statement(name: str, hub: str, identity_key: str, mask_key: str) -> bytes:
    """What a site signs."""
    return json.dumps(["fedfair card", name, hub, identity_key, mask_key]).encode()


def is_signed(key: ec.EllipticCurvePublicKey, signature: bytes, content: bytes) -> bool:
    try:
        key.verify(signature, content, SIGNING)
    except InvalidSignature:
        return False
    return True


def _site_name(name: str) -> str:
    if not (0 < len(name) <= 64 and name.isprintable() and name == name.strip()):
        raise ValueError("a site's name has 1 to 64 printable characters, and no space at its ends")
    return name


SiteName: TypeAlias = Annotated[str, AfterValidator(_site_name)]


class Card(TomlFile):
    """A site's name and public keys. One whose signature fails cannot be built."""

    name: SiteName
    hub: str
    """The fingerprint of the hub that the site was invited to."""
    identity_key: str
    """ECDSA P-384 in OpenSSH's form, as Flower's node authentication takes it."""
    mask_key: str = Field(pattern="^[0-9a-f]{64}$")
    signature: str

    @model_validator(mode="after")
    def _signed(self) -> Self:
        if not is_signed(self.identity, bytes.fromhex(self.signature), self.statement):
            raise ValueError("the card's signature does not match its content")
        return self

    @property
    def identity(self) -> ec.EllipticCurvePublicKey:
        try:
            key = serialization.load_ssh_public_key(self.identity_key.encode())
        except (UnsupportedAlgorithm, NotImplementedError):
            key = None
        if not isinstance(key, ec.EllipticCurvePublicKey) or key.curve.name != "secp384r1":
            raise ValueError("identity_key is not an ECDSA P-384 key")
        return key

    @property
    def mask(self) -> x25519.X25519PublicKey:
        return x25519.X25519PublicKey.from_public_bytes(bytes.fromhex(self.mask_key))

    @property
    def statement(self) -> bytes:
        return statement(self.name, self.hub, self.identity_key, self.mask_key)

    @property
    def fingerprint(self) -> str:
        return fingerprint(hashlib.sha256(self.statement).digest())


class Roster(TomlFile):
    cards: tuple[Card, ...] = Field(default=(), max_length=MAX_SITES)

    @field_validator("cards")
    @classmethod
    def _distinct_and_sorted(cls, cards: tuple[Card, ...]) -> tuple[Card, ...]:
        for what, distinct in {
            "name": len({card.name.casefold() for card in cards}),
            "identity key": len({card.identity.public_numbers().x for card in cards}),
            "mask key": len({card.mask_key for card in cards}),
        }.items():
            if distinct < len(cards):
                raise ValueError(f"two sites have the same {what}")
        return tuple(sorted(cards, key=lambda card: card.name))

    @property
    def names(self) -> list[str]:
        return [card.name for card in self.cards]

    @cached_property
    def fingerprint(self) -> str:
        statements = b"\n".join(card.statement for card in self.cards)
        return fingerprint(hashlib.sha256(statements).digest())

    def listing(self) -> str:
        lines = [f"  {card.fingerprint}  {card.name}" for card in self.cards]
        return "\n".join([f"Roster {self.fingerprint}", *lines])
