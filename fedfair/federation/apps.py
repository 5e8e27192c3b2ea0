"""The Flower ServerApp and ClientApp."""

import logging
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TypeVar

from flwr.app import Context, Error, Message
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp

from fedfair.errors import FedfairError, refusal
from fedfair.federation.messages import as_content, payload_of, quoted
from fedfair.federation.questions import Disclosure, Exchange, Question, Respondent, respond
from fedfair.federation.strategy import SumStrategy
from fedfair.federation.wire import decode, encode

T = TypeVar("T")
_REFUSED = 2  # Flower's code for a ClientApp that raised.


def server_app(
    exchange_for: Callable[[Context], Exchange[T]],
    on_result: Callable[[T], None],
    sites: Mapping[int, str] | None = None,
    timeout: float = 3600,
) -> ServerApp:
    """A ServerApp that runs one exchange with all sites and hands on its result."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        on_result(SumStrategy(exchange_for(context), sites).run(grid, timeout))

    return app


def client_app(site_for: Callable[[Context], Respondent], *, simulated: bool = False) -> ClientApp:
    """A ClientApp that answers questions from a site's rows.

    Unless `simulated`, a fault's text stays in the site's log, because it may quote a cell.
    """
    return replying_app(
        lambda payload, context: encode(respond(question_in(payload), site_for(context))),
        simulated=simulated,
    )


def replying_app(
    reply_to: Callable[[bytes, Context], bytes], *, simulated: bool = False
) -> ClientApp:
    """A ClientApp that turns a question's bytes into a reply's, or into a refusal."""
    app = ClientApp()

    @app.train()
    def answer(message: Message, context: Context) -> Message:
        try:
            reply = reply_to(payload_of(message), context)
        except Exception as error:
            if simulated and not isinstance(error, FedfairError):
                raise
            return Message(Error(_REFUSED, _reason(error, simulated)), reply_to=message)
        return Message(as_content(reply), reply_to=message)

    return app


@lru_cache(maxsize=1)  # Simulated sites all receive the same bytes.
def question_in(payload: bytes) -> Question | Disclosure:
    question = decode(payload)
    if not isinstance(question, Question | Disclosure):
        fault = "A message is malformed: it holds no question."
        raise refusal(fault)
    return question


def _reason(error: Exception, simulated: bool) -> str:
    if simulated:
        return str(error)
    expected = isinstance(error, FedfairError)
    cause = quoted(error)
    logging.getLogger("fedfair").error("%s", cause, exc_info=None if expected else error)
    return shareable_reason(error)


def shareable_reason(error: Exception) -> str:
    """What the coordinator is told of a fault at a deployed site."""
    return getattr(error, "shareable", None) or "it could not answer. Its own log has the cause."
