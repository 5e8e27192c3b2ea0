"""What a study found, in plain sentences, each with how sure it is."""

from fedfair.metrics.figures import GroupRates
from fedfair.metrics.intervals import Interval
from fedfair.report.document import Finding, Tone, plural, ratio_text
from fedfair.report.summary import Line, Summary


def study_findings(summary: Summary) -> list[Finding]:
    if not (best := summary.best):
        text = "Only the sites' own models were trained. Add the arm federated."
        return [Finding("Recommended", text, tone="unsure", headline="none")]
    found = [_recommendation(summary, best), _fairness(summary, best)]
    if best.tpr.value is not None:
        found += [_gain(summary, best), _price(summary, best)]
    return [finding for finding in found if finding]


def verdict(interval: Interval | None, bar: float) -> tuple[str, Tone]:
    """Where a ratio stands against the bar, once its interval is counted."""
    interval = interval or (0, 1)
    low, high = (ratio_text(end, bar) for end in interval)
    span = f"The ratio's 95% interval, {low} to {high},"
    if interval[1] < bar:
        return f"{span} lies wholly under {bar:g}, so the gap is not chance.", "bad"
    if interval[0] >= bar:
        return f"{span} lies wholly at or above {bar:g}.", "good"
    return f"{span} spans {bar:g}, so these rows cannot say on which side it is.", "unsure"


def who_is_affected(groups: dict[str, GroupRates]) -> str:
    rates = sorted((group["fpr"] or 0, name) for name, group in groups.items() if group["in_ratio"])
    (low, least), (high, most) = rates[0], rates[-1]
    return f"{high:.1%} of negatives are wrongly flagged in {most}, against {low:.1%} in {least}"


def _recommendation(summary: Summary, best: Line) -> Finding:
    recommended, name = summary.results.recommended, summary.ratio_name
    bar, fpr, headline = summary.fair_ratio, summary.options.fpr, f"{best.arm} {best.name}"
    sentences, doubt = [], "The test rows are too few to judge it."
    if best.tpr.value is not None and best.tpr.interval:
        sentences.append(
            f"On the test rows it catches {best.tpr.value:.1%} of the positives (its TPR) when it "
            f"may wrongly flag {100 * fpr:g}% of the negatives (its FPR)."
        )
        positives = plural(summary.data["parts"]["test"]["positives"] or 0, "positive")
        low, high = best.tpr.interval
        doubt = f"With {positives} to test on, the 95% interval is {low:.1%} to {high:.1%}."
        frozen = best.first.test["frozen"]
        if (interval := frozen["fpr_interval"]) and interval[0] > fpr:
            doubt += f" Its saved threshold gives an FPR of {frozen['fpr']:.1%} on those rows."
    if not recommended or recommended["validation_ratio"] is None:
        sentences.append(f"Its fairness is unknown, as the validation rows give no {name}.")
        return Finding("Recommended", " ".join(sentences), doubt, "unsure", headline)
    why = (
        "It catches most among the models that are fair on the validation rows"
        if recommended["fair"]
        else "No model is fair on the validation rows, and this is the fairest"
    )
    measured = ratio_text(recommended["validation_ratio"], bar)
    sentences.append(f"{why} ({name} {measured}, where {bar:g} counts as fair).")
    tone: Tone = "" if recommended["fair"] else "bad"
    return Finding("Recommended", " ".join(sentences), doubt, tone, headline)


def _fairness(summary: Summary, best: Line) -> Finding | None:
    if not summary.data["groups"]:
        return None
    ratio, test, heading = summary.ratio(best), best.first.test, "Who is affected"
    if ratio.value is None or not ratio.interval:
        why = test["no_ratio_because"] or "not enough data"
        return Finding(
            heading, f"The test rows give no {summary.ratio_name} ({why}).", tone="unsure"
        )
    shown = ratio_text(ratio.value, summary.fair_ratio)
    text = f"Its {summary.ratio_name} on the test rows is {shown}, where 1 is equal treatment"
    if summary.measure.rate == "fpr" and len(best.runs) == 1:
        text += f": {who_is_affected(next(iter(test['groupings'].values()))['groups'])}"
    return Finding(heading, f"{text}.", *verdict(ratio.interval, summary.fair_ratio))


def _gain(summary: Summary, best: Line) -> Finding | None:
    heading = "Gain from federating"
    if best.arm != "federated":
        return None
    known = [line for line in summary.lines if line.tpr.value is not None]
    sentences, doubts = [], []
    # Without mitigation first: a site alone may catch more only because it is less fair.
    for line in dict.fromkeys([summary.baseline(best) or best, best]):
        alone = [one for one in known if one.first.arm == "local" and one.name == line.name]
        if not alone or line not in known:
            continue
        method = line.first.fairness
        setting = "Unmitigated" if method == "none" else f"With {method}"
        gains = _span([100 * (_tpr(line) - _tpr(one)) for one in alone], "+z.1f")
        text = (
            f"{setting}, the sites catch {_tpr(line):.1%} together and "
            f"{_span([_tpr(one) for one in alone], '.1%')} alone ({gains} points)"
        )
        ratios = [value for one in alone if (value := summary.ratio(one).value) is not None]
        if method != "none" and ratios and (own := summary.ratio(line).value):
            text += f", with the {summary.ratio_name} at {own:.2f} against {_span(ratios, '.2f')}"
        sentences.append(f"{text}.")
        spans = [line.tpr.lead_over(one.tpr) for one in alone]
        gain, loss = sum(low > 0 for low, _ in spans), sum(high < 0 for _, high in spans)
        doubts.append(
            f"{setting}, the gain is beyond chance for {gain or 'none'} of "
            f"{plural(len(alone), 'site')}{f', and a loss for {loss}' if loss else ''}."
        )
    doubt = " ".join(doubts)
    for pooled in (one for one in known if one.arm == "centralized" and one.name == best.name):
        lead = round(100 * (_tpr(pooled) - _tpr(best)), 1)
        sentences.append(
            f"Pooling all rows in one place would change TPR by {lead:+.1f} points."
            if lead
            else "Pooling all rows in one place would catch no more."
        )
    if not sentences and not summary.results.simulation:
        text = "Each site compares the model with its own, on its own rows, and keeps that figure."
        return Finding(heading, text) if len(summary.data["sites"]) > 1 else None
    return Finding(heading, " ".join(sentences), doubt) if sentences else None


def _price(summary: Summary, best: Line) -> Finding | None:
    plain, fair = summary.baseline(best), best
    if plain is best:
        others = [one for one in summary.main if one is not best and summary.baseline(one) is best]
        run = summary.results.fairest([one.first for one in others])
        fair = next((one for one in others if one.first is run), best)
    if not plain or fair is plain or None in (plain.tpr.value, fair.tpr.value):
        return None
    cost, before, after = (
        100 * (_tpr(plain) - _tpr(fair)),
        summary.ratio(plain),
        summary.ratio(fair),
    )
    text = (
        f"Against {plain.name}, {fair.first.fairness} {'costs' if cost >= 0 else 'gains'} "
        f"{abs(cost):.1f} points of TPR ({_tpr(plain):.1%} to {_tpr(fair):.1%})"
    )
    low, high = plain.tpr.lead_over(fair.tpr)
    doubt = f"A cautious 95% interval for the cost is {100 * low:z.1f} to {100 * high:z.1f} points."
    if before.value is not None and after.value is not None:
        moves = [ratio_text(value, summary.fair_ratio) for value in (before.value, after.value)]
        text += f" and moves the {summary.ratio_name} from {moves[0]} to {moves[1]}"
        low, high = after.lead_over(before)
        doubt += f" The ratio's change {'may be' if low <= 0 <= high else 'is beyond'} chance."
    return Finding("Price of fairness", f"{text}.", doubt)


def _span(values: list[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(end, style) for end in (min(values), max(values))))


def _tpr(line: Line) -> float:
    return line.tpr.value or 0.0
