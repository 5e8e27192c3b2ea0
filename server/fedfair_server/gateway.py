"""The two doors of the SuperLink: the Fleet API for sites, and the Runtime API on loopback.

Neither leads to the Control API. Both hold a request for messages open until there are some, so
that nobody has to poll.
"""

import asyncio
import logging
import time
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hmac import compare_digest
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec
from google.protobuf.message import DecodeError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from fedfair.deployment.http import ANSWERED_HEADER, BACKDATED_SECONDS, HOLD_SECONDS, MAX_BODY_BYTES
from fedfair.deployment.roster import Roster, is_signed
from fedfair.federation import flower_internals as flower

_SMALL_BODY_BYTES = 4096
_log = logging.getLogger("fedfair")


@dataclass
class _Member:
    name: str
    key: ec.EllipticCurvePublicKey
    node: int
    seen: float | None = None
    refused: str | None = None
    """Why its last request was refused, if it was, though the site had signed it."""
    asked: asyncio.Event = field(default_factory=asyncio.Event)


class Gateway:
    def __init__(self, link: flower.SuperLink, roster: Roster) -> None:
        self._link = link
        self._replied = asyncio.Event()
        self._members: dict[str, _Member] = {}
        for card in roster.cards:
            key = flower.public_key_to_bytes(card.identity)
            member = _Member(card.name, card.identity, link.register(key))
            self._members[b64encode(key).decode()] = member
        self.names = {member.node: member.name for member in self._members.values()}
        self.for_sites = _app(
            flower.FLEET_API,
            {
                "activate-node": self._activate,
                "send-node-heartbeat": self._heartbeat,
                "pull-messages": self._pull_question,
                "push-messages": self._push_reply,
            },
        )
        self.for_coordinator = _app(
            flower.RUNTIME_API,
            {
                "push-messages": self._push_questions,
                "pull-messages": self._pull_replies,
                "owing": self._owing,
            },
        )

    async def _activate(self, request: Request) -> ASGIApp:
        """Answered here, because Flower keeps a restarted node out for a minute."""
        member = self._authenticated(request)
        _log.info("%s connected", member.name)
        return _protobuf(flower.ActivateNodeResponse(node_id=member.node))

    async def _heartbeat(self, request: Request) -> ASGIApp:
        self._authenticated(request)
        return _protobuf(flower.SendNodeHeartbeatResponse(success=True))

    async def _pull_question(self, request: Request) -> ASGIApp:
        member = self._authenticated(request)
        body = await _body(request, _SMALL_BODY_BYTES)
        answered = request.headers.get(ANSWERED_HEADER)

        def owed() -> list[Any]:
            return [
                message
                for message in self._link.unanswered()
                if message.metadata.dst_node_id == member.node
                and message.metadata.message_id.encode().hex() != answered
            ]

        if not await _hold(member.asked, owed):
            return _protobuf(flower.PullMessagesResponse())
        for message in owed():  # A site that asks has nothing in hand: it lost any that it got.
            self._link.deliver_again(message)
        return self._forward(body)

    async def _push_reply(self, request: Request) -> ASGIApp:
        member = self._authenticated(request)
        body = await _body(request, MAX_BODY_BYTES)
        pushed = _parsed(body, flower.PushMessagesRequest)
        # Flower checks whose request this is, but not whose message, nor that it is a reply.
        senders = [
            message.metadata.src_node_id
            for message in pushed.messages_list
            if message.metadata.reply_to_message_id
        ]
        if senders != [member.node] or len(pushed.messages_list) != 1:
            raise HTTPException(400, "A message is malformed: a site sends one reply, its own.")
        return self._forward(body, then=self._replied.set)

    async def _push_questions(self, request: Request) -> ASGIApp:
        self._require_token(request)
        return self._forward(await request.body(), then=self._wake_sites)

    async def _pull_replies(self, request: Request) -> ASGIApp:
        self._require_token(request)
        body = await request.body()
        wanted = _parsed(body, flower.PullAppMessagesRequest).message_ids
        await _hold(self._replied, lambda: self._link.are_answered(wanted))
        return self._forward(body)

    async def _owing(self, request: Request) -> ASGIApp:
        """For each site that owes a reply: how long ago it was let in, if ever, and any refusal."""
        self._require_token(request)
        now = time.monotonic()
        return JSONResponse(
            {one.name: [one.seen and now - one.seen, one.refused] for one in self._debtors()}
        )

    def _wake_sites(self) -> None:
        for member in self._debtors():
            member.asked.set()

    def _debtors(self) -> list[_Member]:
        nodes = {message.metadata.dst_node_id for message in self._link.unanswered()}
        return [member for member in self._members.values() if member.node in nodes]

    def _authenticated(self, request: Request) -> _Member:
        """Flower checks this too, but only after it has read a body of any size."""
        headers = request.headers
        member = self._members.get(headers.get(flower.FLEET_HTTP_PUBLIC_KEY_HEADER, ""))
        if member is None:
            raise HTTPException(
                403,
                "This site is not on the hub's roster: it was never admitted, or was removed. "
                "Send its card.toml to the coordinator.",
            )
        try:
            stamp = headers[flower.TIMESTAMP_HEADER]
            signature = b64decode(headers[flower.FLEET_HTTP_SIGNATURE_HEADER])
            age = (datetime.now(UTC) - datetime.fromisoformat(stamp)).total_seconds()
        except (KeyError, ValueError, TypeError) as error:
            raise HTTPException(401, "The request is not signed.") from error
        if not is_signed(member.key, signature, stamp.encode()):
            raise HTTPException(401, "The request is not signed by this site's key.")
        if not -flower.SYSTEM_TIME_TOLERANCE < age < flower.TIMESTAMP_TOLERANCE:
            behind = age - BACKDATED_SECONDS
            member.refused = (
                f"The clock of {member.name} is {abs(behind) / 60:,.0f} minutes "
                f"{'behind' if behind > 0 else 'ahead of'} the hub's. Set the wrong one right: "
                "they must agree within two minutes."
            )
            raise HTTPException(401, member.refused)
        member.seen, member.refused = time.monotonic(), None
        return member

    def _require_token(self, request: Request) -> None:
        token = request.headers.get(flower.TASK_TOKEN_HEADER, "")
        if not compare_digest(token.encode(), self._link.token.encode()):
            raise HTTPException(401, "Only this run's coordinator may use this port.")

    def _forward(self, body: bytes, then: Callable[[], None] = lambda: None) -> ASGIApp:
        """Hand the request, whose body has been read, to the SuperLink."""

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            unread = [{"type": "http.request", "body": body}]

            async def replay() -> Any:
                return unread.pop() if unread else await receive()

            try:
                await self._link.app(scope["original"], replay, send)
            finally:
                then()

        return app


def _app(prefix: str, endpoints: dict[str, Callable[[Request], Awaitable[Any]]]) -> ASGIApp:
    routes = [Route(prefix + name, serve, methods=["POST"]) for name, serve in endpoints.items()]
    routed = Starlette(
        routes=routes, exception_handlers={HTTPException: _refusal, ClientDisconnect: _refusal}
    )
    routed.router.redirect_slashes = False

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # Routing writes to the scope, and the SuperLink has routing of its own to do.
        await routed({**scope, "original": scope}, receive, send)

    return app


async def _refusal(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        return Response(status_code=400)
    if error.status_code in (404, 405):
        error = HTTPException(403, "This gateway passes the Fleet API's messages and nothing else.")
    _log.warning("Refused %.80r from %s: %s", request.scope["path"], request.client, error.detail)
    return JSONResponse({"detail": error.detail}, error.status_code)


async def _body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"A message is larger than the limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            raise too_large
    return b"".join(chunks)


async def _hold(changed: asyncio.Event, ready: Callable[[], object]) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(HOLD_SECONDS):
            while not ready():
                changed.clear()
                await changed.wait()
            return True
    return False


def _parsed(body: bytes, kind: Any) -> Any:
    try:
        return kind.FromString(body)
    except DecodeError as error:
        raise HTTPException(400, "A message is malformed: it is not in Flower's format.") from error


def _protobuf(response: Any) -> Response:
    return Response(response.SerializeToString(), media_type=flower.PROTOBUF_MEDIA_TYPE)
