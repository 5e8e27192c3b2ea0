"""The formalities around a run: the roll call before it, and the model's delivery after it."""

from pydantic import ConfigDict, JsonValue

from fedfair.deployment.masks import ControlRequest
from fedfair.federation.wire import Value


class RollCall(ControlRequest, family="federation"):
    """Which site is this node? Needed where the SuperLink is not the hub's own."""


class Present(Value):
    card: str
    """The fingerprint of the site's card."""


class Deliver(ControlRequest, family="federation"):
    """Keep this model, and compare it with one trained alone."""

    model: Value


class Receipt(Value):
    model_config = ConfigDict(allow_inf_nan=False)

    comparison: dict[str, JsonValue] | None
    """The site's own figures, if its policy releases them."""
