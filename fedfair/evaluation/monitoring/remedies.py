"""Each alert in words, with what to do: mend the feed, move the threshold, or retrain."""

from collections.abc import Collection, Mapping, Sequence
from typing import get_args

from fedfair.evaluation.monitoring.alerts import Departure, Topic
from fedfair.report.results.monitoring import ALL_ROWS, Alert, AlertKind, Remedy
from fedfair.report.wording import percent

_TEXTS: dict[AlertKind, str] = {
    "gaps": "{column} is empty in {value} of the rows, against {expected} on the card.",
    "unseen": "{column} has a value unseen in training in {value} of the rows, against {expected} "
    "on the card.",
    "filler": "{column} has one value in {value} of the rows, which was rare or unseen.",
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
    "filler": ("mend", "A default may stand in for it. Mend the feed, and score these rows again."),
    "drift": ("retrain", "Check the feed. If the change is real, retrain on recent rows."),
    "score": ("threshold", f"If the volume of alerts is wrong, {_MOVE}."),
    "volume": ("threshold", f"A wave of positives does this too. If labels show none, {_MOVE}."),
    "group": ("retrain", _STEER),
    "fpr": ("threshold", f"To restore it, {_MOVE}."),
    "tpr": ("retrain", "Retrain on recent rows."),
    "fairness": ("retrain", _STEER),
}
_LABELS_FIRST = (
    " These rows' labels will not do for that: first label all of them, or a random sample."
)
_GROUP_COLUMN = (
    "Fairness is not watched in these rows. Mend the column, so that it reads as in training. If a "
    "group is new, retrain."
)
_OF_A_COLUMN = "gaps", "unseen", "filler", "drift"
_TO_MOVE_SCORES = 0.02
_PILED_UP = "Nearly all values fall in one bin, as a default or another unit would. Mend the feed."


def alerts_of(
    by_period: Mapping[str, Sequence[Departure]], labelled: Collection[str]
) -> list[Alert]:
    """One for each topic and remedy, with the figures of its first period. Causes come first.

    `labelled` names the periods whose labels can stand for all their rows.
    """
    found: dict[tuple[Topic, bool, Remedy, str], dict[str, Departure]] = {}
    for period, departures in by_period.items():
        for one in departures:
            where, like = _placed(one, period, by_period)
            what_to_do = _remedy(like, _beside(where, by_period))
            found.setdefault((one.topic, _rose(one), *what_to_do), {})[period] = one
    alerts = []
    for key in sorted(found, key=lambda one: get_args(AlertKind).index(one[0].kind)):
        (topic, _, remedy, advice), (first, *_) = key, found[key].values()
        if remedy == "threshold" and not any(period in labelled for period in found[key]):
            advice += _LABELS_FIRST
        alerts.append(
            Alert(
                kind=topic.kind,
                column=topic.column,
                grouping=topic.grouping,
                group=topic.group,
                periods=list(found[key]),
                value=first.value,
                expected=first.expected,
                remedy=remedy,
                text=_text(first),
                advice=advice,
            )
        )
    return alerts


def _text(found: Departure) -> str:
    topic, text = found.topic, _TEXTS[found.topic.kind]
    if topic.kind == "fairness" and not topic.group:
        was = "no ratio" if found.expected is None else f"{found.expected:.2f}"
        return (
            f"By {topic.grouping} the FPR ratio is {found.value:.2f}, and surely under the bar. "
            f"The card has {was}."
        )
    if topic.kind == "drift" and topic.group:
        text = "{group} holds {value} of the rows, against {expected} on the card."
    elif topic.kind == "gaps" and found.expected is None:
        text = "{column} is empty in every row."
    shares = {"value": percent(found.value), "expected": percent(found.expected or 0)}
    return text.format(**topic._asdict(), **shares, psi=f"{found.value:.2f}")


def _rose(found: Departure) -> bool:
    return found.value > (found.expected or 0)


def _placed(
    found: Departure, period: str, by_period: Mapping[str, Sequence[Departure]]
) -> tuple[str, Departure]:
    """All rows together mix the periods' causes, so the latest period that shows it speaks."""
    alike = (
        (name, one)
        for name, departures in by_period.items()
        for one in departures
        if period == ALL_ROWS != name and (one.topic, _rose(one)) == (found.topic, _rose(found))
    )
    return next(alike, (period, found))


def _beside(period: str, by_period: Mapping[str, Sequence[Departure]]) -> list[Departure]:
    """The period's own departures, and those of all rows that no single period shows."""
    everywhere = by_period.get(ALL_ROWS, ()) if period != ALL_ROWS else ()
    unplaced = [one for one in everywhere if _placed(one, ALL_ROWS, by_period)[0] == ALL_ROWS]
    return [*by_period[period], *unplaced]


def _remedy(found: Departure, beside: Sequence[Departure]) -> tuple[Remedy, str]:
    """A threshold or a model that was fitted to a broken feed would be wrong once it is mended."""
    topic, kind = found.topic, found.topic.kind
    if kind in _OF_A_COLUMN:
        if topic.grouping:
            return "mend", _GROUP_COLUMN
        if kind == "drift" and any(one.topic == Topic("filler", topic.column) for one in beside):
            return _ADVICE["filler"]
        return ("mend", _PILED_UP) if found.piled_up else _ADVICE[kind]
    if sum(_rows_broken(one, topic) for one in beside) >= _rows_to_cause(found):
        return "mend", "Mend the feed first, as this may follow from it. Then monitor again."
    if kind == "tpr" and any(one.topic.kind == "fpr" and not _rose(one) for one in beside):
        return "threshold", f"Fewer negatives are flagged too, so first {_MOVE}."
    if kind == "volume" and not _rose(found):
        return "threshold", f"A lull in positives does this too. If labels show none, {_MOVE}."
    return _ADVICE[kind]


def _rows_broken(fault: Departure, topic: Topic) -> float:
    """Their share. A group's column moves no score, and so only that grouping's figures."""
    if fault.topic.grouping not in (None, topic.grouping):
        return 0
    if fault.topic.kind in ("gaps", "unseen", "filler"):
        return abs(fault.value - (fault.expected or 0))
    return float(fault.piled_up)


def _rows_to_cause(found: Departure) -> float:
    """Half the share of rows that it takes, if each broken one gains a flag, or loses its own."""
    if found.expected is None or (found.topic.kind == "fairness" and not found.topic.group):
        return _TO_MOVE_SCORES
    change = abs(found.value - found.expected)
    return change / (1 if _rose(found) else found.expected) / 2
