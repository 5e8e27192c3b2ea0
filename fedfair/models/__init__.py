"""Model families. A trainer is `train(job, method) -> Exchange[Scorer]`."""

from typing import NamedTuple


class Family(NamedTuple):
    trainer: str
    """Where the trainer is. It is imported on use, as torch takes over a second."""
    kind: str


FAMILIES = {
    "xgboost": Family("fedfair.models.trees.boosting:train", "trees"),
    "forest": Family("fedfair.models.trees.forest:train", "trees"),
    "logistic": Family("fedfair.models.nets.training:train", "nets"),
    "mlp": Family("fedfair.models.nets.training:train", "nets"),
    "resnet": Family("fedfair.models.nets.training:train", "nets"),
    "ft-transformer": Family("fedfair.models.nets.training:train", "nets"),
    "own": Family("fedfair.models.nets.training:train", "nets"),
}

SCORERS = {
    "xgboost": "fedfair.models.trees.booster:Booster",
    "net": "fedfair.models.nets.net:Net",
    "vote": "fedfair.models.vote:Vote",
}
"""The classes that open a model folder, by the name in its model.json."""

TRANSFORMS = {"nullspace": "fedfair.fairness.nullspace.transform:Projection"}
"""The classes of an encoding's last step, by the name in model.json."""
