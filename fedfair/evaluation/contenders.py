"""Rank a selection's candidates, and keep the reason for each one that is dropped.

Ranking by summed ranges follows the Wellcome Trust's choice of its grant classifier.
"""

from collections.abc import Callable, Collection, Iterator

import numpy as np

from fedfair.metrics.confusion import Rate
from fedfair.metrics.frontier import undominated
from fedfair.metrics.verdict import FAIR_RATIO
from fedfair.options.analysis import SelectOptions
from fedfair.report.results.analysis import Contender, ModelAudit
from fedfair.report.wording import percent, ratio_text, score_text

_RANGED: tuple[Rate, ...] = ("f1", "precision", "recall")


def contender(
    name: str, figures: ModelAudit, members: list[str], watched: Collection[str]
) -> Contender:
    judged = [one for spec, one in figures["groupings"].items() if spec not in watched]
    # The least fair grouping speaks for all.
    lowest = min(
        judged or figures["groupings"].values(),
        key=lambda one: 2 if one["fpr_ratio"] is None else one["fpr_ratio"],
    )
    overall, ranges = figures["overall"], [figures["summed_ranges"][rate] for rate in _RANGED]
    return {
        "name": name,
        "members": members,
        "fpr": overall["fpr"],
        "f1": overall["f1"],
        "precision": overall["precision"],
        "recall": overall["recall"],
        "fpr_ratio": lowest["fpr_ratio"],
        "fpr_ratio_interval": lowest["fpr_ratio_interval"],
        "summed_ranges": None if None in ranges else sum(filter(None, ranges)),
    }


def limits_for(options: SelectOptions, fpr: float, candidates: list[Contender]) -> SelectOptions:
    """The options, with the cut-offs that a ranking by TPR takes unless they are given."""
    if options.rank != "tpr":
        return options
    # Without a cap on the FPR, "1 of n" would win by flagging more rows.
    loosest = max(fpr, *(one["fpr"] or 0 for one in candidates if not one["members"]))
    return options.but(
        max_fpr=loosest if options.max_fpr is None else options.max_fpr,
        min_ratio=FAIR_RATIO if options.min_ratio is None else options.min_ratio,
    )


def judge(candidates: list[Contender], limits: SelectOptions, by_group: Collection[str]) -> None:
    """Say why each one is dropped, and sort the best to the front."""
    for one in candidates:
        one["dropped"] = list(_faults(one, limits))
        if one["name"] in by_group and len(by_group) < len(candidates):
            one["dropped"].append("it needs the group at decision time")
    if limits.drop_worse_half:
        _drop_worse_half([one for one in candidates if not one["dropped"]])
    _rank(candidates, limits.rank)
    _mark_frontier(candidates, limits.max_fpr)


def _faults(candidate: Contender, limits: SelectOptions) -> Iterator[str]:
    for name, text, value, least in (
        ("F1", score_text, candidate["f1"], limits.min_f1),
        ("precision", percent, candidate["precision"], limits.min_precision),
        ("share caught", percent, candidate["recall"], limits.min_recall),
        ("FPR ratio", ratio_text, candidate["fpr_ratio"], limits.min_ratio),
    ):
        if least and value is None:
            yield f"not enough data for its {name}"
        elif least and value is not None and value < least - 1e-12:
            yield _beyond(name, text, value, least)
    if (most := limits.max_fpr) is not None and (fpr := candidate["fpr"] or 0) > most:
        yield _beyond("share wrongly flagged", percent, fpr, most)
    if limits.rank == "ranges" and candidate["summed_ranges"] is None:
        yield "not enough data for its ranges"


def _beyond(name: str, text: Callable[[float], str], value: float, limit: float) -> str:
    side = "just " * (text(value) == text(limit)) + ("under" if value < limit else "over")
    return f"{name} {text(value)} is {side} {text(limit) if text is percent else f'{limit:g}'}"


def _drop_worse_half(left: list[Contender]) -> None:
    rates = np.array([(one["precision"] or 0, one["recall"] or 0) for one in left])
    for one, own in zip(left, rates, strict=True):
        if (own < np.median(rates, axis=0)).all():
            one["dropped"].append("in the worse half on both precision and recall")


def _rank(candidates: list[Contender], rank: str) -> None:
    """On a tie a single model beats a vote, and then the lower FPR wins."""

    def place(one: Contender) -> tuple:
        ranges = one["summed_ranges"]
        merit = -(one["recall"] or 0) if rank == "tpr" else 99 if ranges is None else ranges
        return bool(one["dropped"]), round(merit, 12), len(one["members"]), one["fpr"] or 0

    candidates.sort(key=place)
    for index, one in enumerate(candidates):
        one["rank"] = None if one["dropped"] else index + 1


def _mark_frontier(candidates: list[Contender], max_fpr: float | None) -> None:
    """A higher TPR that was bought with too high an FPR beats nothing."""
    allowed = [one for one in candidates if max_fpr is None or (one["fpr"] or 0) <= max_fpr]
    points = [(one["recall"], one["fpr_ratio"]) for one in allowed]
    for one in candidates:
        one["on_frontier"] = one in allowed and undominated(
            (one["recall"], one["fpr_ratio"]), points
        )
