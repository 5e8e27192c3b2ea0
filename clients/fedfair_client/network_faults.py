"""Why a site cannot reach its hub, in words that its operator can act on."""

import errno
import socket
import ssl
from collections.abc import Iterator

import httpx

from fedfair.deployment.http import Refused
from fedfair.errors import FedfairError
from fedfair.federation.messages import quoted
from fedfair_client.folder import SiteFolder

_BETWEEN_RUNS = "It listens only while a run lasts."
_NOT_YET_VALID, _EXPIRED = 9, 10  # OpenSSL's codes.


class Unreachable(FedfairError):
    """Nothing answers at the hub's address, which is usual between runs."""


def explained(error: httpx.TransportError, folder: SiteFolder) -> Refused | Unreachable:
    """Refused means that somebody has to put something right."""
    hub, settings = folder.invite.address, folder.path / "site.toml"
    cause = next((one for one in _causes(error) if isinstance(one, OSError)), None)
    # Without its password, which may not reach a log.
    proxy = folder.settings.proxy and httpx.URL(folder.settings.proxy).netloc.decode()

    if isinstance(error, httpx.ProxyError):
        return _from_the_proxy(quoted(error), f"The proxy at {proxy}", folder)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return _untrusted(cause, hub)
    if isinstance(cause, socket.gaierror):
        name, file = (proxy, settings) if proxy else (hub, folder.path / "invite.toml")
        return Refused(
            f"DNS cannot find the {'proxy' if proxy else 'hub'} at {name} ({cause.strerror}). "
            f"Check the name in {file}, and this machine's DNS."
        )
    if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
        return Refused(
            f"TLS with {hub} failed ({cause.reason}). Check that this is the hub's port, and that "
            "no proxy or firewall inspects TLS on the way."
        )
    if getattr(cause, "errno", None) in (errno.ENETUNREACH, errno.EHOSTUNREACH):
        return Refused(
            f"This machine has no route to {proxy or hub}. Check its network and firewall."
        )
    if proxy and isinstance(cause, ConnectionRefusedError):
        return Refused(f"The proxy at {proxy} does not answer. Check it, and {settings}.")
    if isinstance(error, httpx.TimeoutException):
        way = f", through the proxy at {proxy}," if proxy else ""
        return Unreachable(
            f"The hub at {hub}{way} does not answer in time. {_BETWEEN_RUNS} If one does, check "
            "the firewalls on the way."
        )
    return Unreachable(f"The hub at {hub} does not answer. {_BETWEEN_RUNS}")


def _from_the_proxy(status: str, proxy: str, folder: SiteFolder) -> Refused | Unreachable:
    hub = folder.invite.address
    if status.startswith("407"):
        return Refused(
            f"{proxy} asks for a user name and password, or rejects those given ({status}). Write "
            f"it as http://USER:PASSWORD@HOST:PORT in {folder.path / 'site.toml'}, and restart."
        )
    if status.startswith("5"):
        return Unreachable(f"{proxy} cannot reach the hub at {hub} ({status}). {_BETWEEN_RUNS}")
    return Refused(f"{proxy} will not connect to {hub} ({status}). Ask its operator to allow it.")


def _untrusted(cause: ssl.SSLCertVerificationError, hub: str) -> Refused:
    remedy = (
        "Check this machine's clock. If it is right, ask the coordinator to renew the certificate."
        if cause.verify_code in (_NOT_YET_VALID, _EXPIRED)
        else "Ask the coordinator whether the hub has moved, and check that no proxy inspects TLS."
    )
    return Refused(
        f"The server at {hub} shows a certificate that this site's invite does not vouch for "
        f"({cause.verify_message}), so nothing was sent. {remedy}"
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
