"""Choose among models and their k-of-n votes, and keep the reason for each one that is dropped.

Ranking by summed ranges follows the Wellcome Trust's choice of its grant classifier.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from statistics import median
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.audit.exchange import (
    AuditOptions,
    AuditPlan,
    Candidate,
    measure,
    plan_audit,
)
from fedfair.evaluation.audit.sources import Votes
from fedfair.evaluation.result import Result
from fedfair.federation.questions import Exchange
from fedfair.metrics.frontier import undominated
from fedfair.models.model import Model
from fedfair.models.vote import can_join, vote
from fedfair.options import FAIR_RATIO

RANGED = ("f1", "precision", "recall")
_NAMES = {"f1": "F1", "precision": "precision", "recall": "recall"}


class SelectOptions(AuditOptions):
    rank: Literal["tpr", "ranges"] = "tpr"
    min_f1: float | None = Field(default=None, ge=0, le=1)
    min_precision: float | None = Field(default=None, ge=0, le=1)
    min_recall: float | None = Field(default=None, ge=0, le=1)
    min_ratio: float | None = Field(default=None, ge=0, le=1)
    """For the first grouping's FPR ratio. It is 0.8 unless given, where the rank is by TPR."""
    max_fpr: float | None = Field(default=None, ge=0, le=1)
    drop_worse_half: bool = False
    ensembles: bool = True


class Selection(Result):
    """The content of `select --json`, as a dict. `model` is the choice, if it is made of models."""

    kind = "selection"

    def table(self) -> pd.DataFrame:
        """One row for each candidate, the chosen one first."""
        table = pd.DataFrame(self["candidates"]).drop(columns=["members", "fpr_ratio_interval"])
        return table.assign(dropped=table["dropped"].str.join("; "))


def federated_selection(
    options: SelectOptions, models: Mapping[str, Model] | None = None, floor: int = MIN_ROWS_TO_NAME
) -> Exchange[Selection]:
    """Models are compared on their validation rows, unless `options.rows` was given."""
    models = dict(models or {})
    if models and "rows" not in options.model_fields_set:
        options = options.but(rows="validation")
    if options.rows == "test":
        raise FedfairError(
            "A model that was chosen on the test rows cannot be judged on them. Use --rows "
            "validation, or --rows all with fresh rows."
        )
    plan = yield from plan_audit(options, models, floor)
    by_group = [name for name, model in models.items() if model.group_thresholds]
    for name in models.keys() - by_group:
        models[name] = models[name].but(
            threshold=plan.candidates[name].threshold, fpr=options.fpr or models[name].fpr
        )
    notes: list[str] = []
    voters = _voters(plan, models, by_group, notes) if options.ensembles else []
    votes = _votes(plan, voters)
    plan = replace(plan, candidates=plan.candidates | votes)
    audited, data = yield from measure(plan)

    candidates = [_summary(name, audited[name], voters * (name in votes)) for name in audited]
    limits = _limits(options, plan, candidates)
    for one in candidates:
        one["dropped"] = list(_faults(one, limits))
        if one["name"] in by_group and len(by_group) < len(candidates):
            one["dropped"].append("it needs the group at decision time")
    if options.drop_worse_half:
        _drop_worse_half([one for one in candidates if not one["dropped"]])
    _rank(candidates, options.rank)
    _mark_frontier(candidates, limits["max_fpr"])

    chosen = None if candidates[0]["dropped"] else candidates[0]["name"]
    test = None
    if chosen and options.rows == "validation":
        test = yield from _on_test_rows(plan, chosen)
    selection = Selection.of(
        options,
        data=data,
        notes=notes,
        limits=limits,
        chosen=chosen,
        candidates=candidates,
        models=audited,
        test=test,
    )
    selection.model = models.get(chosen or "")
    if chosen in votes and set(voters) <= set(models):
        selection.model = vote([models[name] for name in voters], int(votes[chosen].threshold))
    return selection


def _voters(
    plan: AuditPlan, models: dict[str, Model], by_group: list[str], notes: list[str]
) -> list[str]:
    first = next((model for name, model in models.items() if name not in by_group), None)
    apart = [name for name, model in models.items() if not (first and can_join(model, first))]
    if others := [name for name in apart if name not in by_group]:
        notes.append(f"In no vote, as they encode the inputs differently: {', '.join(others)}.")
    return [name for name in plan.candidates if name not in apart]


def _votes(plan: AuditPlan, voters: list[str]) -> dict[str, Candidate]:
    if len(voters) < 2:
        return {}
    members = [plan.candidates[name] for name in voters]
    source = Votes(
        members=tuple(one.source for one in members),
        thresholds=tuple(one.threshold for one in members),
    )
    names = [f"{needed + 1} of {len(voters)}" for needed in range(len(voters))]
    while set(names) & set(plan.candidates):
        names = [f"{name} (vote)" for name in names]
    return {name: Candidate(source, (k,), "votes") for k, name in enumerate(names, start=1)}


def _summary(name: str, figures: dict[str, Any], members: list[str]) -> dict[str, Any]:
    first = next(iter(figures["groupings"].values()))
    ranges = [figures["summed_ranges"][rate] for rate in RANGED]
    return {
        "name": name,
        "members": members,
        **{rate: figures["overall"][rate] for rate in ("fpr", *RANGED)},
        "fpr_ratio": first["fpr_ratio"],
        "fpr_ratio_interval": first["fpr_ratio_interval"],
        "summed_ranges": None if None in ranges else sum(ranges),
    }


def _limits(options: SelectOptions, plan: AuditPlan, candidates: list[dict]) -> dict[str, Any]:
    limits = {f"min_{rate}": getattr(options, f"min_{rate}") for rate in (*RANGED, "ratio")}
    limits |= {"max_fpr": options.max_fpr, "rank": options.rank}
    if options.rank == "tpr":
        # Without a cap on the FPR, "1 of n" would win by flagging more rows.
        loosest = max(plan.fpr, *(one["fpr"] or 0 for one in candidates if not one["members"]))
        limits["max_fpr"] = loosest if options.max_fpr is None else options.max_fpr
        limits["min_ratio"] = FAIR_RATIO if options.min_ratio is None else options.min_ratio
    return limits


def _faults(candidate: dict[str, Any], limits: dict[str, Any]) -> Iterator[str]:
    floors = {rate: (name, limits[f"min_{rate}"]) for rate, name in _NAMES.items()}
    for rate, (name, least) in (floors | {"fpr_ratio": ("FPR ratio", limits["min_ratio"])}).items():
        if least and candidate[rate] is None:
            yield f"not enough data for its {name}"
        elif least and candidate[rate] < least - 1e-12:
            yield f"{name} {candidate[rate]:.{_digits(candidate[rate], least)}f} is under {least:g}"
    if (most := limits["max_fpr"]) is not None and (fpr := candidate["fpr"] or 0) > most:
        digits = _digits(fpr, most)
        yield f"FPR {fpr:.{digits}f} is over {most:.{digits}f}"
    if limits["rank"] == "ranges" and candidate["summed_ranges"] is None:
        yield "not enough data for its ranges"


def _digits(value: float, limit: float) -> int:
    """Enough to show that the two differ."""
    return next((places for places in range(3, 9) if round(value - limit, places - 1)), 9)


def _drop_worse_half(left: list[dict[str, Any]]) -> None:
    middles = {r: median([one[r] or 0 for one in left] or [0]) for r in ("precision", "recall")}
    for one in left:
        if all((one[rate] or 0) < middle for rate, middle in middles.items()):
            one["dropped"].append("in the worse half on both precision and recall")


def _rank(candidates: list[dict[str, Any]], rank: str) -> None:
    """On a tie a single model beats a vote, and then the lower FPR wins."""

    def place(one: dict[str, Any]) -> tuple:
        ranges = one["summed_ranges"]
        merit = -(one["recall"] or 0) if rank == "tpr" else 99 if ranges is None else ranges
        return bool(one["dropped"]), round(merit, 12), len(one["members"]), one["fpr"] or 0

    candidates.sort(key=place)
    for index, one in enumerate(candidates):
        one["rank"] = None if one["dropped"] else index + 1


def _mark_frontier(candidates: list[dict[str, Any]], max_fpr: float | None) -> None:
    """A higher TPR that was bought with too high an FPR beats nothing."""
    allowed = [one for one in candidates if max_fpr is None or (one["fpr"] or 0) <= max_fpr]
    points = [(one["recall"], one["fpr_ratio"]) for one in allowed]
    for one in candidates:
        one["on_frontier"] = one in allowed and undominated(
            (one["recall"], one["fpr_ratio"]), points
        )


def _on_test_rows(plan: AuditPlan, chosen: str) -> Exchange[dict[str, Any] | None]:
    """The choice is made by now, so the test rows judge it fairly."""
    one = plan.candidates[chosen]
    frozen = {chosen: replace(one, cuts=(one.threshold,))}
    population = plan.population.but(part="test")
    try:
        audited, _ = yield from measure(replace(plan, population=population, candidates=frozen))
    except NotEnoughData:
        return None
    return audited[chosen]
