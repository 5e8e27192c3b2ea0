"""A Grid on the hub's own SuperLink, which it starts and stops."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import httpx
from flwr.app import Error, Message

from fedfair import progress
from fedfair.deployment.http import HOLD_SECONDS, MAX_BODY_BYTES, Refused, call, inline, new_client
from fedfair.errors import FedfairError
from fedfair.federation import flower_internals as flower
from fedfair.federation.grid import BaseGrid
from fedfair_server.hub import Hub

_BATCH = 7  # The most messages of the largest size that fit in protobuf's 2 GB.
_SILENT_SECONDS = 3 * HOLD_SECONDS
_START_SECONDS = 30  # However short the wait, the SuperLink needs time to import Flower.


@contextmanager
def hub_grid(hub: Hub, wait: float) -> Iterator["HubGrid"]:
    """Start the SuperLink and its gateway, and stop them when the block ends."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("FLWR_")}
    environment |= {
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    }
    command = [sys.executable, "-P", "-m", "fedfair_server.superlink", str(hub.folder.resolve())]
    pipe = subprocess.PIPE
    with (
        (hub.folder / "superlink.log").open("w") as log,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=environment) as process,
    ):
        try:
            started = _first_line(process, hub, max(wait, _START_SECONDS))
            if "fault" in started:
                raise FedfairError(started["fault"])
            with new_client(f"http://127.0.0.1:{started['port']}", trust=False) as client:
                client.timeout = httpx.Timeout(max(wait, _SILENT_SECONDS))
                yield HubGrid(hub, client, started, wait)
        finally:
            process.kill()


def _first_line(process: subprocess.Popen[bytes], hub: Hub, seconds: float) -> Any:
    assert process.stdout
    try:
        line = ThreadPoolExecutor(1).submit(process.stdout.readline).result(seconds)
    except TimeoutError as error:
        raise _stalled(hub, seconds) from error
    if not line:
        raise _stopped(hub)
    return json.loads(line)


class HubGrid(BaseGrid):
    """A site that owes a reply and is silent for `wait` seconds is answered for with an error."""

    def __init__(self, hub: Hub, client: httpx.Client, started: Any, wait: float) -> None:
        flower.claim_identity(started["run_id"], flower.SUPERLINK_NODE_ID)
        self.names: dict[int, str] = dict(started["names"])
        self.traffic: dict[str, Counter[str]] = {name: Counter() for name in self.names.values()}
        """The bytes of the messages that each site has sent and received."""
        self._hub, self._client, self.wait = hub, client, wait
        self._headers = {flower.TASK_TOKEN_HEADER: started["token"]}
        self._run = flower.Run.create_empty(started["run_id"])
        self._began = time.monotonic()
        self._waiting: dict[str, Message] = {}
        self._noted: list[str] = []

    def get_node_ids(self) -> Iterable[int]:
        return list(self.names)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        messages = list(messages)
        for start in range(0, len(messages), _BATCH):
            request = flower.PushAppMessagesRequest(**inline(messages[start : start + _BATCH]))
            for proto in request.messages_list:
                proto.metadata.run_id = self._run.run_id  # A process may hold several runs in turn.
                self._count(proto.metadata.dst_node_id, "bytes_received", proto)
            self._call("push-messages", request, flower.PushAppMessagesResponse)
        pushed = {message.metadata.message_id: message for message in messages}
        self._waiting |= pushed
        return list(pushed)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterator[Message]:
        """Unlike Flower's Grids, this waits for the replies, and yields them as they come."""
        wanted = list(message_ids)
        while wanted := [key for key in wanted if key in self._waiting]:
            request = flower.PullAppMessagesRequest(message_ids=wanted[:_BATCH])
            pulled = self._call("pull-messages", request, flower.PullAppMessagesResponse)
            for proto in pulled.messages_list:
                self._waiting.pop(proto.metadata.reply_to_message_id, None)
                self._count(proto.metadata.src_node_id, "bytes_sent", proto)
                yield flower.message_from_proto(proto)
            if len(pulled.messages_list) < len(request.message_ids):
                yield from self._for_absent_sites(wanted)

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        return list(self.pull_messages(self.push_messages(messages)))

    def _for_absent_sites(self, wanted: list[str]) -> Iterator[Message]:
        with self._reaching_the_link():
            owing = self._client.post(flower.RUNTIME_API + "owing", headers=self._headers).json()
        self._tell_of(owing)
        for key in [key for key in wanted if key in self._waiting]:
            name = self.names[self._waiting[key].metadata.dst_node_id]
            ago, refused = owing.get(name, (0, None))
            away = time.monotonic() - self._began if ago is None else ago - HOLD_SECONDS
            if away > self.wait:
                reason = _absence(ago, refused, self.wait)
                yield Message(Error(0, reason), reply_to=self._waiting.pop(key))

    def _tell_of(self, owing: dict[str, tuple[float | None, str | None]]) -> None:
        silent = [name for name, (ago, _) in owing.items() if ago is None or ago > _SILENT_SECONDS]
        notes = [f"Waiting up to {self.wait:g} s for {', '.join(silent)}."] if silent else []
        notes += [refused for _, refused in owing.values() if refused]
        for note in notes:
            if note not in self._noted:
                progress.note(note)
        self._noted = notes
        if owing:
            progress.step(f"waiting for {', '.join(owing)}")

    def _count(self, node: int, direction: str, proto: Any) -> None:
        if node in self.names:
            self.traffic[self.names[node]][direction] += proto.ByteSize()

    def _call(self, endpoint: str, request: Any, response_type: Any) -> Any:
        with self._reaching_the_link():
            path, limit = flower.RUNTIME_API + endpoint, _BATCH * MAX_BODY_BYTES
            return call(self._client, path, request, response_type, self._headers, limit)

    @contextmanager
    def _reaching_the_link(self) -> Iterator[None]:
        try:
            yield
        except httpx.TimeoutException as error:
            raise _stalled(self._hub, self._client.timeout.read) from error
        except (httpx.TransportError, Refused) as error:
            raise _stopped(self._hub) from error


def _absence(ago: float | None, refused: str | None, wait: float) -> str:
    what = "was refused" if refused else "never connected" if ago is None else "went silent"
    remedy = refused or (
        "Have it start `fedfair-client run`. If that is running, its log names the cause, such as "
        "a proxy or DNS."
    )
    return (
        f"It {what}, and {wait:g} s have passed. {remedy} An unfinished run resumes when the "
        "command is given again."
    )


def _stalled(hub: Hub, seconds: float | None) -> FedfairError:
    return FedfairError(
        f"The SuperLink of {hub.folder} did not answer for {seconds:g} s, so it was stopped. It "
        "may have been paused, or the machine is overloaded. Give the same command again, and the "
        "run resumes."
    )


def _stopped(hub: Hub) -> FedfairError:
    return FedfairError(
        f"The SuperLink stopped working; {hub.folder / 'superlink.log'} may say why. Give the "
        "same command again, and the run resumes."
    )
