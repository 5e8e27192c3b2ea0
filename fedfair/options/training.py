"""What to train, and on which columns: the options that simulation and deployment share."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field

from fedfair.catalog import FAMILIES, METHODS, RESAMPLERS
from fedfair.options.controls import L2, Controls, Depth, LearningRate, Monotone, Rounds
from fedfair.options.declaration import CommaList, Declared, Flag, Name, Names, Need

MAX_SWEPT = 100


def _with_method(name: str) -> Need:
    return Need(f"--fairness {name}", lambda options: name in options.fairness)


def _has_net(options: "Options") -> bool:
    return any(FAMILIES[name].kind == "nets" for name in options.model)


_NET = Need("a net as --model", _has_net)
_BOOSTED = Need("--model xgboost", lambda options: "xgboost" in options.model)
_TREES = Need("--model xgboost or forest", lambda one: {"xgboost", "forest"} & set(one.model))
_IN_ROUNDS = Need("--model xgboost or a net", lambda one: _BOOSTED.met(one) or _has_net(one))
_RESAMPLER = Need("--resample", lambda options: options.resample != ("none",))
_STEERED = Need(
    "a method that steers, such as --fairness reweight",
    lambda options: any(METHODS[name].steers for name in options.fairness),
)
_PROJECTED_LAYER = Need(
    "--fairness nullspace, and for hidden a net",
    lambda one: "nullspace" in one.fairness and (one.layer == "inputs" or _has_net(one)),
)
_SCALED = Need(
    "a net whose inputs are not projected",
    lambda one: _has_net(one) and (one.fairness, one.layer) != (("nullspace",), "inputs"),
)


AlertRate: TypeAlias = Annotated[
    float | None, Field(gt=0, lt=1), Flag("R", "the share of all rows to flag, in place of --fpr")
]


def one_operating_point(options: Declared) -> Iterator[str]:
    given = options.model_dump(include={"fpr", "alert_rate"}, exclude_unset=True, exclude_none=True)
    if len(given) > 1:
        yield "Both --fpr and --alert-rate say where the threshold lies. Give only one."


Time: TypeAlias = Annotated[Name, Flag("COL", "test on the latest periods of this column")]
Amount: TypeAlias = Annotated[
    Name, Flag("COL", "money at stake; the share of the positives' that is caught is reported")
]


class RoleOptions(Declared):
    """label and groups"""

    label: Annotated[Name, Flag("COL", "the true outcome; a model brings its own")] = None
    positive: Annotated[
        Names, Flag("VALUE", "the label's positive value, unless 1, true or yes", repeated=True)
    ] = ()
    negative: Annotated[
        Names,
        Flag("VALUE", "its negative value; rows with any other are then left out", repeated=True),
    ] = ()
    group: Annotated[
        Names,
        Flag(
            "SPEC",
            "to be fair to: sex, 'age>=50', age:30,50, 'sex*race' or race~p_a,p_b",
            repeated=True,
        ),
    ] = ()
    watch: Annotated[Names, Flag("SPEC", "as --group, but only reported", repeated=True)] = ()
    customer: Annotated[
        Name, Flag("COL", "whose row it is, or none; it is found by name and content unless given")
    ] = None
    category: Annotated[
        Names, Flag("COL", "codes, though they look like numbers", repeated=True)
    ] = ()

    @property
    def specs(self) -> tuple[str, ...]:
        """The groupings that are steered, and then those that are watched."""
        return tuple(dict.fromkeys([*self.group, *self.watch]))

    @property
    def only_watched(self) -> list[str]:
        """A grouping that is given as both is steered."""
        return [spec for spec in self.watch if spec not in self.group]


class DataOptions(RoleOptions):
    """inputs and split"""

    drop: Annotated[Names, Flag("COL", "a column that is no input", repeated=True)] = ()
    keep: Annotated[
        Names, Flag("COL", "a group, time or id column to use as an input", repeated=True)
    ] = ()
    time: Time = None
    weight: Annotated[Name, Flag("COL", "how many rows each one stands for")] = None
    amount: Amount = None
    seed: Annotated[int, Field(ge=0, lt=2**32), Flag("S", "for the split and the training")] = 0
    accept_differences: Annotated[
        bool, Flag("", "train although a site's scale, codes or label look unlike the others'")
    ] = False


AnyOptions = TypeVar("AnyOptions", bound=DataOptions)


class MethodOptions(DataOptions):
    """method"""

    model: Annotated[CommaList, Flag("LIST", "the kinds of model", choices=FAMILIES.keys)] = (
        "xgboost",
    )
    fairness: Annotated[CommaList, Flag("LIST", "the fairness methods", choices=METHODS.keys)] = (
        "none",
        "reweight",
    )
    resample: Annotated[
        CommaList, Flag("LIST", "the resamplers", choices=lambda: ["none", *RESAMPLERS])
    ] = ("none",)
    balance: Annotated[
        Literal["label", "group"], Flag("HOW", "resample overall, or in each group", _RESAMPLER)
    ] = "label"
    resample_ratio: Annotated[
        float | None,
        Field(gt=0, le=1),
        Flag("R", "rows of the rare label for each of the other, 1 being even", _RESAMPLER),
    ] = None
    eraser: Annotated[
        Literal["leace", "inlp"],
        Flag("NAME", "how the group is removed", _with_method("nullspace")),
    ] = "leace"
    layer: Annotated[
        Literal["inputs", "hidden"] | None,
        Flag("NAME", "what is projected; a net's hidden layer unless given", _PROJECTED_LAYER),
    ] = None
    constraint: Annotated[
        Literal["fpr", "parity"], Flag("RATE", "equalise the FPR, or the share that is flagged")
    ] = "fpr"
    fpr: Annotated[float, Field(gt=0, lt=1), Flag("X", "the false positive rate to flag at")] = 0.05
    alert_rate: AlertRate = None
    target_ratio: Annotated[
        float, Field(gt=0, le=1), Flag("R", "the ratio to steer to", _STEERED)
    ] = 0.9
    seeds: Annotated[int, Field(ge=1, le=1000), Flag("N", "repeat with N seeds, from S up")] = 1
    rounds: Annotated[Rounds, Flag("N", "train for N rounds, and keep the best", _IN_ROUNDS)] = None

    def conflicts(self) -> Iterator[str]:
        return one_operating_point(self)


class TreeOptions(MethodOptions):
    """trees"""

    monotone: Annotated[
        Monotone,
        Flag("COL:WAY", "up: the score never falls as COL rises; down: never rises", repeated=True),
    ] = ()
    depth: Annotated[Depth, Flag("N", "the most levels of a tree; 4, or 8 in a forest", _TREES)] = (
        None
    )
    learning_rate: Annotated[
        LearningRate, Flag("X", "of each tree; unless given it rises from 0.09 to 0.17", _BOOSTED)
    ] = None
    l2: Annotated[L2, Flag("X", "the penalty on a leaf's value; 20 unless given", _BOOSTED)] = None

    def controls(self, family: str) -> Controls:
        """For a model of this family, and for the trees that a site adds to it."""
        given = Controls(**{name: getattr(self, name) for name in Controls.model_fields})
        return given if family == "xgboost" else given.but(rounds=None)

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        others = [name for name in self.model if name not in ("xgboost", "forest")]
        if self.monotone and others:
            yield (
                f"--monotone cannot hold for --model {others[0]}, as nothing keeps its response to "
                "an input in order. Use --model xgboost or forest."
            )
        if self.monotone and "nullspace" in self.fairness:
            yield (
                "--monotone cannot hold with --fairness nullspace, whose projection mixes each "
                "input into the others. Use --fairness reweight."
            )


class Options(TreeOptions):
    """nets"""

    aggregation: Annotated[
        Literal["fedadam", "fedavg", "fedprox"], Flag("NAME", "how the sites' steps combine", _NET)
    ] = "fedadam"
    scaling: Annotated[
        Literal["quantile", "standard", "log", "none"], Flag("NAME", "of numeric inputs", _SCALED)
    ] = "quantile"
    local_steps: Annotated[
        int | None, Field(ge=1, le=1000), Flag("N", "in a round; 1 for fedadam, else 16", _NET)
    ] = None
    device: Annotated[
        str, Field(max_length=32), Flag("NAME", "where each site trains, such as cuda", _NET)
    ] = "cpu"
    adversary_weight: Annotated[
        float | None,
        Field(ge=0, le=1e6),
        Flag("L", "a fixed weight, in place of steering", _with_method("adversarial")),
    ] = None
    # These two name the user's own networks. With no metavar, only Python can pass them.
    module: Annotated[
        str | None, Flag("", "", Need("--model own", lambda one: "own" in one.model))
    ] = None
    adversary: Annotated[str | None, Flag("", "", _with_method("adversarial"))] = None

    def with_seed(self, offset: int) -> "Options":
        return self.but(seed=(self.seed + offset) % 2**32)


def _ratios(value: Any) -> Any:
    listed = value.split(",") if isinstance(value, str) else np.ravel(value).tolist()
    return sorted(set(map(float, listed)))


class SweepOptions(Declared):
    """sweep"""

    target_ratio: Annotated[
        tuple[Annotated[float, Field(gt=0, le=1)], ...],
        Field(min_length=1, max_length=MAX_SWEPT),
        BeforeValidator(_ratios),
        Flag("LIST", "the ratios to steer to", alias="--targets"),
    ] = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


def sweep_options(given: dict[str, Any]) -> tuple[Options, tuple[float, ...]]:
    """The options of a sweep, whose bar is that of its highest target, and the targets."""
    targets = SweepOptions.taken_from(given).target_ratio
    return Options.of(**given).but(target_ratio=targets[-1]), targets
