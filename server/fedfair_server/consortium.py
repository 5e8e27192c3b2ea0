"""Run any exchange on a hub's sites: masked, journaled, and with every admitted site or none.

with meeting(hub, "train", options) as sites:
    study = sites.run(federated_study(options))
    study.save("out")
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import TypeVar

from flwr.app import Context, RecordDict
from flwr.serverapp import Grid

from fedfair import progress
from fedfair.deployment.handover import Present, RollCall
from fedfair.deployment.masks import Allowance, Unmasked, introduce, masked
from fedfair.errors import FedfairError
from fedfair.federation.apps import server_app
from fedfair.federation.messages import payload_of, quoted
from fedfair.federation.questions import Disclosure, Exchange
from fedfair.federation.strategy import answers_in, messages_to, replies_to
from fedfair.federation.wire import Value, decode
from fedfair.privacy.budget import Budget
from fedfair_server.grid import hub_grid
from fedfair_server.hub import Hub
from fedfair_server.journal import Heading, journaled, read_heading

T = TypeVar("T")


@contextmanager
def meeting(
    hub: Hub,
    job: str,
    options: Value | None,
    *,
    wait: float = 600,
    grid: Grid | None = None,
    allowance: Allowance | None = None,
) -> Iterator["Consortium"]:
    """Gather the hub's sites. The job's journal is kept unless the block ends without an error.

    With a `grid`, the sites are nodes of somebody else's SuperLink, and the hub starts nothing.
    Without an `allowance`, the sums are exact, and every site must have consented to that.
    """
    if not hub.roster.cards:
        raise FedfairError(f"{hub.folder} has no sites. Add them with `fedfair-server admit`.")
    journal = hub.journal_path(job)
    with hub.alone(), ExitStack() as started:
        if journal.exists():
            read_heading(journal)
        if grid is None:
            _require_valid_certificate(hub)
            grid = own = started.enter_context(hub_grid(hub, wait))
            names = own.names
            progress.note(f"Listening on {hub.settings.listen}, port {hub.settings.port}.")
        else:
            names = _roll_call(grid, hub, wait)
        progress.note(hub.roster.listing())
        progress.step("greeting the sites")
        yield Consortium(hub, job, options, grid, names, wait, allowance)
        journal.unlink(missing_ok=True)


class Consortium:
    def __init__(
        self,
        hub: Hub,
        job: str,
        options: Value | None,
        grid: Grid,
        names: Mapping[int, str],
        wait: float,
        allowance: Allowance | None,
    ) -> None:
        self.grid, self._names, self._wait = grid, names, wait
        self.roster = hub.roster
        self._journal = hub.journal_path(job)
        self.session = self._drive(introduce(hub.roster, options, allowance))
        self.budget = Budget.of(allowance.epsilon, self.session.variance) if allowance else None

    def run(self, exchange: Exchange[T]) -> T:
        """The job's one exchange, taken up from its journal if it has one."""
        resumed = journaled(exchange, self._journal, Heading.of(self.session))
        return self._drive(masked(resumed, self.session))

    def collect(self, disclosure: Disclosure, kind: type[T]) -> tuple[dict[str, T], dict[str, str]]:
        """One round outside the journal, which no site can stop: the replies, and the faults.

        Both are by site. It suits what follows the result, such as the model's delivery.
        """
        messages = messages_to(self._names, Unmasked(session=self.session, disclosure=disclosure))
        replies = replies_to(self.grid, messages, self._wait)
        disclosed: dict[str, T] = {}
        faults: dict[str, str] = {}
        for name, value in answers_in(replies, self._names, faults):
            if isinstance(value, kind):
                disclosed[name] = value
            else:
                faults[name] = "its reply is malformed. Check its version of fedfair."
        return disclosed, dict(sorted(faults.items()))

    def _drive(self, exchange: Exchange[T]) -> T:
        results: list[T] = []
        app = server_app(lambda _: exchange, results.append, self._names, self._wait)
        app(self.grid, Context(self.grid.run.run_id, 1, {}, RecordDict(), {}))
        return results[0]


def _require_valid_certificate(hub: Hub) -> None:
    left = hub.expiry() - datetime.now(UTC)
    remedy = f"Run `fedfair-server renew {hub.folder}`."
    if left.days < 0:
        raise FedfairError(f"The hub's certificate has expired. {remedy}")
    if left.days < 30:
        progress.note(f"The hub's certificate expires in {left.days} days. {remedy}")


def _roll_call(grid: Grid, hub: Hub, wait: float) -> dict[int, str]:
    """Which nodes are the roster's sites. A node that lies has no mask key, and adds only noise."""
    unfound = {card.fingerprint: card.name for card in hub.roster.cards}
    names: dict[int, str] = {}
    asked: set[int] = set()
    faults = []
    deadline = time.monotonic() + wait
    while unfound and time.monotonic() < deadline:
        nodes = set(grid.get_node_ids()) - asked
        asked |= nodes
        if not nodes:
            time.sleep(1)
            continue
        for reply in replies_to(grid, messages_to(nodes, RollCall()), deadline - time.monotonic()):
            if reply.has_error():
                faults.append(f"Node {reply.metadata.src_node_id}: {quoted(reply.error.reason)}")
            elif isinstance(node := decode(payload_of(reply)), Present) and node.card in unfound:
                names[reply.metadata.src_node_id] = unfound.pop(node.card)
            if not unfound:
                break
    if unfound:
        absent = [
            f"{name}: no node answered for it within {wait:g} s." for name in unfound.values()
        ]
        raise FedfairError("\n".join(absent + faults))
    return names
