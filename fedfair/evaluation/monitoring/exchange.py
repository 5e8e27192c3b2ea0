"""Monitoring as an exchange, the same for one file and for a consortium. It takes four rounds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from fedfair.data.periods import slot_name
from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.errors import NotEnoughData
from fedfair.evaluation.audit.sources import Population
from fedfair.evaluation.monitoring.alerts import PRESENT, Evidence
from fedfair.evaluation.monitoring.census import Census, Survey, survey
from fedfair.evaluation.monitoring.labels import USABLE, labelled_figures, labels_so_far
from fedfair.evaluation.monitoring.noisy import noisy_periods, noisy_survey
from fedfair.evaluation.monitoring.periods import calendar_of, count_periods_of
from fedfair.evaluation.monitoring.plan import MonitorPlan, plan_monitoring
from fedfair.evaluation.monitoring.remedies import alerts_of
from fedfair.evaluation.monitoring.stretches import ByPeriod, Calendar
from fedfair.evaluation.request import Roles
from fedfair.evaluation.result import Result
from fedfair.federation.questions import Exchange, together
from fedfair.metrics.confusion import MIN_GROUP
from fedfair.metrics.figures import Decisions
from fedfair.metrics.shift import Counted, psi
from fedfair.models.model import Model
from fedfair.options.monitoring import MonitorOptions
from fedfair.privacy.budget import Budget
from fedfair.report.results.monitoring import (
    ALL_ROWS,
    FlagRate,
    LabelsSoFar,
    MonitoredPeriod,
    MonitorResults,
    Observed,
)

_PERIODS, _CENSUS, _LABELS = 0.1, 0.55, 0.35
"""Shares of a budget."""
_TO_ALERT, _WORTH_A_WORD = 5, 0.01
"""The deviations at which an alert is likely, and a share of rows that should not go unseen."""


class Monitoring(Result):
    """The content of results.json, as a dict. `["alerts"]` is empty if all is well."""

    def table(self) -> pd.DataFrame:
        """One row for all rows together, and one for each period."""
        return pd.DataFrame(
            {"period": one["name"], "labels": one["labels"]["state"]}
            | {key: one[key] for key in ("rows", "selection_rate", "score_psi")}
            | {key: (one["labelled"] or {}).get(key) for key in ("tpr", "fpr", "fpr_ratio")}
            for one in [self["overall"], *self["periods"]]
        )


def federated_monitoring(
    options: MonitorOptions,
    model: Model,
    floor: int = MIN_ROWS_TO_NAME,
    budget: Budget | None = None,
) -> Exchange[Monitoring]:
    """No group or period of under `floor` customers is described."""
    plan = yield from plan_monitoring(options, model, noisy=bool(budget))
    calendar = yield from _calendar(plan, options, floor, budget and budget.part(_PERIODS))
    found = yield from _survey(plan, calendar, budget and budget.part(_CENSUS))
    states, figures = yield from _labels(plan, calendar, found, budget and budget.part(_LABELS))
    names = [ALL_ROWS, *map(slot_name, calendar.slots if calendar.time else ())]
    evidence = dict(zip(names, map(Evidence, [found.whole, *found.periods], figures), strict=False))

    # The latest period comes before the others, so that an alert gives its figures.
    periods, departures = names[:0:-1], plan.yardstick.departures
    shares = dict.fromkeys(periods, 1 / len(periods) / 2 if periods[1:] else 1)
    if len(periods) != 1:
        shares = {ALL_ROWS: 0.5 if periods else 1} | shares
    alerts = alerts_of(
        {
            n: departures(evidence[n], share, one_period=n != ALL_ROWS)
            for n, share in shares.items()
        },
        {name for name, one in evidence.items() if one.labelled},
    )
    earlier, later = (side.census for side in plan.yardstick.card)
    card = earlier + later
    plan.notes.extend(_blind_spots(plan, found.whole, card))
    overall, *by_period = (
        MonitoredPeriod(
            **_observed(plan, one.census, card, floor),
            name=name,
            labels=state,
            labelled=one.labelled,
        )
        for (name, one), state in zip(evidence.items(), states, strict=False)
    )
    return Monitoring(
        MonitorResults(
            options=options,
            data={
                "sites": list(plan.descriptions.sites),
                "label": plan.label.column if plan.label else model.schema.label,
                "groups": [one.spec for one in plan.gauge.groupings],
                "by_customer": plan.has_customers,
                "time": calendar.time.name if calendar.time else None,
            },
            model=f"{plan.card.recipe} of {plan.card.created}",
            epsilon=budget.epsilon if budget else None,
            alerts=alerts,
            notes=plan.notes,
            overall=overall,
            periods=by_period,
            reference=_observed(plan, card, card, floor),
            tested=plan.card.test or plan.card.validation,
            moving=plan.yardstick.moving,
        )
    )


def _blind_spots(plan: MonitorPlan, now: Census, card: Census) -> Iterator[str]:
    blurs = now.series[-1].blur, card.series[-1].blur
    if (hidden := _TO_ALERT * math.hypot(*blurs)) > _WORTH_A_WORD:
        yield (
            f"The noise {'in these counts' if blurs[0] > blurs[1] else 'on the card'} can hide "
            f"gaps, a new category or a filler in up to about {min(hidden, 1):.0%} of the rows. "
            "For a card without noise, monitor a model from fedfair adapt on its site's own file."
        )
    if now.spikes is None:
        yield "With noise, a number that fills many rows shows only as drift."


def _calendar(
    plan: MonitorPlan, options: MonitorOptions, floor: int, budget: Budget | None
) -> Exchange[Calendar]:
    if not plan.time:
        return Calendar()
    counts, shown = yield from (
        noisy_periods(plan.time, budget)
        if budget
        else count_periods_of(plan.time, floor, 2 * plan.descriptions.deployed)
    )
    try:
        return calendar_of(plan.time, counts, shown, options.since, plan.notes)
    except NotEnoughData as error:
        if options.time or options.since:
            remedy = "Name another column with --time, change --since, or give --time none."
            raise NotEnoughData(f"{error} {remedy}") from None
        plan.notes.append(f"{error} So all rows are judged as one batch.")
        return Calendar()


def _survey(plan: MonitorPlan, calendar: Calendar, budget: Budget | None) -> Exchange[Survey]:
    stretch = ByPeriod(calendar=calendar, label=plan.label, weight=plan.weight)
    if budget:
        found = yield from noisy_survey(plan.gauge, stretch, budget)
    else:
        surveys = yield from survey(plan.gauge, stretch, [plan.weighing], spikes=True)
        found = surveys[plan.weighing]
    if plan.card.data.get("by_customer") and not plan.has_customers:
        repeats = max(side.census.flags.repeats for side in plan.yardstick.card)
        whole, *periods = (one.repeating(max(repeats, 1)) for one in (found.whole, *found.periods))
        found = replace(found, whole=whole, periods=periods)
        plan.notes.append(
            "The model's rows had repeated customers, and these name none, so chance may raise "
            "more alerts than it should. Give --customer."
        )
    if not found.whole.series[-1] or found.whole.flags.total < MIN_GROUP:
        raise NotEnoughData(
            f"Not enough data: monitoring takes {MIN_GROUP} rows"
            f"{', and enough to stand out from the noise' * bool(budget)}. Wait for more."
        )
    return found


def _labels(
    plan: MonitorPlan, calendar: Calendar, found: Survey, budget: Budget | None
) -> Exchange[tuple[list[LabelsSoFar], list[Decisions | None]]]:
    """For all rows together, and then for each period."""
    deployed, sites = plan.descriptions.deployed, found.labelling_sites
    states = [
        labels_so_far(one, shared=not deployed or sites is None or sites[at] >= 2)
        for at, one in enumerate(found.periods)
    ]
    # Across sites, a period too small to show must not be the difference of two that are shown.
    pooling = USABLE if deployed else (*USABLE, "too few")
    pooled = [at for at, one in enumerate(states) if one["state"] in pooling]
    overall = labels_so_far(found.whole, shared=bool(pooled) or not deployed)
    if not calendar.slots[1:]:
        overall = states[0]
    elif 0 < len(pooled) < len(states):
        first, *others = (found.periods[at] for at in pooled)
        state = labels_so_far(sum(others, first))["state"]
        overall["state"] = "late" if state == "complete" else state
    elif not pooled and overall["state"] in USABLE:
        overall["state"] = "uneven"
    chosen = [pooled, *([at] for at in range(len(states)))]
    wanted = [
        tuple(calendar.slots[at] for at in places) if state["state"] in USABLE else ()
        for places, state in zip(chosen, [overall, *states], strict=True)
    ]
    if not (plan.label and (asked := list(dict.fromkeys(filter(None, wanted))))):
        return [overall, *states], [None] * len(wanted)
    roles = Roles(label=plan.label, groupings=plan.gauge.groupings, by_customer=plan.has_customers)
    rows = Population(roles=roles, weight=plan.weight)
    shares = [0.5, *[0.5 / (len(asked) - 1)] * (len(asked) - 1)] if asked[1:] else [1]
    figures = yield from together(
        *(
            labelled_figures(rows, plan.gauge, calendar.but(slots=one), budget and budget.part(own))
            for one, own in zip(asked, shares, strict=True)
        )
    )
    by_slots = dict(zip(asked, figures, strict=True))
    return [overall, *states], [by_slots.get(slots) for slots in wanted]


def _observed(plan: MonitorPlan, census: Census, card: Census, floor: int) -> Observed:
    def distance(at: int) -> float | None:
        now, was = (one.series[at].part(PRESENT) for one in (census, card))
        return psi(now, was) if now and was and len(now.counts) == len(was.counts) else None

    def by_group(names: Sequence[str], groups: Sequence[Counted]) -> dict[str, FlagRate]:
        return {n: _flag_rate(one, floor) for n, one in zip(names, groups, strict=True) if one}

    return {
        **_flag_rate(census.flags, 0),
        "inputs": {
            name: {
                "psi": distance(at),
                "gaps": _share(census.series[at], 0),
                "unseen": _share(census.series[at], -1),
            }
            for name, at in plan.yardstick.inputs.items()
        },
        "score_psi": distance(-1),
        "groupings": {
            grouping.spec: by_group(grouping.names, groups)
            for grouping, groups in zip(plan.gauge.groupings, census.groups, strict=True)
        },
    }


def _share(series: Counted, cell: int) -> float:
    """One that is lost in the noise is 0."""
    return float(series.shares[cell]) * bool(series.counts[cell] > 3 * series.noise)


def _flag_rate(flags: Counted, floor: int) -> FlagRate:
    rate, interval, _ = flags.rate()
    shown = rate is not None and flags.independent >= floor
    return {
        "rows": round(flags.total),
        "flagged": max(round(float(flags.counts[1])), 0) if shown else None,
        "selection_rate": rate if shown else None,
        "selection_rate_interval": interval if shown else None,
    }
