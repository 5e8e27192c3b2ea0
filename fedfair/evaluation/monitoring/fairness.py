"""What the groups show without a like figure on the card: a broken column, or an unfair ratio."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.metrics.confusion import MIN_GROUP
from fedfair.metrics.figures import estimate
from fedfair.metrics.intervals import Z
from fedfair.metrics.shift import Counted, bar_for
from fedfair.metrics.verdict import FAIR_RATIO
from fedfair.schema.groups import Grouping

_ABOUT_AS_LOW, _VANISHED = 1.25, 0.1
_INTERVAL, _AGAINST_THE_CARD = 0.05, 0.002
"""The chance outside an interval. It takes more to overrule a card whose ratio was over the bar."""


def by_factor(grouping: Grouping, at: int, groups: Sequence[Counted], *, stored: bool) -> Counted:
    """The rows by their group in one column. A card stores a group under the floor as none."""
    sizes = [len(one.names) for one in grouping.factors]
    rows = np.array([one.counts.sum() for one in groups]).reshape(sizes)
    counts = np.moveaxis(rows, at, 0).reshape(sizes[at], -1).sum(axis=1)
    every = sum(groups[1:], groups[0])
    if stored and every and not every.noise:
        counts = counts.clip(MIN_ROWS_TO_NAME / 2 * every.repeats)
    return Counted(counts, every.repeats, every.noise * math.sqrt(2 / sizes[at]))


def vanished(now: Counted, was: Counted, named: int) -> int | None:
    """The largest of the first `named` groups whose rows now count in another of them."""
    large = was.counts >= MIN_GROUP * was.repeats + 3 * was.noise
    lost = (was.shares * large * (now.shares < _VANISHED * was.shares))[:named]
    unnamed = (now.shares - was.shares)[named:].sum()
    return int(lost.argmax()) if lost.any() and unnamed < lost.sum() / 2 else None


def newly_unfair(now: Mapping[str, Any], card: Sequence[Mapping[str, Any]], share: float) -> bool:
    """Of one grouping's figures, with the card's test figures last.

    The interval is widened where these rows have only a `share` of the chance of a false alarm.
    """
    ratio, interval, _ = estimate(now, "fpr_ratio")
    if ratio is None or not interval:
        return False
    was = [math.inf if one.get("fpr_ratio") is None else one["fpr_ratio"] for one in card]
    chance = _AGAINST_THE_CARD if FAIR_RATIO <= was[-1] < math.inf else _INTERVAL
    times, end = bar_for(chance * share, 1) / Z, interval[1]
    high = ratio * (end / ratio) ** times if ratio else end * times**2
    shown = any(one.get("verdict") == "unfair" for one in card)
    shown |= min(was) <= max(high, _ABOUT_AS_LOW * ratio)
    return high < FAIR_RATIO and not (shown and was[-1] < FAIR_RATIO)
