"""The page of `fedfair monitor`: the alerts, and then each period beside the model's card."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fedfair.metrics.figures import estimate
from fedfair.report.document import (
    NO_DATA,
    Aside,
    Block,
    Cards,
    Cell,
    Decision,
    Document,
    Finding,
    Grid,
    Section,
    count_cell,
    listed,
    plural,
    sentences,
)
from fedfair.report.noise import HIDDEN_GROUPS, noise_notes, size_text
from fedfair.report.record import about, record
from fedfair.report.results.monitoring import (
    ALL_ROWS,
    Alert,
    AlertKind,
    FlagRate,
    MonitoredPeriod,
    MonitorResults,
    Remedy,
)
from fedfair.report.terms import SITE_TERMS
from fedfair.report.verdicts import verdict_cell
from fedfair.report.wording import RATE_NAMES, figure, percent, rate_cell, ratio_text

_REMEDIES: dict[Remedy, str] = {
    "mend": "Mend the feed",
    "retrain": "Retrain",
    "threshold": "Move the threshold",
}
"""In the order in which to do them."""
_KINDS: dict[AlertKind, str] = {
    "gaps": "Gaps",
    "unseen": "Unseen values",
    "filler": "A filler",
    "drift": "Drift",
    "score": "Scores",
    "volume": "Volume of flags",
    "group": "A group's flags",
    "fpr": "False alarms",
    "tpr": "Share caught",
    "fairness": "Fairness",
}
_CARD = "the card"
_MOST_CARDS, _MOST_GROUPS = 12, 30
_STEADY = Cell("no alert", tone="good")


def monitoring_document(results: MonitorResults) -> Document:
    alerts = results.alerts
    cards = [_card(one) for one in alerts[:_MOST_CARDS]]
    others = [f"{_where(one)}: {one['text']} {one['advice']}" for one in alerts[_MOST_CARDS:]]
    opening = [Section("", [Cards(cards)] if cards else []), Section("", list(_on_labels(results)))]
    sections = [
        Section("More alerts", others),
        Section("By period" if results.periods else "Flags and scores", list(_periods(results))),
        Section("With the labels that have arrived", list(_labelled(results))),
        Section("Flags by group", list(_groups(results)), page_only=True),
        Section("Inputs", list(_inputs(results)), page_only=True),
        record(results),
        SITE_TERMS,
    ]
    rows = size_text(results.overall["rows"], results.data, noisy=bool(results.epsilon))
    noise = noise_notes(
        results.epsilon, "Each counts once, and small changes are lost.", HIDDEN_GROUPS
    )
    decision = Decision(_verdict(results), opening)
    subtitle = about(results, results.data, results.model, rows)
    return Document("Monitoring", subtitle, decision, sections, noise + results.notes)


def _verdict(results: MonitorResults) -> Finding:
    heading, alerts = "Against the model's card", results.alerts
    groupings = (results.overall["labelled"] or {}).get("groupings", {})
    raised = {one["grouping"] for one in alerts if one["kind"] == "fairness"}
    unfair = [s for s, one in groupings.items() if one["verdict"] == "unfair" and s not in raised]
    still = f"By {listed(unfair)} the FPR ratio is under the bar, as it was on the card."
    if not alerts:
        text = "Nothing departs from the card by enough to matter and by more than chance."
        if unfair:
            headline = f"No alert, but unfair by {listed(unfair)}"
            return Finding(heading, f"{text} {still}", "", "caution", headline)
        return Finding(heading, text, "", "good", "No alert")
    first = next(remedy for remedy in _REMEDIES if any(one["remedy"] == remedy for one in alerts))
    topics = (one["group"] or one["column"] or _KINDS[one["kind"]].lower() for one in alerts)
    text = sentences(f"They concern {listed(dict.fromkeys(topics), 6)}.", still * bool(unfair))
    latest = results.periods[-1]["name"] if results.periods else None
    if latest and not any({latest, ALL_ROWS} & set(one["periods"]) for one in alerts):
        text += f" None is in the latest period. Give --since {latest} to leave the others out."
    return Finding(heading, text, "", "bad", f"{plural(len(alerts), 'alert')}. {_REMEDIES[first]}")


def _periods_named(names: Sequence[str]) -> str:
    return f"period{'s' * (len(names) > 1)} {listed(names)}"


def _where(alert: Alert) -> str:
    first = alert["periods"][0]
    return f"{_KINDS[alert['kind']]} in {'period ' * (first != ALL_ROWS)}{first}"


def _card(alert: Alert) -> Finding:
    others = alert["periods"][1:][::-1]
    also = f"It shows in {_periods_named(others)}." * bool(others)
    text = sentences(alert["text"], also, alert["advice"].replace("`", ""))
    return Finding(_where(alert), text, "", "caution", _REMEDIES[alert["remedy"]])


def _on_labels(results: MonitorResults) -> Iterator[str]:
    periods = results.periods or [results.overall]

    def of(state: str) -> tuple[list[MonitoredPeriod], str]:
        found = [one for one in periods if one["labels"]["state"] == state]
        where = f" in {_periods_named([one['name'] for one in found])}"
        return found, where * (len(found) < len(periods))

    for state, text in {
        "none": "No label has arrived{}, so what the model catches is not known yet.",
        "too few": "Too few labels have arrived{}, or at too few sites, to give rates.",
        "late": "Some labels are still out{}. Those that come first may be the easy cases, so "
        "monitor again when the rest are in.",
    }.items():
        found, where = of(state)
        if found:
            yield text.format(where)
    found, where = of("uneven")
    if found:
        labels = found[-1]["labels"]
        flagged = percent(labels["among_flagged"] or 0)
        others = percent(labels["among_others"] or 0)
        yield (
            f"Labels depend on the flag{where}: {flagged} of the flagged rows have one, and "
            f"{others} of the others. Rates on them would mislead, so none is given. Wait for the "
            "rest, or keep only the labels of a random sample of all rows."
        )


def _status(alerts: int) -> Cell:
    return Cell(plural(alerts, "alert"), tone="bad") if alerts else _STEADY


def _lines(results: MonitorResults) -> list[MonitoredPeriod]:
    return [*results.periods, *[results.overall] * (len(results.periods) != 1)]


def _psi(value: float | None) -> Cell:
    return figure("{:.3f}".format, value)


def _with_bars(rates: Sequence[FlagRate]) -> list[Cell]:
    top = max((one["selection_rate"] or 0 for one in rates), default=0) or 1
    return [
        replace(rate_cell(one, "selection_rate"), bar=rate / top)
        if (rate := one["selection_rate"]) is not None
        else NO_DATA
        for one in rates
    ]


def _periods(results: MonitorResults) -> Iterator[Block]:
    lines = _lines(results)
    card, *rates = _with_bars([results.reference, *lines])
    rows: list[list[str | Cell]] = [[_CARD, "", card, "", "", "", ""], []]
    for one, rate in zip(lines, rates, strict=True):
        status = _status(sum(one["name"] in alert["periods"] for alert in results.alerts))
        known = [
            (own["psi"], name) for name, own in one["inputs"].items() if own["psi"] is not None
        ]
        most = replace(_psi(max(known)[0]), note=max(known)[1]) if known else NO_DATA
        counts = count_cell(one["flagged"]), count_cell(one["rows"])
        rows.append([one["name"], status, rate, *counts, _psi(one["score_psi"]), most])
    header = ["verdict", "share flagged", "flagged", "rows", "PSI of the score", "highest PSI"]
    yield Grid([results.data["time"] or "rows", *header], rows)
    yield Aside(
        "The PSI, or population stability index, is 0 where the values are spread as on the card. "
        "From 0.1 it matters, but a small batch can reach that by chance, and raises no alert then."
    )


def _labelled(results: MonitorResults) -> Iterator[Block]:
    lines = _lines(results)
    if not any(one["labelled"] for one in lines):
        return

    def rates(figures: Mapping[str, Any]) -> list[Cell]:
        return [rate_cell(figures, rate) for rate in ("tpr", "fpr", "precision")]

    rows: list[list[str | Cell]] = [[_CARD, "", *rates(results.tested)], []]
    for one in lines:
        labels = Cell(one["labels"]["state"], note=f"{percent(one['labels']['share'])} in")
        given = rates(one["labelled"]) if one["labelled"] else [""] * 3
        rows.append([one["name"], labels, *given])
    title = results.data["time"] or "rows"
    yield Grid([title, "labels", RATE_NAMES["tpr"], RATE_NAMES["fpr"], "precision"], rows)
    for spec in results.data["groups"]:
        rows = []
        for one in lines:
            if grouping := one["labelled"] and one["labelled"]["groupings"][spec]:
                caught = grouping["ratios"]["equal_opportunity"]
                ratios = [
                    estimate(grouping, "fpr_ratio")[:2],
                    (caught["value"], caught["interval"]),
                    estimate(grouping, "parity_ratio")[:2],
                ]
                cells = (figure(ratio_text, *ratio) for ratio in ratios)
                rows.append([one["name"], verdict_cell(grouping["verdict"]), *cells])
        yield Grid([title, "verdict", "FPR ratio", "TPR ratio", "parity ratio"], rows, f"By {spec}")
    yield Aside(
        "Leave a label empty until it is known. If it reads as negative until a chargeback comes, "
        "recent periods show too many false alarms and too few misses."
    )


def _groups(results: MonitorResults) -> Iterator[Block]:
    latest = results.periods[-1:] if results.periods[1:] else []
    alerts = Counter((one["grouping"], one["group"]) for one in results.alerts)
    nobody = FlagRate(rows=0, flagged=None, selection_rate=None, selection_rate_interval=None)
    for spec, groups in results.overall["groupings"].items():
        status = {name: _status(alerts[spec, name]) for name in groups}
        names = sorted(groups, key=lambda n: (status[n] is _STEADY, -groups[n]["rows"]))
        shown = names[:_MOST_GROUPS]
        sides = [results.reference, results.overall, *latest]
        cells = iter(
            _with_bars([s["groupings"][spec].get(n, nobody) for n in shown for s in sides])
        )
        rows: list[list[str | Cell]] = [
            [name, status[name], *(next(cells) for _ in sides), count_cell(groups[name]["rows"])]
            for name in shown
        ]
        header = ["flagged on the card", "flagged now"]
        header += [f"flagged in {period['name']}" for period in latest]
        yield Grid(["group", "verdict", *header, "rows"], rows, f"By {spec}")
        if names[_MOST_GROUPS:]:
            yield f"results.json has {plural(len(names) - _MOST_GROUPS, 'more group')}."


def _inputs(results: MonitorResults) -> Iterator[Block]:
    inputs, card = results.overall["inputs"], results.reference["inputs"]
    rows: list[list[str | Cell]] = []
    for name in sorted(inputs, key=lambda name: -(inputs[name]["psi"] or 0)):
        kinds = [a["kind"] for a in results.alerts if a["column"] == name and not a["grouping"]]
        now, was = inputs[name], card[name]
        known = [(own, p["name"]) for p in results.periods if (own := p["inputs"][name]["psi"])]
        worst = replace(_psi(max(known)[0]), note=f"in {max(known)[1]}") if known else NO_DATA
        rows.append(
            [
                name,
                Cell(" and ".join(kinds), tone="bad") if kinds else _STEADY,
                _psi(now["psi"]),
                *[worst] * bool(results.periods[1:]),
                Cell(percent(now["gaps"]), note=f"was {percent(was['gaps'])}"),
                Cell(percent(now["unseen"]), note=f"was {percent(was['unseen'])}"),
            ]
        )
    rows.sort(key=lambda row: row[1] is _STEADY)
    by_period = ["highest PSI"] * bool(results.periods[1:])
    yield Grid(["input", "verdict", "PSI", *by_period, "gaps", "unseen values"], rows)
    if results.moving:
        yield (
            f"Already moving when the model was tested: {listed(results.moving)}. They raise an "
            "alert only when they move further than that."
        )
