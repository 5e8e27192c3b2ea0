"""Each alert in words, with what to do: mend the feed, move the threshold, or retrain."""

from collections.abc import Mapping, Sequence
from typing import get_args

from fedfair.evaluation.monitoring.alerts import Departure, Topic
from fedfair.report.results.monitoring import Alert, AlertKind, Remedy
from fedfair.report.wording import percent

_TEXTS: dict[AlertKind, str] = {
    "gaps": "{column} is empty in {value} of the rows, against {expected} on the card.",
    "unseen": "{column} has a value unseen in training in {value} of the rows, against {expected} "
    "on the card.",
    "drift": "{column} has drifted, with a PSI of {psi}.",
    "score": "The scores have drifted, with a PSI of {psi}.",
    "volume": "{value} of the rows are flagged, against {expected} on the card.",
    "group": "In {group}, {value} of the rows are flagged, against {expected} on the card. The "
    "other groups did not move alike.",
    "fpr": "{value} of the negatives are wrongly flagged, against {expected} on the card.",
    "tpr": "{value} of the positives are caught, against {expected} on the card.",
    "fairness": "In {group}, {value} of the negatives are wrongly flagged, against {expected} on "
    "the card, and the FPR ratio is under the bar.",
}
_MOVE = "move the threshold on recent labelled rows with `fedfair adapt --threshold-only`"
_STEER = "Retrain on recent rows, or steer again with `fedfair adapt`. No threshold mends this."
_ADVICE: dict[AlertKind, tuple[Remedy, str]] = {
    "gaps": ("mend", "Mend the feed, and score these rows again. If it is to stay so, retrain."),
    "unseen": ("mend", "Mend the feed if an old value is spelled anew. If it is new, retrain."),
    "drift": ("retrain", "Check the feed. If the change is real, retrain on recent rows."),
    "score": ("threshold", f"If the volume of alerts is wrong, {_MOVE}."),
    "volume": ("threshold", f"A wave of positives does this too. If labels show none, {_MOVE}."),
    "group": ("retrain", _STEER),
    "fpr": ("threshold", f"To restore it, {_MOVE}."),
    "tpr": ("retrain", "Retrain on recent rows."),
    "fairness": ("retrain", _STEER),
}
_PILED_UP = "Nearly all values fall in one bin, as a default or another unit would. Mend the feed."


def alerts_of(by_period: Mapping[str, Sequence[Departure]]) -> list[Alert]:
    """One for each topic, with the figures of the first period that has it. Causes come first."""
    topics: dict[Topic, dict[str, Departure]] = {}
    for period, departures in by_period.items():
        for one in departures:
            topics.setdefault(one.topic, {})[period] = one
    alerts = []
    for topic in sorted(topics, key=lambda one: get_args(AlertKind).index(one.kind)):
        (period, found), *_ = topics[topic].items()
        remedy, advice = _remedy(found, by_period[period])
        shares = {"value": percent(found.value), "expected": percent(found.expected or 0)}
        text = _TEXTS[topic.kind].format(**topic._asdict(), **shares, psi=f"{found.value:.2f}")
        alerts.append(
            Alert(
                kind=topic.kind,
                column=topic.column,
                grouping=topic.grouping,
                group=topic.group,
                periods=list(topics[topic]),
                value=found.value,
                expected=found.expected,
                remedy=remedy,
                text=text,
                advice=advice,
            )
        )
    return alerts


def _remedy(found: Departure, beside: Sequence[Departure]) -> tuple[Remedy, str]:
    """A threshold or a model that was fitted to a broken feed would be wrong once it is mended."""
    kind = found.topic.kind
    if kind in ("gaps", "unseen", "drift"):
        return ("mend", _PILED_UP) if found.piled_up else _ADVICE[kind]
    if any(one.piled_up or one.topic.kind in ("gaps", "unseen") for one in beside):
        return "mend", "Mend the feed first, as this may follow from it. Then monitor again."
    fewer = any(one.topic.kind == "fpr" and one.value < (one.expected or 0) for one in beside)
    if kind == "tpr" and fewer:
        return "threshold", f"Fewer negatives are flagged too, so first {_MOVE}."
    return _ADVICE[kind]
