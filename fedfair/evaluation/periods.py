"""Flags period by period: for the figures, and for a threshold that follows the latest rows."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from pydantic import Field

from fedfair.data.hashing import sampled
from fedfair.data.indexing import picked, positions_where
from fedfair.data.sites import Site
from fedfair.errors import refusal
from fedfair.evaluation.decisions import Tally, count_decisions
from fedfair.federation.questions import Exchange, Question, Sums, ask, together
from fedfair.metrics.confusion import Confusion, Floor, Rate
from fedfair.metrics.constraint import MEASURES
from fedfair.metrics.figures import PeriodFigures, period_figures
from fedfair.models.model import Model
from fedfair.models.scorer import grid_steps, step_at
from fedfair.schema.rows import PartName, rows_at
from fedfair.schema.schema import Schema

_ROWS_FOR_DRIFT = 160_000
"""Validation rows, and as many training rows as it takes."""
_CARRIED_ON = 1.3
"""The rows to come lie further on in time than the latest ones, so a drift is taken further."""
_MOST_DRIFT = 4.0


def periods_at(site: Site, schema: Schema, positions: np.ndarray) -> np.ndarray:
    """The period of each of these rows."""
    time, timeline = schema.split.time, schema.split.timeline
    if not (time and timeline):
        raise refusal("A question is malformed: its model has no periods.")
    return timeline.periods(site.table.take(positions).periods(time))


class CountFlagsByPeriod(Question, family="evaluation"):
    """For each span of periods, `count_decisions` at the model's threshold."""

    model: Model
    part: PartName
    spans: tuple[tuple[int, int], ...] = Field(max_length=100)
    by_group: bool
    share: float = Field(default=1, gt=0, le=1)

    def answer(self, site: Site) -> Sums:
        model, schema = self.model, self.model.schema
        part, positions = (
            model.dataset.part(site, self.part),
            rows_at(site, schema).positions[self.part],
        )
        if self.share < 1:
            at = positions_where(sampled(part.hashes, 0x71E5, self.share))
            part, positions = part.taken(at), positions[at]
        periods = periods_at(site, schema, positions)
        flagged = grid_steps(model.decision_margins(part)) >= step_at(model.threshold)
        sums: Sums = {}
        for index, (first, end) in enumerate(self.spans):
            at = positions_where((first <= periods) & (periods < end))
            rows = part.taken(at, with_bins=False)
            if not self.by_group:
                rows.groups, rows.chances = [], []
            sizes, by_customer = schema.sizes * self.by_group, schema.split.by_customer
            own = count_decisions(
                rows, sizes, picked(flagged, at).astype(np.int8), 1, by_customer=by_customer
            )
            sums |= {f"{index} {name}": table for name, table in own.items()}
        return sums


def _counted(question: CountFlagsByPeriod) -> Exchange[list[list[Confusion]]]:
    """For each span, and each grouping."""
    schema, spans = question.model.schema, [Sums() for _ in question.spans]
    for key, table in (yield from ask(question)).items():
        index, _, name = key.partition(" ")
        spans[int(index)][name] = table
    groupings = schema.groupings if question.by_group else ()
    return [Tally(total, [0], groupings, schema.weight).at(0) for total in spans]


def periods_of(schema: Schema, part: PartName) -> range:
    """Those that this part's rows fall in."""
    if not (timeline := schema.split.timeline):
        return range(0)
    first_test = timeline.first_test
    return range(first_test, len(timeline.names)) if part == "test" else range(first_test)


def figures_by_period(model: Model, part: PartName) -> Exchange[list[PeriodFigures]]:
    if not (periods := periods_of(model.schema, part)):
        return []
    spans = tuple((one, one + 1) for one in periods)
    found = yield from _counted(
        CountFlagsByPeriod(model=model, part=part, spans=spans, by_group=True)
    )
    return named_periods(model, periods, found)


def named_periods(
    model: Model, periods: Sequence[int], found: Sequence[Sequence[Confusion]]
) -> list[PeriodFigures]:
    """Those with too few customers to describe are left out."""
    timeline = model.schema.split.timeline
    assert timeline
    floor, rate = Floor(model.fpr), MEASURES[model.constraint].rate
    return [
        period_figures(timeline.names[period], own, model.schema.specs, rate, floor)
        for period, own in zip(periods, found, strict=True)
        if own[0].overall.customers[0] >= floor.rows_to_show
    ]


def drift_spans(schema: Schema) -> tuple[tuple[int, int], ...]:
    """The earlier periods before the test rows, and the latest. None, where those are one."""
    if not ((timeline := schema.split.timeline) and timeline.first_latest):
        return ()
    return (0, timeline.first_latest), (timeline.first_latest, timeline.first_test)


def latest_drift(model: Model, validation_rows: float) -> Exchange[float]:
    """How many times as often as the validation rows the rows to come will be flagged.

    Few validation rows are among the latest, so training rows count too. That they look safer than
    they are cancels out between the latest and all.
    """
    if not (spans := drift_spans(model.schema)):
        return 1.0
    held = model.schema.split.validation_share
    wanted = (_ROWS_FOR_DRIFT / max(validation_rows, 1) - 1) * held / (1 - held)
    shares: dict[PartName, float] = {"validation": 1, "train": min(round(wanted, 2), 1)}
    found = yield from together(
        *(
            _counted(
                CountFlagsByPeriod(model=model, part=part, spans=spans, by_group=False, share=share)
            )
            for part, share in shares.items()
            if share > 0
        )
    )
    earlier, latest = (reduce(Confusion.__add__, (one[at][0] for one in found)) for at in (0, 1))
    return drift_between(earlier, latest, model)


def drift_between(earlier: Confusion, latest: Confusion, model: Model) -> float:
    """The part of the change that chance explains is left out (James and Stein 1961)."""
    rate: Rate = "selection_rate" if model.alert_rate else "fpr"
    hits, totals = np.hstack([one.fraction(rate) for one in (earlier, latest)])
    sizes = np.hstack([one.effective(rate)[1] for one in (earlier, latest)])
    if not (hits.sum() > 0 and sizes.min() > 0):
        return 1.0
    usual = hits.sum() / totals.sum()
    change = np.log((sizes[1] * hits[1] / totals[1] + 0.5) / (sizes[1] * usual + 0.5))
    noise = (totals[0] / totals.sum()) ** 2 * (1 - usual) / usual * (1 / sizes).sum()
    believed = change * max(1 - noise / max(change**2, 1e-12), 0)
    return float(np.exp(_CARRIED_ON * believed).clip(1 / _MOST_DRIFT, _MOST_DRIFT))


def allowing_for(model: Model, drift: float) -> Model:
    """With the aim that meets its own once the rows have drifted so far."""
    name = "alert_rate" if model.alert_rate else "fpr"
    aim = getattr(model, name)
    return model.but(**{name: min(aim / drift, (1 + aim) / 2)})
