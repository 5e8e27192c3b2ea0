"""Fair, unfair or unsure: where a ratio's interval lies."""

import math
from collections.abc import Iterable
from typing import Literal, TypeAlias

from typing_extensions import TypedDict

from fedfair.metrics.confusion import Estimate
from fedfair.metrics.intervals import Interval

FAIR_RATIO = 0.8
Verdict: TypeAlias = Literal["fair", "unsure", "unfair"]


class Judgement(TypedDict):
    ratio: float | None
    interval: Interval | None
    verdict: Verdict
    more_rows: int | None
    """Where it is unsure: about how many more rows would settle it, if the ratio stays."""


def verdict_on(interval: Interval | None) -> Verdict:
    low, high = interval or (0, 1)
    return "fair" if low >= FAIR_RATIO else "unfair" if high < FAIR_RATIO else "unsure"


def judged(ratio: Estimate, rows: int) -> Judgement:
    value, interval, _ = ratio
    verdict, more = verdict_on(interval), None
    if verdict == "unsure" and value and interval and abs(value - FAIR_RATIO) > 0.005:
        # An interval narrows with the root of the rows. Its near end has to pass the bar.
        end = max(interval[0], 1e-3) if value > FAIR_RATIO else interval[1]
        times = (math.log(end / value) / math.log(FAIR_RATIO / value)) ** 2
        more = int(float(f"{max(rows * (times - 1), 10):.2g}"))
    return {"ratio": value, "interval": interval, "verdict": verdict, "more_rows": more}


def overall_verdict(judgements: Iterable[Judgement]) -> Verdict:
    """Unfair if any is, and fair only if all are."""
    verdicts = {one["verdict"] for one in judgements}
    return "unfair" if "unfair" in verdicts else "fair" if verdicts == {"fair"} else "unsure"
