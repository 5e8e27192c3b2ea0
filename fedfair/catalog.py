"""Every model family, fairness method and resampler by name. Each is imported on first use."""

from typing import Literal, NamedTuple


class Family(NamedTuple):
    trainer: str
    """Where `train(job, method) -> Exchange[Scorer]` is."""
    kind: Literal["trees", "nets"]


class Entry(NamedTuple):
    method: str
    """Where the subclass of `Method` is."""
    needs_group: Literal["never", "in training", "at decision time"]
    kinds: tuple[str, ...] = ("trees", "nets")
    steers: bool = False
    """Whether it aims at the target ratio, so that a sweep runs it once for each target."""


_NET = Family("fedfair.training.nets.trainer:train", "nets")
FAMILIES = {
    "xgboost": Family("fedfair.training.trees.boosting:train", "trees"),
    "forest": Family("fedfair.training.trees.forest:train", "trees"),
    **dict.fromkeys(["logistic", "mlp", "resnet", "ft-transformer", "own"], _NET),
}

METHODS = {
    "none": Entry("fedfair.fairness.method:Method", "never"),
    "reweight": Entry("fedfair.fairness.reweight:Reweight", "in training", steers=True),
    "adversarial": Entry(
        "fedfair.fairness.adversarial:Adversarial", "in training", ("nets",), steers=True
    ),
    "fairfed": Entry("fedfair.fairness.fairfed:FairFed", "in training", ("nets",)),
    "sure": Entry("fedfair.fairness.sure.method:Sure", "never"),
    "nullspace": Entry("fedfair.fairness.nullspace.method:Nullspace", "in training"),
    "thresholds": Entry("fedfair.fairness.thresholds:Thresholds", "at decision time"),
}

RESAMPLERS = {
    "undersample": "fedfair.resampling.undersample:Undersample",
    "oversample": "fedfair.resampling.oversample:Oversample",
    "smote": "fedfair.resampling.smote:Smote",
    "svm-smote": "fedfair.resampling.svm_smote:SvmSmote",
    "vae": "fedfair.resampling.vae:Vae",
    "gan": "fedfair.resampling.gan:Gan",
}

SCORERS = {
    "xgboost": "fedfair.models.trees.booster:Booster",
    "net": "fedfair.models.nets.net:Net",
    "net and trees": "fedfair.models.sums:NetAndTrees",
    "vote": "fedfair.models.vote:Vote",
}
"""The classes that open a model folder, by the name in its model.json."""

TRANSFORMS = {"nullspace": "fedfair.models.projection:Projection"}
"""The classes of an encoding's last step, by the name in model.json."""
