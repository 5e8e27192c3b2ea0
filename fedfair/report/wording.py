"""Each figure's one name and one unit. Every page and the terminal write figures through here."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from fedfair.metrics.confusion import Estimate, Rate
from fedfair.metrics.figures import estimate
from fedfair.metrics.verdict import FAIR_RATIO
from fedfair.options.training import Options
from fedfair.report.document import NO_DATA, Cell, plural
from fedfair.report.results import Subject

RATE_NAMES: dict[Rate, str] = {
    "fpr": "wrongly flagged",
    "tpr": "caught",
    "precision": "precision",
    "f1": "F1",
    "accuracy": "accuracy",
    "selection_rate": "alert rate",
}


class Nouns(NamedTuple):
    positive: str
    negative: str


def nouns_for(data: Subject) -> Nouns:
    """Only a label that says so is called fraud, and a row is a customer only if none has more."""
    label = data["label"].lower()
    if "fraud" not in label or re.search(r"no[nt]?[\W_]?fraud", label):
        return Nouns("positive", "negative")
    return Nouns("fraud", "honest case" if data.get("by_customer") else "honest customer")


def tpr_name(options: Options) -> str:
    """For the share caught with the threshold set anew, at which models can be compared."""
    if options.alert_rate:
        return f"TPR@{100 * options.alert_rate:g}%alerts"
    return f"TPR@{100 * options.fpr:g}%FPR"


def aim_text(options: Options, nouns: Nouns) -> str:
    """What a model does at that threshold."""
    if options.alert_rate:
        return f"flags {100 * options.alert_rate:g}% of all rows"
    return f"wrongly flags {100 * options.fpr:g}% of the {nouns.negative}s"


def as_many(options: Options, nouns: Nouns) -> str:
    """What two models have in common at such thresholds."""
    return "as many alerts" if options.alert_rate else f"as many {nouns.negative}s wrongly flagged"


def percent(share: float) -> str:
    return f"{share:z.2%}" if 0 < share < 0.01 else f"{share:z.1%}"


def ratio_text(value: float) -> str:
    """Two decimals, or more where 0.797 would read as 0.80 and so as fair."""
    under = value < FAIR_RATIO
    digits = next((n for n in range(2, 9) if (round(value, n) < FAIR_RATIO) == under), 2)
    return f"{value:.{digits}f}"


def score_text(value: float) -> str:
    """For an AUC and an F1, which are no shares."""
    return f"{value:.3f}"


def points_text(share: float) -> str:
    return f"{100 * share:+z.2f}"


def signed(rows: float) -> str:
    return f"{rows:+,.0f}" if rows else "0"


def change_text(rows: float, noun: str) -> str:
    return plural(abs(int(rows)), f"{'fewer' if rows < 0 else 'more'} {noun}")


def figure(
    text: Callable[[float], str], value: float | None, interval: Sequence[float] | None = None
) -> Cell:
    if value is None:
        return NO_DATA
    ends = " to ".join(text(end).removesuffix("%") for end in interval or ())
    return Cell(text(value), ends and f"({ends})")


def rate_cell(figures: Mapping[str, Any], rate: str) -> Cell:
    value, interval, _ = estimate(figures, rate)
    return figure(score_text if rate == "f1" else percent, value, interval)


def as_rows(difference: Estimate, positives: int) -> Estimate:
    """A difference in the share caught, as rows. An end that is not 0 never rounds to it."""

    def end(share: float) -> int:
        return round(share * positives) or (share > 0) - (share < 0)

    value, interval, _ = difference
    if value is None:
        return difference
    return Estimate(round(value * positives), interval and (end(interval[0]), end(interval[1])))
