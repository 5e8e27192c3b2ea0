"""One call to Flower's HTTP APIs, with a message's content inline.

Flower's own clients move a message as five objects, one request each, and wait a second for an
object that is not there yet. Inline, a message takes one request.
"""

import json
import secrets
import ssl
from typing import Any

import httpx
from flwr.app import Message
from google.protobuf.message import DecodeError

from fedfair.errors import FedfairError
from fedfair.federation import flower_internals as flower
from fedfair.federation.messages import quoted
from fedfair.federation.wire import MAX_MESSAGE_BYTES

MAX_BODY_BYTES = MAX_MESSAGE_BYTES + (64 << 10)
HOLD_SECONDS = 2.0
"""How long a request for messages is held open while there is none."""
ANSWERED_HEADER = "fedfair-answered"
"""Names the message whose reply is on its way, so that it is not handed out again."""
BACKDATED_SECONDS: float = flower.TIMESTAMP_TOLERANCE / 2
"""Flower takes a time up to 300 s past but only 5 s ahead. Halfway, clocks may differ most."""


class Refused(FedfairError):
    """The other side said no, or said something that cannot be used."""


def new_client(url: str, trust: ssl.SSLContext | bool, proxy: str | None = None) -> httpx.Client:
    """A client that goes to `url` alone: it follows no redirect and no proxy variable."""
    return httpx.Client(
        base_url=url,
        verify=trust,
        proxy=proxy,
        trust_env=False,
        follow_redirects=False,
        timeout=httpx.Timeout(120, connect=10),
        limits=httpx.Limits(keepalive_expiry=30),
        headers={"content-type": flower.PROTOBUF_MEDIA_TYPE, "accept-encoding": "identity"},
    )


def call(
    client: httpx.Client,
    path: str,
    request: Any,
    response_type: Any,
    headers: dict[str, str],
    limit: int = MAX_BODY_BYTES,
) -> Any:
    body = bytearray()
    content = request.SerializeToString()
    with client.stream("POST", path, content=content, headers=headers) as response:
        for chunk in response.iter_raw():
            body += chunk
            if len(body) > limit:
                raise Refused(f"A message is larger than the limit of {limit:,} bytes.")
    if response.status_code != 200:
        raise Refused(_detail(body) or f"The reply had HTTP status {response.status_code}.")
    try:
        return response_type.FromString(memoryview(body))
    except DecodeError as error:
        raise Refused("A message is malformed: it is not in Flower's format.") from error


def inline(messages: list[Message]) -> dict[str, list[Any]]:
    """The fields of a request that pushes these messages. Each gets an id that none can guess."""
    for message in messages:
        flower.set_message_id(message, secrets.token_hex(32))
    return {
        "messages_list": [flower.message_to_proto(message) for message in messages],
        "message_object_trees": [
            flower.ObjectTree(object_id=message.metadata.message_id) for message in messages
        ],
    }


def _detail(body: bytearray) -> str:
    try:
        return quoted(json.loads(body[:4096])["detail"])
    except (ValueError, TypeError, KeyError, RecursionError):
        return ""
