"""The labels that have arrived: whether they can stand for all rows, and the rates on them."""

from collections.abc import Sequence

import numpy as np

from fedfair.data.periods import slot_name
from fedfair.data.sites import Site
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.audit.counting import tally
from fedfair.evaluation.audit.noisy import noisy_tally
from fedfair.evaluation.audit.sources import Cohort, Population, ScoreSource
from fedfair.evaluation.monitoring.census import Census
from fedfair.evaluation.monitoring.gauge import Gauge
from fedfair.evaluation.monitoring.stretches import Calendar, reading_at
from fedfair.federation.questions import Exchange
from fedfair.metrics.confusion import MIN_GROUP, Floor
from fedfair.metrics.figures import Decisions, decisions
from fedfair.metrics.shift import Counted, deviations, log_rate
from fedfair.models.model import Model
from fedfair.privacy.budget import Budget
from fedfair.report.document import listed
from fedfair.report.results.monitoring import LabelsSoFar, LabelState
from fedfair.report.wording import percent
from fedfair.schema.columns import Column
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
    elif _follow_the_flags(census.labelled):
        state = "uneven"
    elif every.shares[1] + _BEYOND_CHANCE * every.blur < _COMPLETE:
        state = "late"
    return {
        "state": state,
        "share": float(every.shares[1]) * bool(known),
        "among_flagged": flagged.rate().value,
        "among_others": others.rate().value,
    }


def _follow_the_flags(labelled: Sequence[Counted]) -> bool:
    others, flagged = labelled
    return (
        all(labelled)
        and abs(log_rate(flagged) - log_rate(others)) > _UNEVEN
        and deviations(flagged, others) > _BEYOND_CHANCE
    )


def require_sound_labels(site: Site, model: Model, time: str | None) -> None:
    """Before a threshold or a tree is fitted to them. A period with no label does no harm."""
    table, known = site.table, model.schema.outcome.at(site) >= 0
    if not known.any():
        raise NotEnoughData(
            f"No row of {table.source} has a label in {model.schema.label!r}, and adapting needs "
            "labels, even for a threshold. Label all recent rows, or a random sample of them."
        )
    if known.all():
        return
    flags = model.flags(model.score_table(table), table)
    calendar = Calendar(time=Column(name=time, kind="number") if time else None)
    slots, places = np.unique(calendar.slots_at(site), return_inverse=True)
    counts = np.bincount(4 * places + 2 * flags + known, minlength=4 * len(slots)).reshape(-1, 2, 2)
    numbers = site.customer_numbers
    rows = np.ones(1) if numbers is None else np.unique(numbers, return_counts=True)[1]
    repeats = float(rows @ rows / rows.sum())

    def uneven(table: np.ndarray) -> bool:
        return _follow_the_flags([Counted(one, repeats) for one in table])

    labelled = [at for at, one in enumerate(counts) if one[:, 1].any()]
    bad = [at for at in labelled if uneven(counts[at])]
    if not (bad or uneven(counts[labelled].sum(axis=0))):
        return
    others, flagged = (one[1] / one.sum() for one in counts[bad or labelled].sum(axis=0))
    names = [slot_name(int(slots[at])) for at in bad] if len(bad) < len(labelled) else []
    raise FedfairError(
        f"In {table.source} the labels depend on the flag{f' in {listed(names)}' * bool(names)}: "
        f"{percent(flagged)} of the flagged rows have one, and {percent(others)} of the others. A "
        "threshold that was set on them would be wrong. "
        f"{'Leave those rows out, wait' if names else 'Wait'} for the other labels, or keep only "
        "the labels of a random sample of all rows."
    )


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
