"""A site's line to its hub: Flower's Fleet API over TLS, signed with the site's key.

It has no call that fetches an app, so the site runs only the code that is installed on it.
"""

import ssl
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import httpx
from flwr.app import Message

from fedfair.deployment.http import (
    ANSWERED_HEADER,
    BACKDATED_SECONDS,
    Refused,
    call,
    inline,
    new_client,
)
from fedfair.deployment.roster import SIGNING
from fedfair.errors import FedfairError
from fedfair.federation import flower_internals as flower
from fedfair_client.folder import SiteFolder
from fedfair_client.network_faults import explained


class Connection:
    def __init__(self, folder: SiteFolder) -> None:
        trust = ssl.create_default_context(cadata=folder.invite.authority)
        trust.minimum_version = ssl.TLSVersion.TLSv1_3
        self._folder = folder
        self._public_key = flower.public_key_to_bytes(folder.card.identity)
        self._node = flower.Node()
        try:
            self._client = new_client(
                f"https://{folder.invite.address}", trust, folder.settings.proxy
            )
        except (ValueError, ImportError, httpx.InvalidURL) as error:
            raise FedfairError(
                f"The proxy in {folder.path / 'site.toml'} cannot be used. Write it as "
                "http://HOST:PORT."
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def join(self) -> None:
        request = flower.ActivateNodeRequest(public_key=self._public_key)
        joined = self._call("activate-node", request, flower.ActivateNodeResponse)
        self._node = flower.Node(node_id=joined.node_id)

    def heartbeat(self) -> None:
        request = flower.SendNodeHeartbeatRequest(node=self._node)
        self._call("send-node-heartbeat", request, flower.SendNodeHeartbeatResponse)

    def pull(self, answered: str = "") -> Message | None:
        """The next message, other than the one just answered. The hub waits a while for one."""
        request = flower.PullMessagesRequest(node=self._node)
        headers = {ANSWERED_HEADER: answered.encode().hex()}
        pulled = self._call("pull-messages", request, flower.PullMessagesResponse, headers)
        try:
            return next(map(flower.message_from_proto, pulled.messages_list), None)
        except (ValueError, TypeError, KeyError) as error:
            raise Refused("A message is malformed: it is not in Flower's format.") from error

    def push(self, reply: Message) -> None:
        request = flower.PushMessagesRequest(node=self._node, **inline([reply]))
        self._call("push-messages", request, flower.PushMessagesResponse)

    def _call(
        self, endpoint: str, request: Any, response_type: Any, extra: dict[str, str] | None = None
    ) -> Any:
        address, headers = self._folder.invite.address, self._signed() | (extra or {})
        try:
            return call(self._client, flower.FLEET_API + endpoint, request, response_type, headers)
        except Refused as error:
            raise Refused(f"The hub at {address}: {error}") from error
        except httpx.TransportError as error:
            raise explained(error, self._folder) from error

    def _signed(self) -> dict[str, str]:
        stamp = (datetime.now(UTC) - timedelta(seconds=BACKDATED_SECONDS)).isoformat()
        signature = self._folder.keys.identity.sign(stamp.encode(), SIGNING)
        return {
            flower.FLEET_HTTP_PUBLIC_KEY_HEADER: b64encode(self._public_key).decode(),
            flower.FLEET_HTTP_SIGNATURE_HEADER: b64encode(signature).decode(),
            flower.TIMESTAMP_HEADER: stamp,
        }
