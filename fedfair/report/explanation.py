"""The report on importance, proxies and causal effects."""

from collections.abc import Iterator

from fedfair.report.document import (
    Block,
    Cards,
    Cell,
    Document,
    Finding,
    Grid,
    Section,
    listed,
    plural,
)
from fedfair.report.noise import noise_notes
from fedfair.report.record import about, record
from fedfair.report.results.analysis import Effect, Explained, ExplanationResults, Importance
from fedfair.report.terms import EXPLANATION_TERMS
from fedfair.report.wording import figure, percent, points_text, score_text

_INPUTS_SHOWN, _PROXIES_SHOWN = 15, 10
_PROXY_AUC = 0.55
_NO_PROXY = "No single input tells the groups apart."
_METHODS = {"shap": "mean absolute SHAP value", "permutation": "mean change when it is permuted"}
_ASSUMPTIONS = (
    "An effect is causal only if nothing outside the adjusted inputs drives both the condition and "
    "the label; none of those inputs is itself a result of the condition (leave such ones out with "
    "--ignore); similar rows occur with and without it; rows do not affect one another; and the "
    "chance of the condition, or that of the label, is close to additive in the inputs. Only the "
    "overlap is checked here."
)


def explanation_document(results: ExplanationResults) -> Document:
    data, models = results.data, results.models
    findings = [
        Finding(name, f"It relies most on {listed(list(figures['importance'])[:3])}.")
        for name, figures in models.items()
    ]
    if results.proxies:
        strong = [p for p in results.proxies if p["auc"] >= _PROXY_AUC][:3]
        named = listed(f"{proxy['input']} (AUC {score_text(proxy['auc'])})" for proxy in strong)
        text = f"The group shows most in {named}." if strong else _NO_PROXY
        findings.append(Finding("Proxies", text))
    findings += [_effect(effect, data["label"]) for effect in results.effects]
    subtitle = about(results, data, plural(len(data["sites"]), "site"))
    explained = Explained(models=models, gap_between=results.gap_between, proxies=results.proxies)
    sections = [
        *explanation_sections(explained),
        Section("Causal effects", list(_effects(results.effects))),
        record(results),
        EXPLANATION_TERMS,
    ]
    noise = noise_notes(results.epsilon, "So inputs that are close may be in the wrong order.")
    return Document("Explanation", subtitle, Cards(findings), sections, noise)


def explanation_sections(figures: Explained) -> list[Section]:
    if not figures.get("models"):
        return []
    return [
        Section("What the scores rest on", list(_importance(figures["models"]))),
        Section("Inputs that stand in for the group", list(_proxies(figures))),
    ]


def _importance(models: dict[str, Importance]) -> Iterator[Block]:
    shares = [_shares(one["importance"]) for one in models.values()]
    peaks = {name: max(one.get(name, 0) for one in shares) for each in shares for name in each}
    rows: list[list[str | Cell]] = []
    for name in sorted(peaks, key=lambda name: -peaks[name])[:_INPUTS_SHOWN]:
        values = [one.get(name, 0) for one in shares]
        bars = [Cell(percent(value), bar=value / (max(peaks.values()) or 1)) for value in values]
        change = [Cell(f"{100 * (values[-1] - values[0]):+z.1f}")] if len(values) == 2 else []
        rows.append([name, *bars, *change])
    methods = " or ".join(dict.fromkeys(_METHODS[one["method"]] for one in models.values()))
    yield (
        f"Each input's share of the influence on the score ({methods}, in log-odds, on a sample of "
        f"{plural(min(one['rows'] for one in models.values()), 'row')})."
        + (f" The top {len(rows)} of {len(peaks):,} are shown." if len(rows) < len(peaks) else "")
    )
    yield Grid(["input", *models, *["change, points"] * (len(models) == 2)], rows)


def _shares(sizes: dict[str, float]) -> dict[str, float]:
    total = sum(sizes.values()) or 1
    return {name: size / total for name, size in sizes.items()}


def _proxies(figures: Explained) -> Iterator[Block]:
    if not figures["proxies"]:
        return
    gaps = {name: one for name, one in figures["models"].items() if one["fpr_gap"] is not None}
    yield "The AUC says how well an input alone tells the group: 0.5 is a guess, and 1 is certain."
    if gaps and figures["gap_between"]:
        most, least = figures["gap_between"]
        sizes = listed(
            f"{100 * (one['fpr_gap'] or 0):+.1f} points for {name}" for name, one in gaps.items()
        )
        yield (
            f"The share wrongly flagged in {most} less that in {least} is about {sizes}, with the "
            "thresholds set anew. An input carries the points by which this gap would fall if that "
            "input raised all groups' scores alike. These need not add up."
        )
    rows: list[list[str | Cell]] = [
        [
            proxy["input"],
            proxy["group"],
            Cell(score_text(proxy["auc"]), bar=2 * proxy["auc"] - 1),
            *(
                Cell(points_text(one["gap_carried"].get(proxy["input"], 0)))
                for one in gaps.values()
            ),
        ]
        for proxy in figures["proxies"][:_PROXIES_SHOWN]
    ]
    header = ["input", "group", "AUC", *(f"gap carried in {name}" for name in gaps)]
    if len({proxy["group"] for proxy in figures["proxies"]}) == 1:
        header, rows = header[:1] + header[2:], [row[:1] + row[2:] for row in rows]
    yield Grid(header, rows)


def _effects(effects: list[Effect]) -> Iterator[Block]:
    if not effects:
        return
    rows: list[list[str | Cell]] = [
        [
            one["condition"],
            Cell(f"{one['rows_meeting_it']:,}", f"of {one['rows']:,}"),
            figure(points_text, one["effect"], one["interval"]),
            figure(points_text, one["naive"], one["naive_interval"]),
            Cell(
                "" if one["overlap"] is None else f"{one['overlap']:.0%}",
                "(poor)" if one["poor_overlap"] else "",
                "unsure" if one["poor_overlap"] else "",
            ),
            Cell(f"{len(one['adjusted_for']):,}"),
        ]
        for one in effects
    ]
    yield "The change in the share of positives, in points: a cross-fitted doubly robust estimate."
    yield Grid(["condition", "rows", "effect", "unadjusted", "overlap", "adjusted for"], rows)
    yield _ASSUMPTIONS


def _effect(effect: Effect, label: str) -> Finding:
    heading = f"Effect of {effect['condition']}"
    if effect["effect"] is None or effect["interval"] is None:
        return Finding(heading, f"Unknown ({effect['no_effect_because']}).", tone="unsure")
    low, high = effect["interval"]
    text = (
        f"It changes the rate of {label} by {points_text(effect['effect'])} points, other inputs "
        f"being equal. Unadjusted, the difference is {points_text(effect['naive'] or 0)}."
    )
    caveat = "so there may be no effect" if low <= 0 <= high else "under the stated assumptions"
    doubt = f"The 95% interval is {points_text(low)} to {points_text(high)}, {caveat}."
    if effect["poor_overlap"]:
        doubt += (
            f" Overlap is poor: it holds only for the {effect['overlap']:.0%} of rows that could "
            "have gone either way."
        )
    return Finding(heading, text, doubt, "unsure" if effect["poor_overlap"] else "")
