"""A site's private keys, and files that only their owner can read."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, x25519
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
    load_ssh_private_key,
)

from fedfair.deployment.roster import SIGNING, Card, statement
from fedfair.deployment.toml_files import from_user
from fedfair.errors import FedfairError
from fedfair.storage.formats import damaged
from fedfair.storage.outputs import new_file


@dataclass(frozen=True)
class SiteKeys:
    identity: ec.EllipticCurvePrivateKey
    """Signs the card and every request to the hub."""
    mask: x25519.X25519PrivateKey
    """Agrees a key with each other site."""

    @classmethod
    def generate(cls) -> Self:
        return cls(ec.generate_private_key(ec.SECP384R1()), x25519.X25519PrivateKey.generate())

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(
            read_key(folder / "identity.key", ec.EllipticCurvePrivateKey, load_ssh_private_key),
            read_key(folder / "mask.key", x25519.X25519PrivateKey),
        )

    def write(self, folder: Path) -> None:
        write_key(folder / "identity.key", self.identity, PrivateFormat.OpenSSH)
        write_key(folder / "mask.key", self.mask)

    def card(self, name: str, hub: str) -> Card:
        public = self.identity.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
        fields = {
            "name": name,
            "hub": hub,
            "identity_key": public.decode(),
            "mask_key": self.mask.public_key().public_bytes_raw().hex(),
        }
        signature = self.identity.sign(statement(**fields), SIGNING).hex()
        return from_user(Card, **fields, signature=signature)


def write_key(path: Path, key: Any, form: PrivateFormat = PrivateFormat.PKCS8) -> None:
    with new_file(path, overwrite=True) as draft:
        draft.touch(mode=0o600)
        draft.write_bytes(key.private_bytes(Encoding.PEM, form, NoEncryption()))


def read_key(path: Path, kind: Any, load: Callable[..., Any] = load_pem_private_key) -> Any:
    if not path.is_file():
        raise FedfairError(f"{path} is missing. Restore it from a copy.")
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise FedfairError(f"Other users can reach {path}. Make it its owner's alone (chmod 600).")
    try:
        key = load(path.read_bytes(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise damaged(path, "it holds no private key") from error
    if not isinstance(key, kind):
        raise damaged(path, "it holds another kind of key")
    return key
