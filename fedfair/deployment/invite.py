"""What a site needs to know of its hub. It holds no secret."""

import ipaddress
import re
from typing import Annotated, TypeAlias

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from pydantic import AfterValidator, Field

from fedfair.deployment.roster import fingerprint
from fedfair.deployment.toml_files import TomlFile


def ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _host(host: str) -> str:
    if not ip_address(host) and not re.fullmatch(r"([a-z0-9-]{1,63}\.)*[a-z0-9-]{1,63}", host):
        raise ValueError("give a host name or an IP address alone, such as hub.example.org")
    return host


def _certificate(pem: str) -> str:
    x509.load_pem_x509_certificate(pem.encode())
    return pem


Host: TypeAlias = Annotated[str, AfterValidator(str.lower), AfterValidator(_host)]
Port: TypeAlias = Annotated[int, Field(ge=1, le=65535)]


class Invite(TomlFile):
    host: Host
    port: Port
    authority: Annotated[str, AfterValidator(_certificate)]
    """The certificate of the hub's own authority, the only one that a site trusts."""

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def fingerprint(self) -> str:
        authority = x509.load_pem_x509_certificate(self.authority.encode())
        return fingerprint(authority.fingerprint(hashes.SHA256()))
