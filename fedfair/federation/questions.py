"""Questions, and exchanges: the coordinator's side of a method, written as a generator.

    class CountRows(Question):
        def answer(self, site):
            return {"rows": np.array([site.table.rows])}

    def count_rows():
        total = yield from ask(CountRows())
        return int(total["rows"][0])

Each `yield` is one round. An exchange must be a deterministic function of the totals, which is
what lets a journal of totals restore it.
"""

from abc import abstractmethod
from collections.abc import Callable, Generator, Sequence
from itertools import count
from typing import Any, ClassVar, Protocol, TypeAlias, TypeVar

import numpy as np

from fedfair.errors import FedfairError, refusal
from fedfair.federation.wire import Value

T = TypeVar("T")
Sums: TypeAlias = dict[str, np.ndarray]
"""Named int64 arrays. Their shapes follow from the question alone. They add modulo 2^64."""

MAX_SITES = 1000


class Respondent(Protocol):
    """A site, as far as this layer knows it. Only a question knows what else it holds."""

    name: str


class Query(Value):
    """Something that reads a site's rows, and so belongs to a family that a policy can allow.

    Each class declares its own, as `class CountRows(Question, family="data")`. Stored policies
    name the families, so they never change. A class that declares none is in that of its package.
    """

    query_family: ClassVar[str]

    def __init_subclass__(cls, family: str | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.query_family = family or cls.__module__.partition(".")[0]


class Question(Query):
    """What a site computes from its rows. The coordinator uses only the total over all sites."""

    @abstractmethod
    def answer(self, site: Any) -> Sums: ...


class Disclosure(Query):
    """A request for something that is not a sum, such as column names or a public key."""

    @abstractmethod
    def disclose(self, site: Any) -> Value: ...


Exchange: TypeAlias = Generator[Question | Disclosure, Any, T]


class Together(Question, family="federation"):
    """Several questions in one round."""

    questions: tuple[Question, ...]

    def answer(self, site: Any) -> Sums:
        return answered(self, lambda question: question.answer(site))


def answered(question: Question, answer: Callable[[Question], Sums]) -> Sums:
    """The reply, where `answer` gives that of each question that is not several together."""
    if not isinstance(question, Together):
        return answer(question)
    return {
        f"{index}/{name}": sums
        for index, part in enumerate(question.questions)
        for name, sums in answered(part, answer).items()
    }


def ask(question: Question) -> Exchange[Sums]:
    """The total of all sites' answers."""
    return (yield question)


def collect(disclosure: Disclosure) -> Exchange[dict[str, Any]]:
    """What each site disclosed, by site name, in the order of the names."""
    return (yield disclosure)


def together(*exchanges: Exchange[Any]) -> Exchange[list[Any]]:
    """Run independent exchanges in the same rounds, and return their results in order."""
    results: list[Any] = [None] * len(exchanges)
    totals: dict[int, Sums | None] = dict.fromkeys(range(len(exchanges)))
    while True:
        pending: dict[int, Any] = {}
        for index, total in totals.items():
            try:
                pending[index] = exchanges[index].send(total)
            except StopIteration as finished:
                results[index] = finished.value
        if not pending:
            return results
        parts = yield from _ask_all(list(pending.values()))
        totals = dict(zip(pending, parts, strict=True))


def _ask_all(questions: Sequence[Question]) -> Exchange[list[Sums]]:
    if len(questions) == 1:
        return [(yield questions[0])]
    parts: list[Sums] = [{} for _ in questions]
    for key, sums in (yield Together(questions=tuple(questions))).items():
        index, _, name = key.partition("/")
        parts[int(index)][name] = sums
    return parts


def relayed(exchange: Exchange[T], carry: Callable[[Any], Exchange[Any]]) -> Exchange[T]:
    """The same exchange, where `carry(question)` fetches each total."""
    total = None
    while True:
        try:
            question = exchange.send(total)
        except StopIteration as finished:
            return finished.value
        total = yield from carry(question)


def counted(exchange: Exchange[T]) -> Exchange[tuple[T, int]]:
    """An exchange's result, and how many rounds it took."""
    rounds = count()

    def carry(question: Question) -> Exchange[Sums]:
        next(rounds)
        return ask(question)

    return (yield from relayed(exchange, carry)), next(rounds)


def at_once(result: T) -> Exchange[T]:
    """An exchange that needs no round."""
    yield from ()
    return result


def respond(question: Question | Disclosure, site: Respondent) -> Sums | Value:
    """What one site replies."""
    if isinstance(question, Disclosure):
        return question.disclose(site)
    return {
        name: np.asarray(sums).astype(np.int64, casting="safe", copy=False)
        for name, sums in question.answer(site).items()
    }


def alone(exchange: Exchange[T], site: Respondent) -> T:
    """Run an exchange on one site's own rows, with no transport: its answers are the totals."""
    total: Any = None
    while True:
        try:
            question = exchange.send(total)
        except StopIteration as finished:
            return finished.value
        reply = respond(question, site)
        total = {site.name: reply} if isinstance(question, Disclosure) else reply


def to_fixed_point(values: np.ndarray, scale: float, what: str) -> np.ndarray:
    """Real numbers as integers, with room left for 1,024 sites to be added up."""
    scaled = np.rint(np.asarray(values, np.float64) * scale)
    if not np.isfinite(scaled).all():
        message = f"{what} turned NaN or infinite, so the run was stopped."
    elif np.abs(scaled).max(initial=0) >= 2.0**53:
        message = f"{what} is too large for the fixed-point range, so the run was stopped."
    else:
        return scaled.astype(np.int64)
    raise refusal(message)


def collect_as(disclosure: Disclosure, kind: type[T]) -> Exchange[dict[str, T]]:
    disclosed = yield from collect(disclosure)
    for name, value in disclosed.items():
        if not isinstance(value, kind):
            raise FedfairError(f"{name}: its reply is malformed. Check its version of fedfair.")
    return disclosed
