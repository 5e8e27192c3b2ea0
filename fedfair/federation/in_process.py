"""Simulation: a Grid that hands each message to the real ClientApp in this process."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import TypeVar

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp

from fedfair.federation.apps import client_app, server_app
from fedfair.federation.flower_internals import Run, claim_identity, set_message_id
from fedfair.federation.grid import BaseGrid
from fedfair.federation.questions import Exchange, Respondent

T = TypeVar("T")
_RUN_ID = 1
_COORDINATOR = 1


class InProcessGrid(BaseGrid):
    """Runs `app` as each of `nodes`. A reply is computed when it is pulled, one at a time."""

    def __init__(self, app: ClientApp, nodes: Iterable[int]) -> None:
        claim_identity(_RUN_ID, _COORDINATOR)
        self._app = app
        self._contexts = {node: _context(node) for node in nodes}
        self._run = Run.create_empty(_RUN_ID)
        self._waiting: dict[str, Message] = {}
        self._ids = count()

    def get_node_ids(self) -> Iterable[int]:
        return list(self._contexts)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        pushed = {str(next(self._ids)): message for message in messages}
        for message_id, message in pushed.items():
            set_message_id(message, message_id)
        self._waiting |= pushed
        return list(pushed)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterator[Message]:
        for message_id in sorted(message_ids, key=int):
            message = self._waiting.pop(message_id)
            yield self._app(message, self._contexts[message.metadata.dst_node_id])

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        return list(self.pull_messages(self.push_messages(messages)))


def federate(exchange: Exchange[T], sites: Sequence[Respondent]) -> T:
    """Run an exchange with these sites, through the ServerApp and the ClientApp."""
    first = _COORDINATOR + 1
    names = {node: site.name for node, site in enumerate(sites, start=first)}
    app = client_app(lambda context: sites[context.node_id - first], simulated=True)
    results: list[T] = []
    server_app(lambda _: exchange, results.append, names)(
        InProcessGrid(app, names), _context(_COORDINATOR)
    )
    return results[0]


def _context(node: int) -> Context:
    return Context(run_id=_RUN_ID, node_id=node, node_config={}, state=RecordDict(), run_config={})
