"""Keep a card's totals from giving away, by subtraction, a group that is too small to show.

Such a group is counted with the largest one, in every table alike, so nothing is left over. Where
another grouping reads the same column it would be left over there, so the groups are withheld.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.evaluation.calibration import score_check
from fedfair.metrics.confusion import RATES, Confusion, Estimate, Floor, Rate
from fedfair.metrics.figures import (
    Decisions,
    GroupingFigures,
    GroupRates,
    MainRatios,
    counts_in,
    estimate,
    grouping_figures,
)
from fedfair.metrics.intervals import wilson
from fedfair.metrics.shift import Counted
from fedfair.models.model import Model
from fedfair.report.results.calibration import Calibration, ScoreCheck
from fedfair.report.results.card import CardResults, StoredCensus
from fedfair.schema.groups import Grouping


def without_remainders(card: CardResults, model: Model) -> CardResults:
    card, schema = deepcopy(card), model.schema
    for grouping in schema.groupings:
        overlaps = any(
            other.spec != grouping.spec
            and len(other.factors) <= len(grouping.factors)
            and set(other.columns) & set(grouping.columns)
            for other in schema.groupings
        )
        one_row_each = not (schema.split.by_customer or schema.weight)
        cover = _Cover(grouping, overlaps, one_row_each, Floor(model.fpr))
        cover.figures(card.validation)
        host = cover.figures(card.test) if card.test else None
        if card.calibration:
            cover.calibration(card.calibration, host)
        for earlier, later in card.reference["counts"].values():
            cover.census(earlier, None)
            cover.census(later, host)
        if cover.used:
            how = "its groups' figures are withheld" if overlaps else "they count with the largest"
            card.notes.append(
                f"By {grouping.spec}, some tables have groups of under {MIN_ROWS_TO_NAME} "
                f"customers. There {how}, or the totals would give them away."
            )
    return card


@dataclass
class _Cover:
    """Changes one grouping's tables in place. The host is the group that takes in the small."""

    grouping: Grouping
    overlaps: bool
    one_row_each: bool
    floor: Floor
    used: bool = False

    def figures(self, whole: Decisions) -> str | None:
        """Returns the host, if there is one."""
        if not (own := whole.get("groupings", {}).get(self.grouping.spec)):
            return None
        groups = own["groups"]
        shown = {
            name: one
            for name, one in groups.items()
            if one.get("negatives") is not None and one["rows"] >= MIN_ROWS_TO_NAME
        }
        small = [name for name in groups if name not in shown]
        if not small or self._is_a_crowd(sum(groups[name]["rows"] for name in small), len(small)):
            return None
        self.used, host = True, None
        if self.overlaps or not shown:
            own.update(cast(GroupingFigures, _to_two_places(own)))
            own.update({"groups": {}, "ranges": dict.fromkeys(RATES)})
        else:
            host = max(shown, key=lambda name: shown[name]["rows"])
            own.update(grouping_figures(list(shown), _pooled(whole, shown, host), self.floor))
            for name in small:
                own["groups"][name] = GroupRates(in_ratio=False, left_out=list(RATES))
                if groups[name].get("no_group"):
                    own["groups"][name]["no_group"] = True
        if next(iter(whole["groupings"])) == self.grouping.spec:
            whole.update(cast(Decisions, {key: own.get(key) for key in MainRatios.__annotations__}))
        return host

    def calibration(self, whole: Calibration, host: str | None) -> None:
        groups = whole["groupings"].get(self.grouping.spec, {})
        for one in whole["overall"], *groups.values():  # Those who are not flagged are a group too.
            every, flagged = one["all"], one["flagged"]
            if every and flagged and 0 < every["rows"] - flagged["rows"] < MIN_ROWS_TO_NAME:
                one["flagged"] = None
        for part in "all", "flagged":
            total = whole["overall"][part]
            shown = {name: check for name, one in groups.items() if (check := one[part])}
            if not total or len(shown) in (0, len(groups)):
                continue
            rest = total["rows"] - sum(one["rows"] for one in shown.values())
            hidden = (len(groups) - len(shown)) * (part == "all")
            if not rest or (not host and self._is_a_crowd(rest, hidden)):
                continue
            self.used, taker = True, host or max(shown, key=lambda name: shown[name]["rows"])
            if self.overlaps or taker not in shown or rest > shown[taker]["rows"] / 2:
                for one in groups.values():
                    one[part] = None
            else:
                others = [one for name, one in shown.items() if name != taker]
                groups[taker][part] = _less(total, others)

    def census(self, whole: StoredCensus, host: str | None) -> None:
        groups, flags = whole["groups"][self.grouping.spec], whole["flags"]
        counts = np.array([one["counts"] for one in groups], np.float64)
        rest = flags["counts"] - counts.sum(axis=0)
        rounding = 0 if self.one_row_each else 0.01
        crowd = not (host or self.overlaps) and rest.sum() >= MIN_ROWS_TO_NAME * flags["repeats"]
        if not counts.any() or rest.sum() <= rounding or crowd:
            return
        if self.overlaps:
            # Stored counts are rounded, which leaves a remainder that is nobody's.
            if rest.sum() >= 0.5:
                self.used = True
                for one in groups:
                    one["counts"] = [0, 0]
            return
        self.used |= bool(rest.sum() >= 0.5)
        at = self.grouping.names.index(host) if host else int(counts.sum(axis=1).argmax())
        groups[at]["counts"] = (counts[at] + rest).clip(0).round(1).tolist()
        groups[at]["repeats"] = round(groups[at]["repeats"], 1) or flags["repeats"]

    def _is_a_crowd(self, rows: int, groups: int) -> bool:
        """Whether these rows of so many groups are surely those of enough customers."""
        return not self.overlaps and max(rows * self.one_row_each, groups) >= MIN_ROWS_TO_NAME


@dataclass(frozen=True)
class _Pooled(Confusion):
    """A group's own interval would tell its counts, so all take the design effects of all rows."""

    effects: Mapping[Rate, float] = field(default_factory=dict)

    def _design_effects(self, rate: Rate) -> np.ndarray:
        return np.full(len(self.totals) + 1, self.effects[rate])


def _pooled(whole: Decisions, shown: Mapping[str, GroupRates], host: str) -> Confusion:
    tables = np.array(list(map(counts_in, shown.values())))
    tables[list(shown).index(host)] += counts_in(whole) - tables.sum(axis=0)
    overall = Confusion(*counts_in(whole)[:, None])
    effects = {
        rate: Counted.of_rate(estimate(whole, rate), overall.fraction(rate)[1][0]).repeats
        for rate in RATES
    }
    effects["f1"] = effects["precision"]
    is_group = np.array([not one.get("no_group") for one in shown.values()])
    return _Pooled(tables[:, 0], tables[:, 1].clip(0), is_group=is_group, effects=effects)


def _less(total: ScoreCheck, others: Sequence[ScoreCheck]) -> ScoreCheck:
    """Its interval is that of all rows, scaled to its own positives."""
    rows, positives, expected = (
        total[key] - sum(one[key] for one in others) for key in ("rows", "positives", "expected")
    )
    share = total["positives"] / total["rows"]
    low, high = (end / total["rows"] for end in total["positives_interval"])
    effect = Counted.of_rate(Estimate(share, (low, high)), total["rows"]).repeats
    positives = min(max(positives, 0), rows)
    low, high = wilson(positives / effect, rows / effect) or (0, 1)
    return score_check(rows, positives, expected, (rows * low, rows * high))


def _to_two_places(figures: Any) -> Any:
    if isinstance(figures, dict):
        return {key: _to_two_places(one) for key, one in figures.items()}
    if isinstance(figures, tuple):
        return tuple(map(_to_two_places, figures))
    return round(figures, 2) if isinstance(figures, float) else figures
