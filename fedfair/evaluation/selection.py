"""Choose among models and their k-of-n votes, and keep the reason for each one that is dropped.

Ranking by summed ranges follows the Wellcome Trust's choice of its grant classifier.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.audit.exchange import AuditPlan, Candidate, doubts, measure, plan_audit
from fedfair.evaluation.audit.sources import Votes
from fedfair.evaluation.request import reading_options
from fedfair.evaluation.result import Result
from fedfair.federation.questions import Exchange
from fedfair.metrics.confusion import Rate
from fedfair.metrics.frontier import undominated
from fedfair.metrics.verdict import FAIR_RATIO
from fedfair.models.model import Model
from fedfair.models.vote import can_join, vote
from fedfair.options.analysis import SelectOptions
from fedfair.privacy.budget import Budget
from fedfair.report.results.analysis import LIMITS, Contender, ModelAudit, SelectionResults
from fedfair.report.wording import percent, ratio_text, score_text

RANGED: tuple[Rate, ...] = ("f1", "precision", "recall")
_FOR_THE_TEST = 0.2


class Selection(Result):
    """The content of `select --json`, as a dict. `model` is the choice, if it is made of models."""

    def table(self) -> pd.DataFrame:
        """One row for each candidate, the chosen one first."""
        table = pd.DataFrame(self["candidates"]).drop(columns=["members", "fpr_ratio_interval"])
        return table.assign(dropped=table["dropped"].str.join("; "))


def federated_selection(
    options: SelectOptions,
    models: Mapping[str, Model] | None = None,
    floor: int = MIN_ROWS_TO_NAME,
    budget: Budget | None = None,
) -> Exchange[Selection]:
    """Models are compared on their validation rows, unless `options.rows` was given."""
    models = dict(models or {})
    options = options.but(rows=options.rows or ("validation" if models else "all"))
    if options.rows == "test":
        raise FedfairError(
            "A model that was chosen on the test rows cannot be judged on them. Use --rows "
            "validation, or --rows all with fresh rows."
        )
    plan = yield from plan_audit(options, models, floor, budget and budget.part(1 - _FOR_THE_TEST))
    by_group = [name for name, model in models.items() if model.group_thresholds]
    for name in models.keys() - by_group:
        models[name] = models[name].but(
            threshold=plan.candidates[name].threshold,
            fpr=options.fpr or models[name].fpr,
            alert_rate=None if options.fpr else models[name].alert_rate,
        )
    notes: list[str] = []
    voters = _voters(plan, models, by_group, notes) if options.ensembles else []
    votes = _votes(plan, voters)
    plan = replace(plan, candidates=plan.candidates | votes)
    audited, data = yield from measure(plan)

    watched = reading_options(options, models.values()).watch
    candidates = [
        _summary(name, audited[name], voters * (name in votes), watched) for name in audited
    ]
    limits = _limits(options, plan, candidates)
    for one in candidates:
        one["dropped"] = list(_faults(one, limits))
        if one["name"] in by_group and len(by_group) < len(candidates):
            one["dropped"].append("it needs the group at decision time")
    if options.drop_worse_half:
        _drop_worse_half([one for one in candidates if not one["dropped"]])
    _rank(candidates, options.rank)
    _mark_frontier(candidates, limits.max_fpr)

    chosen = None if candidates[0]["dropped"] else candidates[0]["name"]
    test = None
    if chosen and options.rows == "validation":
        test = yield from _on_test_rows(
            replace(plan, budget=budget and budget.part(_FOR_THE_TEST)), chosen
        )
    selection = Selection(
        SelectionResults(
            options=options,
            data=data,
            notes=notes,
            limits=limits.model_dump(include={*LIMITS, "rank"}),
            chosen=chosen,
            candidates=candidates,
            models=audited,
            test=test,
            warnings=doubts(audited),
        )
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


def _summary(
    name: str, figures: ModelAudit, members: list[str], watched: Collection[str]
) -> Contender:
    judged = [one for spec, one in figures["groupings"].items() if spec not in watched]
    # The least fair grouping speaks for all.
    first = min(
        judged or figures["groupings"].values(),
        key=lambda one: 2 if one["fpr_ratio"] is None else one["fpr_ratio"],
    )
    overall, ranges = figures["overall"], [figures["summed_ranges"][rate] for rate in RANGED]
    return {
        "name": name,
        "members": members,
        "fpr": overall["fpr"],
        "f1": overall["f1"],
        "precision": overall["precision"],
        "recall": overall["recall"],
        "fpr_ratio": first["fpr_ratio"],
        "fpr_ratio_interval": first["fpr_ratio_interval"],
        "summed_ranges": None if None in ranges else sum(filter(None, ranges)),
    }


def _limits(options: SelectOptions, plan: AuditPlan, candidates: list[Contender]) -> SelectOptions:
    """The options, with the cut-offs that a ranking by TPR takes unless they are given."""
    if options.rank != "tpr":
        return options
    # Without a cap on the FPR, "1 of n" would win by flagging more rows.
    loosest = max(plan.floor.fpr, *(one["fpr"] or 0 for one in candidates if not one["members"]))
    return options.but(
        max_fpr=loosest if options.max_fpr is None else options.max_fpr,
        min_ratio=FAIR_RATIO if options.min_ratio is None else options.min_ratio,
    )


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


def _on_test_rows(plan: AuditPlan, chosen: str) -> Exchange[ModelAudit | None]:
    """The choice is made by now, so the test rows judge it fairly."""
    one = plan.candidates[chosen]
    frozen = {chosen: replace(one, cuts=(one.threshold,))}
    population = plan.population.but(part="test")
    try:
        audited, _ = yield from measure(replace(plan, population=population, candidates=frozen))
    except NotEnoughData:
        return None
    return audited[chosen]
