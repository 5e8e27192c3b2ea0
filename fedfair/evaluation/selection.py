"""Choose among models and their k-of-n votes, and test the choice."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.audit.exchange import AuditPlan, Candidate, doubts, measure, plan_audit
from fedfair.evaluation.audit.sources import Votes
from fedfair.evaluation.card import (
    CardCounts,
    Origin,
    count_for_card,
    count_for_card_noisily,
    with_card,
)
from fedfair.evaluation.contenders import contender, judge, limits_for
from fedfair.evaluation.request import reading_options
from fedfair.evaluation.result import Result
from fedfair.federation.questions import Exchange, at_once, together
from fedfair.metrics.figures import Decisions
from fedfair.models.model import Model
from fedfair.models.vote import can_join, vote
from fedfair.options import Options
from fedfair.options.analysis import SelectOptions
from fedfair.privacy.budget import Budget
from fedfair.report.results.analysis import LIMITS, ModelAudit, SelectionResults
from fedfair.report.results.card import read_card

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
    saved, models = models or {}, dict(models or {})
    options = options.but(rows=options.rows or ("validation" if models else "all"))
    if options.rows == "test":
        raise FedfairError(
            "A model that was chosen on the test rows cannot be judged on them. Use --rows "
            "validation, or --rows all with fresh rows."
        )
    plan = yield from plan_audit(options, models, floor, budget and budget.part(1 - _FOR_THE_TEST))
    by_group = [name for name, model in models.items() if model.group_thresholds]
    for name in models.keys() - by_group:
        threshold, own = plan.candidates[name].threshold, models[name]
        card = own.card if threshold == own.threshold else None
        models[name] = own.but(
            threshold=threshold,
            fpr=options.fpr or own.fpr,
            alert_rate=None if options.fpr else own.alert_rate,
            card=card,
        )
    notes: list[str] = []
    voters = _voters(plan, models, by_group, notes) if options.ensembles else []
    votes = _votes(plan, voters)
    plan = replace(plan, candidates=plan.candidates | votes)
    audited, data = yield from measure(plan)

    watched = reading_options(options, models.values()).only_watched
    candidates = [
        contender(name, audited[name], voters * (name in votes), watched) for name in audited
    ]
    limits = limits_for(options, plan.floor.fpr, candidates)
    judge(candidates, limits, by_group)

    chosen = None if candidates[0]["dropped"] else candidates[0]["name"]
    model, test = models.get(chosen or ""), None
    if chosen in votes and set(voters) <= set(models):
        model = vote([models[name] for name in voters], int(votes[chosen].threshold))
    if chosen and options.rows == "validation":
        # A vote, or a model whose threshold moved, needs a card of its own.
        new = model if model and model.profiles and not model.card else None
        last = budget and budget.part(_FOR_THE_TEST / (2 if new else 1))
        test, counts = yield from together(
            _on_test_rows(replace(plan, budget=last), chosen),
            _count_for_card(new, data["rows"], last) if new else at_once(None),
        )
        if new:
            source = saved[voters[0] if chosen in votes else chosen]
            model = _with_card(new, source, plan, counts, audited[chosen], test)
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
    selection.model = model
    return selection


def _count_for_card(
    model: Model, validation_rows: int, budget: Budget | None
) -> Exchange[CardCounts]:
    rows = validation_rows / (model.schema.split.validation_share or 1)
    if budget:
        return count_for_card_noisily(model, rows, budget.part(0.5), budget.part(0.5))
    return count_for_card(model, rows)


def _with_card(
    model: Model,
    source: Model,
    plan: AuditPlan,
    counts: CardCounts,
    validation: ModelAudit,
    test: ModelAudit | None,
) -> Model:
    def decided(audit: ModelAudit) -> Decisions:
        groupings = {s: one for s, one in audit["groupings"].items() if s in model.schema.specs}
        return {**audit["overall"], "groupings": groupings}

    card = read_card(source.card)
    options = (card.options if card else Options()).but(fpr=model.fpr)
    budget = plan.budget
    notes = [f"The sites added noise for ε {budget.epsilon:g} to choose it."] if budget else []
    origin = Origin("selected", options, plan.sites, made_from=source, notes=notes)
    return with_card(model, origin, counts, decided(validation), test and {"frozen": decided(test)})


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
