"""The resident loop: answer the hub's messages, and wait for it whenever it is away."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NoReturn

import numpy as np
from flwr.app import Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp

from fedfair.data.indexing import positions_where
from fedfair.deployment.http import HOLD_SECONDS, Refused
from fedfair.errors import FedfairError
from fedfair.federation.messages import MESSAGE_TYPE
from fedfair_client.connection import Connection
from fedfair_client.folder import SiteFolder
from fedfair_client.network_faults import Unreachable

_log = logging.getLogger("fedfair")


def serve(folder: SiteFolder, app: ClientApp) -> NoReturn:
    """A refusal is logged once and tried again, since the coordinator can put it right."""
    positions_where(np.ones(1, bool))  # The first kernel takes a second to load, so before any run.
    told, away_since = "", time.monotonic()
    with Connection(folder) as hub:
        while True:
            try:
                hub.join()
                _log.info("Connected to the hub at %s", folder.invite.address)
                told = ""
                try:
                    _answer_messages(hub, app, folder)
                finally:
                    away_since = time.monotonic()
            except (Unreachable, Refused) as fault:
                waiting = isinstance(fault, Unreachable)
                if str(fault) != told:
                    level = logging.INFO if waiting else logging.ERROR
                    _log.log(level, "%s Trying again until stopped.", fault)
                told = str(fault)
                away = time.monotonic() - away_since
                time.sleep(min(0.2 + away / 30, 5) if waiting else 2)


def _answer_messages(hub: Connection, app: ClientApp, folder: SiteFolder) -> NoReturn:
    context = Context(0, 0, {"site": str(folder.path)}, RecordDict(), {})
    pushing: Future[None] | None = None
    answered = ""
    # The reply goes out while the next message is already awaited, which saves a round trip.
    with ThreadPoolExecutor(max_workers=1) as courier, _heartbeat(hub):
        while True:
            message = hub.pull(answered)
            if pushing:
                pushing.result()
            pushing, answered = None, ""
            if message:
                answered = message.metadata.message_id
                pushing = courier.submit(hub.push, _reply(app, message, context))


def _reply(app: ClientApp, message: Message, context: Context) -> Message:
    if message.metadata.message_type != MESSAGE_TYPE or not message.has_content():
        return Message(Error(0, "A message is malformed: it holds no question."), reply_to=message)
    return app(message, context)


@contextmanager
def _heartbeat(hub: Connection) -> Iterator[None]:
    """Tell the hub that the site is there, however long an answer takes."""
    stop = threading.Event()

    def beat() -> None:
        while not stop.wait(HOLD_SECONDS):
            with suppress(FedfairError, RuntimeError):  # The main loop meets the same fault.
                hub.heartbeat()

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        stop.set()
