"""How a site finishes a saved model."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from fedfair.options.declaration import Flag, Name, Names, Need
from fedfair.options.training import AlertRate, Amount, RoleOptions, Time, one_operating_point

_TRAINS = Need("no --threshold-only", lambda one: not one.threshold_only)


class AdaptOptions(RoleOptions):
    """adapting (the model's own settings, unless given)"""

    drop: Annotated[
        Names, Flag("COL", "a column of your own that is no input", _TRAINS, repeated=True)
    ] = ()
    keep: Annotated[
        Names, Flag("COL", "one that is, though training left it out", _TRAINS, repeated=True)
    ] = ()
    time: Time = None
    weight: Annotated[Name, Flag("COL", "how many rows each one stands for, or none")] = None
    amount: Amount = None
    fpr: Annotated[
        float | None, Field(gt=0, lt=1), Flag("X", "the false positive rate to flag at")
    ] = None
    alert_rate: AlertRate = None
    constraint: Annotated[Literal["fpr", "parity"] | None, Flag("RATE", "to equalise")] = None
    target_ratio: Annotated[
        float | None, Field(gt=0, le=1), Flag("R", "the ratio to steer to", _TRAINS)
    ] = None
    accept_drift: Annotated[bool, Flag("", "adapt on a file that looks like a broken feed")] = False
    threshold_only: Annotated[bool, Flag("", "leave the scores as they are")] = False

    def conflicts(self) -> Iterator[str]:
        return one_operating_point(self)
