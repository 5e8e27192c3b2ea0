"""What a study found, in plain sentences, each with how sure it is."""

from collections.abc import Sequence
from typing import Any

from fedfair.report.document import Finding, Tone, counted, ratio_text
from fedfair.report.summary import Figure, Line, Summary


def study_findings(summary: Summary) -> list[Finding]:
    if not (best := summary.best):
        text = "no model, as only the sites' own were trained. Add the arm federated."
        return [Finding("Recommended", text, tone="unsure")]
    found = [_recommendation(summary, best), _fairness(summary, best)]
    if best.tpr.value is not None:
        found += [_gain(summary, best), _price(summary, best)]
    return [finding for finding in found if finding]


def verdict(interval: Sequence[float], bar: float) -> tuple[str, Tone]:
    """Where a ratio stands against the bar, once its interval is counted."""
    low, high = (ratio_text(end, bar) for end in interval)
    span = f"The ratio's 95% interval, {low} to {high},"
    if interval[1] < bar:
        return f"{span} lies wholly under {bar:g}, so the gap is not chance.", "bad"
    if interval[0] >= bar:
        return f"{span} lies wholly at or above {bar:g}.", "good"
    return f"{span} spans {bar:g}, so these rows cannot say on which side it is.", "unsure"


def who_is_affected(groups: dict[str, Any]) -> str:
    rates = sorted((group["fpr"], name) for name, group in groups.items() if group["in_ratio"])
    (low, least), (high, most) = rates[0], rates[-1]
    return f"{high:.1%} of negatives are wrongly flagged in {most}, against {low:.1%} in {least}"


def _recommendation(summary: Summary, best: Line) -> Finding:
    recommended, name = summary.results["recommended"], summary.ratio_name
    bar, sentences = summary.fair_ratio, [f"{best.arm} {best.name}."]
    if recommended["fair"] is None:
        sentences.append(f"Its fairness is unknown, as the validation rows give no {name}.")
    else:
        measured = f"{name} {ratio_text(recommended['validation_ratio'], bar)}"
        sentences.append(
            f"It catches most among the models that are fair on the validation rows ({measured}, "
            f"where {bar:g} counts as fair)."
            if recommended["fair"]
            else f"No model is fair on the validation rows, and this is the fairest ({measured}, "
            f"where {bar:g} counts as fair)."
        )
    doubt = "The test rows are too few to say what it catches."
    if best.tpr.value is not None and best.tpr.interval:
        sentences.append(
            f"On the test rows it catches {best.tpr.value:.1%} of the positives while wrongly "
            f"flagging at most {100 * summary.options['fpr']:g}% of the negatives."
        )
        positives = counted(summary.data["parts"]["test"]["positives"], "positive")
        low, high = best.tpr.interval
        doubt = f"With {positives} to test on, the 95% interval is {low:.1%} to {high:.1%}."
    return Finding(
        "Recommended", " ".join(sentences), doubt, "bad" if recommended["fair"] is False else ""
    )


def _fairness(summary: Summary, best: Line) -> Finding | None:
    if not summary.data["groups"]:
        return None
    ratio, test, heading = summary.ratio(best), best.first["test"], "Who is affected"
    if ratio.value is None or not ratio.interval:
        why = test["no_ratio_because"] or "not enough data"
        return Finding(
            heading, f"The test rows give no {summary.ratio_name} ({why}).", tone="unsure"
        )
    shown = ratio_text(ratio.value, summary.fair_ratio)
    text = f"Its {summary.ratio_name} on the test rows is {shown}, where 1 is equal treatment"
    if summary.ratio_key == "fpr_ratio" and len(best.runs) == 1:
        text += f": {who_is_affected(next(iter(test['groupings'].values()))['groups'])}"
    return Finding(heading, f"{text}.", *verdict(ratio.interval, summary.fair_ratio))


def _gain(summary: Summary, best: Line) -> Finding | None:
    heading = "Gain from federating"
    if best.arm != "federated":
        return None
    known = [line for line in summary.lines if line.tpr.value is not None]
    sentences, doubt = [], ""
    # Without mitigation first: a site alone may catch more only because it is less fair.
    for line in dict.fromkeys([summary.baseline(best) or best, best]):
        alone = [one for one in known if one.first["arm"] == "local" and one.name == line.name]
        if not alone or line not in known:
            continue
        gains = _span([100 * (_tpr(line) - _tpr(one)) for one in alone], "+.1f")
        text = f"For {line.name}, federating changes TPR by {gains} points against a site alone"
        ratios = [value for one in alone if (value := summary.ratio(one).value) is not None]
        if line.first["fairness"] != "none" and ratios and (own := summary.ratio(line).value):
            text += f", and the {summary.ratio_name} is {own:.2f} against {_span(ratios, '.2f')}"
        sentences.append(f"{text}.")
        clear = sum(line.tpr.apart_from(one.tpr) for one in alone)
        doubt = doubt or (
            f"The intervals are apart for {clear} of {counted(len(alone), 'site')} ({line.name})"
            + ("." if clear == len(alone) else "; where they overlap, the change may be chance.")
        )
    for pooled in (one for one in known if one.arm == "centralized" and one.name == best.name):
        lead = round(100 * (_tpr(pooled) - _tpr(best)), 1)
        sentences.append(
            f"Pooling all rows in one place would change TPR by {lead:+.1f} points."
            if lead
            else "Pooling all rows in one place would catch no more."
        )
    if not sentences and not summary.results.get("simulation"):
        text = "Each site compares the model with its own, on its own rows, and keeps that figure."
        return Finding(heading, text) if len(summary.data["sites"]) > 1 else None
    return Finding(heading, " ".join(sentences), doubt) if sentences else None


def _price(summary: Summary, best: Line) -> Finding | None:
    plain, fair = summary.baseline(best), best
    if plain is best:
        others = [one for one in summary.main if one is not best and summary.baseline(one) is best]
        others = [one for one in others if one.first["fairness"] != "none"]
        fair = max(others, key=lambda line: summary.ratio(line).value or 0, default=best)
    if not plain or fair is plain or None in (plain.tpr.value, fair.tpr.value):
        return None
    cost, before, after = (
        100 * (_tpr(plain) - _tpr(fair)),
        summary.ratio(plain),
        summary.ratio(fair),
    )
    text = (
        f"Against {plain.name}, {fair.first['fairness']} {'costs' if cost >= 0 else 'gains'} "
        f"{abs(cost):.1f} points of TPR ({_tpr(plain):.1%} to {_tpr(fair):.1%})"
    )
    doubts = [_doubt("TPR", plain.tpr, fair.tpr)]
    if before.value is not None and after.value is not None:
        moves = [ratio_text(value, summary.fair_ratio) for value in (before.value, after.value)]
        text += f" and moves the {summary.ratio_name} from {moves[0]} to {moves[1]}"
        doubts.append(_doubt(summary.ratio_name, before, after))
    return Finding("Price of fairness", f"{text}.", " ".join(doubts))


def _doubt(name: str, one: Figure, other: Figure) -> str:
    if one.apart_from(other):
        return f"The change in {name} is beyond chance."
    return f"The change in {name} is not certain, as its two intervals overlap."


def _span(values: list[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(end, style) for end in (min(values), max(values))))


def _tpr(line: Line) -> float:
    return line.tpr.value or 0.0
