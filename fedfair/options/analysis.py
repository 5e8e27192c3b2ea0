"""The options of an audit, a selection and an explanation."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from fedfair.options.declaration import Flag, Name, Names, Need
from fedfair.options.training import RoleOptions

_Share: TypeAlias = Annotated[float | None, Field(ge=0, le=1)]
_Rows: TypeAlias = Literal["all", "validation", "test"]


class Request(RoleOptions):
    """rows"""

    rows: Annotated[_Rows, Flag("PART", "of the split that the model was trained with")] = "all"


class AuditOptions(Request):
    """audit"""

    score: Annotated[
        Names, Flag("COL", "a column of scores; higher is riskier", repeated=True)
    ] = ()
    flag: Annotated[Names, Flag("COL", "a column of decisions", repeated=True)] = ()
    flagged: Annotated[
        Names,
        Flag(
            "VALUE",
            "the decision that means flagged, unless 1, true, yes or the positive label",
            Need("--flag", lambda one: one.flag),
            repeated=True,
        ),
    ] = ()
    weight: Annotated[
        Name, Flag("COL", "how many rows each one stands for, or none; a model brings its own")
    ] = None
    intersections: Annotated[bool, Flag("", "add every pair of the groupings")] = False
    fpr: Annotated[
        float | None,
        Field(gt=0, lt=1),
        Flag(
            "X", "set each threshold for this FPR; else scores get 0.05, and a model keeps its own"
        ),
    ] = None
    threshold: Annotated[
        float | None, Field(allow_inf_nan=False), Flag("T", "flag the scores of T and more")
    ] = None
    min_group: Annotated[
        int | None,
        Field(ge=0),
        Flag("N", "count every group of N rows in the ratios, in place of the usual rule"),
    ] = None


class SelectOptions(AuditOptions):
    """choice"""

    rows: Annotated[
        _Rows | None, Flag("PART", "to choose on; a model's validation rows unless given")
    ] = None  # type: ignore[assignment]
    rank: Annotated[
        Literal["tpr", "ranges"], Flag("BY", "the highest TPR, or the lowest summed ranges")
    ] = "tpr"
    min_f1: Annotated[_Share, Flag("X", "drop those whose F1 is lower")] = None
    min_precision: Annotated[_Share, Flag("X", "drop those whose precision is lower")] = None
    min_recall: Annotated[_Share, Flag("X", "drop those whose recall is lower")] = None
    min_ratio: Annotated[
        _Share, Flag("R", "the FPR ratio to require of every --group; by TPR it is 0.8")
    ] = None
    max_fpr: Annotated[
        _Share, Flag("X", "the FPR to allow; by TPR it is the target, or a single model's highest")
    ] = None
    drop_worse_half: Annotated[
        bool, Flag("", "drop those under the median on both precision and recall")
    ] = False
    ensembles: Annotated[bool, Flag("", "add no k-of-n votes")] = True


class ExplainOptions(Request):
    """explanation"""

    effect: Annotated[
        Names,
        Flag(
            "SPEC",
            "estimate the effect on the label of a column, 'income>=0.5' or os=linux",
            repeated=True,
        ),
    ] = ()
    ignore: Annotated[
        Names,
        Flag(
            "COL",
            "an input to adjust no effect for",
            Need("--effect", lambda one: one.effect),
            repeated=True,
        ),
    ] = ()
    sample: Annotated[
        int, Field(ge=100, le=1_000_000), Flag("N", "rows to measure importance on")
    ] = 4000
