"""The audit as an exchange, the same for one file and for a consortium."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import pandas as pd

from fedfair import progress
from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.audit.counting import find_window, tally
from fedfair.evaluation.audit.noisy import noisy_tally, noisy_window
from fedfair.evaluation.audit.sources import (
    FlagColumn,
    ModelScores,
    Population,
    ScoreColumn,
    ScoreSource,
)
from fedfair.evaluation.decisions import Tally
from fedfair.evaluation.noisy.bands import Bands
from fedfair.evaluation.request import agree_roles, describe_sites, shared_split, weight_named
from fedfair.evaluation.result import Result
from fedfair.federation.questions import Exchange, together
from fedfair.metrics.confusion import RATES, Floor
from fedfair.metrics.figures import grouping_figures, rates_of
from fedfair.models.model import Model
from fedfair.options import Options
from fedfair.options.analysis import AuditOptions
from fedfair.privacy.budget import Budget
from fedfair.privacy.weighing import measured_noisily
from fedfair.report.results.analysis import AuditedRows, AuditResults, ModelAudit
from fedfair.schema.weighing import WeighedRows, measured
from fedfair.schema.weights import Weights

MAX_CANDIDATES = 200
_WINDOWS, _WEIGHTS = 0.4, 0.05
"""The shares of a budget that find the thresholds, and how large the weights are."""


class Audit(Result):
    """The content of `audit --json`, as a dict."""

    def table(self) -> pd.DataFrame:
        """One row for each model and group."""
        return pd.DataFrame(
            {"model": model, "grouping": spec, "group": name, "rows": group["rows"]}
            | {rate: group[rate] for rate in RATES}
            for model, figures in self["models"].items()
            for spec, grouping in figures["groupings"].items()
            for name, group in grouping["groups"].items()
        ).astype(dict.fromkeys(RATES, float))


@dataclass(frozen=True)
class Candidate:
    source: ScoreSource
    cuts: tuple[float, ...]
    """Its threshold. One that was set on these rows stands between two others."""
    threshold_from: str

    @property
    def threshold(self) -> float:
        return self.cuts[len(self.cuts) // 2]


@dataclass(frozen=True)
class AuditPlan:
    """What was agreed before any flag is counted."""

    population: Population
    candidates: dict[str, Candidate]
    sites: list[str]
    floor: Floor
    budget: Budget | None
    """What is left for counting flags, where the sites add noise."""


def federated_audit(
    options: AuditOptions,
    models: Mapping[str, Model] | None = None,
    floor: int = MIN_ROWS_TO_NAME,
    budget: Budget | None = None,
) -> Exchange[Audit]:
    """Audit the columns in `options`, and `models`. No value under `floor` rows is named."""
    plan = yield from plan_audit(options, models or {}, floor, budget)
    audited, data = yield from measure(plan)
    return Audit(AuditResults(options=options, data=data, models=audited, warnings=doubts(audited)))


def plan_audit(
    options: AuditOptions, models: Mapping[str, Model], floor: int, budget: Budget | None
) -> Exchange[AuditPlan]:
    _check(options, models)
    descriptions, given = yield from describe_sites(options, models.values())
    if options.intersections:
        pairs = combinations([spec for spec in given.group if "*" not in spec], 2)
        given = given.but(group=[*given.group, *(f"{a}*{b}" for a, b in pairs)])
    if not given.specs:
        raise FedfairError("Name the groups to compare, as in --group sex or --group 'age>=50'.")
    named = [("score", name) for name in options.score] + [("flag", name) for name in options.flag]
    weight = weight_named(options.weight, models.values(), descriptions)
    named += [("weight", weight.name)] if weight else []
    population = Population(
        roles=(yield from agree_roles(descriptions, given, options, named, models.values(), floor))
    )
    if options.rows != "all":
        schema = shared_split(models.values(), options.rows)
        population = population.but(schema=schema, part=options.rows)

    if weight:
        rows = WeighedRows(
            weights=Weights(weight=weight),
            label=population.roles.label,
            schema=population.schema,
            part=population.part,
        )
        weighing = measured_noisily(rows, budget.part(_WEIGHTS)) if budget else measured(rows)
        population = population.but(weight=(yield from weighing))
        budget = budget and budget.part(1 - _WEIGHTS)

    sources: dict[str, ScoreSource] = {
        name: ScoreColumn(name=name, threshold=options.threshold) for name in options.score
    }
    sources |= {
        name: FlagColumn(name=name, flagged=options.flagged, label=population.roles.label)
        for name in options.flag
    }
    sources |= {name: ModelScores(model=model) for name, model in models.items()}
    fpr = options.fpr or next(iter(models.values()), Options()).fpr
    fixed = {name: _fixed(source, options) for name, source in sources.items()}
    unset = [name for name in sources if not fixed[name]]
    windows = yield from together(
        *(
            noisy_window(population, sources[name], fpr, budget.part(_WINDOWS / len(unset)))
            if budget
            else find_window(population, sources[name], fpr, floor)
            for name in unset
        )
    )
    for name, window in zip(unset, windows, strict=True):
        if window is None:
            raise NotEnoughData(
                f"Not enough data: no negative row has a score in {name!r}, so no threshold gives "
                "an FPR. Check --label and --positive, or give --threshold."
            )
        fixed[name] = Candidate(sources[name], window, "these rows")
    candidates = {name: one for name, one in fixed.items() if one}
    min_group = None if options.min_group is None else max(options.min_group, floor)
    return AuditPlan(
        population,
        candidates,
        list(descriptions.sites),
        Floor(fpr, min_group),
        budget and budget.part(1 - _WINDOWS * bool(unset)),
    )


def measure(plan: AuditPlan) -> Exchange[tuple[dict[str, ModelAudit], AuditedRows]]:
    """Each candidate's figures, and a description of the rows."""
    roles, candidates = plan.population.roles, plan.candidates.values()
    # Each source is sent once, however many votes are cut from it.
    sources = {one.source.digest: one.source for one in candidates}
    cuts = {
        key: sorted({cut for one in candidates if one.source.digest == key for cut in one.cuts})
        for key in sources
    }
    count: Callable[..., Exchange[Tally | Bands]] = tally
    if plan.budget:
        count = partial(noisy_tally, budget=plan.budget.part(1 / len(sources)))
    found = yield from together(*(count(plan.population, sources[k], cuts[k]) for k in sources))
    tallies: dict[str, Tally | Bands] = dict(zip(sources, found, strict=True))
    audited = {
        n: _figures(plan, n, tallies[one.source.digest]) for n, one in plan.candidates.items()
    }
    return audited, {
        "sites": plan.sites,
        "label": roles.label.column,
        "groups": [grouping.spec for grouping in roles.groupings],
        "by_customer": roles.by_customer,
        "rows": found[0].rows,
        "unlabelled": found[0].unlabelled,
        "fpr": plan.floor.fpr,
    }


def doubts(audited: Mapping[str, ModelAudit]) -> list[str]:
    """Say now which candidates flag more of the negatives than of the positives."""
    found = [
        f"{name!r} runs the wrong way: it flags negatives more often than positives. A higher "
        "score must mean riskier. Negate it, or check --positive and --flagged."
        for name, figures in audited.items()
        if (tpr := figures["overall"]["tpr_interval"])
        and (fpr := figures["overall"]["fpr_interval"])
        if tpr[1] < fpr[0]
    ]
    for doubt in found:
        progress.warn(doubt)
    return found


def _figures(plan: AuditPlan, name: str, counts: Tally | Bands) -> ModelAudit:
    candidate = plan.candidates[name]
    confusions = counts.at(*candidate.cuts)
    if not confusions[0].rows.any():
        rows = f"{plan.population.part} row" if plan.population.schema else "row"
        raise NotEnoughData(
            f"Not enough data: no {rows} has both a label and a value for {name!r}. "
            "Check the columns, or use --rows all."
        )
    groupings = {
        grouping.spec: grouping_figures(grouping.names, confusion, plan.floor)
        for grouping, confusion in zip(plan.population.roles.groupings, confusions, strict=True)
    }
    ranges = {rate: [one["ranges"][rate] for one in groupings.values()] for rate in RATES}
    known = {rate: [gap for gap in gaps if gap is not None] for rate, gaps in ranges.items()}
    return {
        "threshold": None if candidate.threshold_from == "flags" else candidate.threshold,
        "threshold_from": candidate.threshold_from,
        "unscored": counts.unscored,
        "overall": rates_of(confusions[0].overall),
        "groupings": groupings,
        "summed_ranges": {rate: sum(gaps) if gaps else None for rate, gaps in known.items()},
    }


def _check(options: AuditOptions, models: Mapping[str, Model]) -> None:
    names = [*options.score, *options.flag, *models]
    if not 1 <= len(names) <= MAX_CANDIDATES:
        raise FedfairError(
            f"Give from 1 to {MAX_CANDIDATES} of --score COL, --flag COL and --model MODEL, "
            f"not {len(names):,}."
        )
    if twice := [name for name in names if names.count(name) > 1]:
        raise FedfairError(f"{twice[0]!r} is given twice. Give it as a score, a flag or a model.")
    if options.fpr and options.threshold is not None:
        raise FedfairError("Both --fpr and --threshold say where to cut the scores. Give only one.")
    if options.threshold is not None and not (options.score or models):
        raise FedfairError(
            "--threshold applies only with --score or a model: flags are cut already."
        )


def _fixed(source: ScoreSource, options: AuditOptions) -> Candidate | None:
    """The candidate, unless its threshold is still to be found."""
    model = source.model if isinstance(source, ModelScores) else None
    if isinstance(source, FlagColumn) or (model and model.group_thresholds):
        return Candidate(source, (0.5,), "flags")
    if options.threshold is not None:
        return Candidate(source, (options.threshold,), "given")
    return Candidate(source, (model.threshold,), "saved") if model and not options.fpr else None
