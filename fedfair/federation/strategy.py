"""The Flower Strategy: put one question to every site, and add up the answers."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Result, Strategy

from fedfair.errors import FedfairError
from fedfair.federation.messages import MESSAGE_TYPE, as_content, payload_of, quoted
from fedfair.federation.questions import Disclosure, Exchange, Question, Sums
from fedfair.federation.wire import Value, decode, encode

T = TypeVar("T")
_POLL_SECONDS = 0.02


@dataclass(repr=False)
class SumResult(Result):
    """Flower's Result, with what the exchange returned: that is seldom a set of arrays."""

    outcome: Any = None

    def __repr__(self) -> str:
        return f"{super().__repr__()}\nOutcome:\n{self.outcome!r}\n"


class SumStrategy(Strategy, Generic[T]):
    """Drives an exchange. Every site answers every question, or the run stops and names it.

    `sites` maps node ids to names; by default it is the nodes connected in the first round.
    `run` goes on until the exchange ends. Flower's own `start` works too, given enough rounds.
    """

    outcome: T

    def __init__(self, exchange: Exchange[T], sites: Mapping[int, str] | None = None) -> None:
        self.sites = dict(sites or {})
        self.question: Question | Disclosure | None = None
        self._exchange = exchange
        self._advance(None)

    def run(
        self, grid: Grid, timeout: float = 3600, on_round: Callable[[int], None] | None = None
    ) -> T:
        server_round = 0
        while self.question is not None:
            server_round += 1
            messages = self.configure_train(server_round, ArrayRecord(), ConfigRecord(), grid)
            self.aggregate_train(server_round, replies_to(grid, messages, timeout))
            if on_round:
                on_round(server_round)
        return self.outcome

    def start(self, *args: Any, **kwargs: Any) -> SumResult:
        """Flower's own loop, with its arguments. It is an error if the rounds run out first."""
        result = super().start(*args, **kwargs)
        if self.question is not None:
            raise FedfairError(
                f"The exchange is not finished after {len(result.train_metrics_clientapp)} rounds, "
                "so there is no result. It decides by itself how many it needs: call "
                "`strategy.run(grid)`, which goes on from here, or give a larger num_rounds."
            )
        logging.getLogger("flwr").info("The result is in `result.outcome`, not in its arrays.")
        return SumResult(**vars(result), outcome=self.outcome)

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        if self.question is None:
            return []
        self.sites = self.sites or {node: f"node {node}" for node in grid.get_node_ids()}
        if not self.sites:
            raise FedfairError("No site is connected. Start the sites, then run again.")
        return messages_to(self.sites, self.question, str(server_round))

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        if self.question is None:
            return None, None
        combine = _disclosures if isinstance(self.question, Disclosure) else _total
        self._advance(combine(self._answers(replies)))
        return None, MetricRecord({"num-sites": len(self.sites)})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """Nothing: validation counts ride in the training reply, which halves the trips."""
        return []

    def aggregate_evaluate(
        self, server_round: int, replies: Iterable[Message]
    ) -> MetricRecord | None:
        return None

    def summary(self) -> None:
        logging.getLogger("flwr").info("Exact integer sums over all sites")

    def _advance(self, total: Any) -> None:
        try:
            self.question = self._exchange.send(total)
        except StopIteration as finished:
            self.question, self.outcome = None, finished.value

    def _answers(self, replies: Iterable[Message]) -> Iterator[tuple[str, Any]]:
        faults: dict[str, str] = {}
        yield from answers_in(replies, self.sites, faults)
        if faults:
            raise FedfairError("\n".join(f"{name}: {faults[name]}" for name in sorted(faults)))


def messages_to(
    nodes: Iterable[int], question: Question | Disclosure, group: str = ""
) -> list[Message]:
    content = as_content(encode(question))
    return [Message(content, node, MESSAGE_TYPE, group_id=group) for node in nodes]


def answers_in(
    replies: Iterable[Message], sites: Mapping[int, str], faults: dict[str, str]
) -> Iterator[tuple[str, Any]]:
    """Each site's name and answer, as it comes. Why a site gave none is put into `faults`."""
    waiting = dict(sites)
    for reply in replies:
        name = waiting.pop(reply.metadata.src_node_id, None)
        if name is None:
            continue
        if reply.has_error():
            faults[name] = quoted(reply.error.reason)
            continue
        try:
            yield name, decode(payload_of(reply))
        except FedfairError as error:
            faults[name] = quoted(error)
    faults |= dict.fromkeys(waiting.values(), "no reply. Check that it is running.")


def replies_to(grid: Grid, messages: Iterable[Message], timeout: float) -> Iterator[Message]:
    """Like `Grid.send_and_receive`, which polls only every few seconds."""
    waiting = set(grid.push_messages(messages))
    deadline = time.monotonic() + timeout
    while True:
        for reply in grid.pull_messages(list(waiting)):
            waiting.discard(reply.metadata.reply_to_message_id)
            yield reply
        if not waiting or time.monotonic() > deadline:
            return
        time.sleep(_POLL_SECONDS)


def _disclosures(answers: Iterable[tuple[str, Any]]) -> dict[str, Value]:
    disclosed = dict(sorted(answers, key=lambda answer: answer[0]))
    for name, value in disclosed.items():
        if not isinstance(value, Value):
            raise _malformed(name)
    return disclosed


def _total(answers: Iterable[tuple[str, Any]]) -> Sums:
    total: Sums | None = None
    for name, sums in answers:
        if not isinstance(sums, dict) or not all(
            isinstance(part, np.ndarray) and part.dtype == np.int64 for part in sums.values()
        ):
            raise _malformed(name)
        if total is None:
            total = {key: part.copy() for key, part in sums.items()}
            continue
        if total.keys() != sums.keys() or any(total[k].shape != sums[k].shape for k in total):
            raise _malformed(name)
        for key, part in sums.items():
            total[key] += part
    return total or {}


def _malformed(name: str) -> FedfairError:
    return FedfairError(
        f"{name}: its reply is malformed, or has another shape than the other sites' replies. "
        "Check that all sites run the same version of fedfair."
    )
