"""Every name that Flower does not document, in one place. A test fails when one moves."""

from flwr.app import Message
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

__all__ = ["Run", "claim_identity", "set_message_id"]


def claim_identity(run_id: int, node_id: int) -> None:
    """Let this process create messages, unless Flower's runtime has already done so."""
    if TaskIdentity._run_id is None:
        TaskIdentity.run_id, TaskIdentity.node_id, TaskIdentity.task_id = run_id, node_id, 1


def set_message_id(message: Message, message_id: str) -> None:
    message.metadata.__dict__["_message_id"] = message_id
