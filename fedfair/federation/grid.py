"""The part of Flower's Grid that does not depend on how messages travel."""

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid

from fedfair.federation.flower_internals import Run


class BaseGrid(Grid):
    _run: Run

    def set_run(self, run: Run) -> None:
        self._run = run

    @property
    def run(self) -> Run:
        return self._run

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)
