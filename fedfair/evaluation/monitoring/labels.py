"""The labels that have arrived: whether they can stand for all rows, and the rates on them."""

import numpy as np

from fedfair.data.sites import Site
from fedfair.evaluation.audit.counting import tally
from fedfair.evaluation.audit.noisy import noisy_tally
from fedfair.evaluation.audit.sources import Cohort, Population, ScoreSource
from fedfair.evaluation.monitoring.census import Census
from fedfair.evaluation.monitoring.gauge import Gauge
from fedfair.evaluation.monitoring.stretches import Calendar, reading_at
from fedfair.federation.questions import Exchange
from fedfair.metrics.confusion import MIN_GROUP, Floor
from fedfair.metrics.figures import Decisions, decisions
from fedfair.metrics.shift import deviations, log_rate
from fedfair.privacy.budget import Budget
from fedfair.report.results.monitoring import LabelsSoFar, LabelState
from fedfair.schema.labels import Label

USABLE: tuple[LabelState, ...] = ("late", "complete")
_UNEVEN, _BEYOND_CHANCE = np.log(1.1), 3
"""An FPR is wrong by as many times as flagged rows are likelier to have a label."""
_COMPLETE = 0.95


class LabelInPeriods(Label):
    """The rows of other periods have none."""

    calendar: Calendar

    def at(self, site: Site) -> np.ndarray:
        always = Label(column=self.column, positive=self.positive, negative=self.negative)
        return np.where(self.calendar.places_at(site) >= 0, always.at(site), np.int8(-1))


class GaugedFlags(ScoreSource):
    gauge: Gauge

    def scores(self, cohort: Cohort) -> np.ndarray:
        return reading_at(cohort.site, self.gauge).flags[cohort.positions]


def labels_so_far(census: Census, *, shared: bool = True) -> LabelsSoFar:
    """Unless they are `shared` among enough sites, figures on them would be one site's own."""
    others, flagged = census.labelled
    every = others + flagged
    known = every.part(slice(1, 2))
    state: LabelState = "complete"
    if not known:
        state = "none"
    elif known.independent < MIN_GROUP or not shared:
        state = "too few"
    elif (
        all(census.labelled)
        and abs(log_rate(flagged) - log_rate(others)) > _UNEVEN
        and deviations(flagged, others) > _BEYOND_CHANCE
    ):
        state = "uneven"
    elif every.shares[1] + _BEYOND_CHANCE * every.blur < _COMPLETE:
        state = "late"
    return {
        "state": state,
        "share": float(every.shares[1]) * bool(known),
        "among_flagged": flagged.rate().value,
        "among_others": others.rate().value,
    }


def labelled_figures(
    rows: Population, gauge: Gauge, calendar: Calendar, budget: Budget | None
) -> Exchange[Decisions]:
    """An audit of the model's flags, on the rows of these periods."""
    roles = rows.roles
    label = LabelInPeriods(**roles.label.model_dump(), calendar=calendar)
    asked = rows.but(roles=roles.but(label=label)), GaugedFlags(gauge=gauge), [0.5]
    counts = yield from (noisy_tally(*asked, budget) if budget else tally(*asked))
    confusions = counts.at(0.5)
    named = {g.spec: (g.names, one) for g, one in zip(roles.groupings, confusions, strict=False)}
    return decisions(confusions[0].overall, named, Floor(gauge.model.fpr))
