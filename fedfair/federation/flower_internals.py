"""Every name that Flower does not document, in one place. A test fails when one moves."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from flwr.app import Message
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

__all__ = ["Run", "SuperLink", "claim_identity", "set_message_id"]

FLEET_API = "/v1/fleet/"
RUNTIME_API = "/v1/runtime/"

# Resolved on first use: a simulation needs none of them, and the SuperLink takes a second.
ON_DEMAND = {
    "flwr.common.constant": "NOOP_ACCOUNT_NAME NOOP_FLWR_AID SUPERLINK_NODE_ID TIMESTAMP_HEADER "
    "SYSTEM_TIME_TOLERANCE TIMESTAMP_TOLERANCE",
    "flwr.common.serde": "message_from_proto message_to_proto",
    "flwr.proto.fleet_pb2": "ActivateNodeRequest ActivateNodeResponse PullMessagesRequest "
    "PullMessagesResponse PushMessagesRequest PushMessagesResponse",
    "flwr.proto.heartbeat_pb2": "SendNodeHeartbeatRequest SendNodeHeartbeatResponse",
    "flwr.proto.message_pb2": "ObjectTree",
    "flwr.proto.node_pb2": "Node",
    "flwr.proto.runtime_pb2": "PullAppMessagesRequest PullAppMessagesResponse "
    "PushAppMessagesRequest PushAppMessagesResponse",
    "flwr.supercore.constant": "FLEET_HTTP_PUBLIC_KEY_HEADER FLEET_HTTP_SIGNATURE_HEADER "
    "NOOP_FEDERATION_ID TASK_TOKEN_HEADER TaskType",
    "flwr.supercore.primitives.asymmetric": "public_key_to_bytes",
    "flwr.supercore.protobuf.constants": "PROTOBUF_MEDIA_TYPE",
    "flwr.superlink.main": "create_app",
}


def __getattr__(name: str) -> Any:
    for module, names in ON_DEMAND.items():
        if name in names.split():
            return globals().setdefault(name, getattr(import_module(module), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def claim_identity(run_id: int, node_id: int) -> None:
    """Let this process create messages, unless Flower's runtime has already done so."""
    if TaskIdentity._run_id is None:
        TaskIdentity.run_id, TaskIdentity.node_id, TaskIdentity.task_id = run_id, node_id, 1


def set_message_id(message: Message, message_id: str) -> None:
    message.metadata.__dict__["_message_id"] = message_id


class SuperLink:
    """Flower's SuperLink as an ASGI app, with node authentication and one run under way.

    Its state is in memory. It has no Control API, and no SuperExec to run or install an app.
    """

    def __init__(self) -> None:
        self.app = __getattr__("create_app")()
        self.app.state.enable_supernode_auth = True
        # The Control API's layers and the event log's, which is off, are half of a request's cost.
        self.app.user_middleware = [
            layer
            for layer in self.app.user_middleware
            if not layer.cls.__name__.startswith(("Control", "FleetEventLog"))
        ]
        self.app.router.routes = [
            route
            for route in self.app.router.routes
            if hasattr(route, "original_router") and route.original_router.prefix != "/v1/control"
        ]
        self._state = self.app.state.linkstate_factory.state()
        self._owner = __getattr__("NOOP_FLWR_AID")
        federation, task = __getattr__("NOOP_FEDERATION_ID"), __getattr__("TaskType").SERVER_APP
        self.run_id = self._state.create_run("", "", "", {}, federation, None, self._owner, task)
        self.task_id = self._state.get_run_info(run_ids=[self.run_id])[0].primary_task_id
        self.token = self._state.claim_task(self.task_id)
        self._state.activate_task(self.task_id)

    def register(self, public_key: bytes) -> int:
        """Add a node. Messages wait for it however long it is away: the coordinator decides."""
        node = self._state.create_node(self._owner, __getattr__("NOOP_ACCOUNT_NAME"), public_key, 0)
        self._state.acknowledge_node_heartbeat(node, 1e9)
        return node

    def keep_run_alive(self) -> None:
        self._state.acknowledge_task_heartbeat(self.task_id)

    def unanswered(self) -> list[Message]:
        with self._state.lock:
            replies = self._state.message_ins_id_to_message_res_id
            return [ins for key, ins in self._state.message_ins_store.items() if key not in replies]

    def are_answered(self, message_ids: Iterable[str]) -> bool:
        return all(key in self._state.message_ins_id_to_message_res_id for key in message_ids)

    def deliver_again(self, message: Message) -> None:
        message.metadata.delivered_at = ""
