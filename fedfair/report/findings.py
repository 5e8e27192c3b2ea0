"""What a study found, in plain sentences, each with how sure it is."""

from fedfair.metrics.constraint import judgements, lowest_ratio
from fedfair.metrics.figures import GroupRates
from fedfair.metrics.intervals import Interval
from fedfair.metrics.verdict import FAIR_RATIO, overall_verdict
from fedfair.report.document import Finding, Tone, plural, ratio_text
from fedfair.report.sites import gain_finding
from fedfair.report.summary import Line, Summary
from fedfair.report.verdicts import verdict_finding


def study_findings(summary: Summary) -> list[Finding]:
    if not (best := summary.best):
        text = "Only the sites' own models were trained. Add the arm federated."
        return [Finding("Recommended", text, tone="unsure", headline="none")]
    results, options = summary.results, summary.options
    found: list[Finding | None] = [_recommendation(summary, best)]
    if summary.data["groups"]:
        groupings = judgements(options, best.first.test["frozen"])
        verdict = overall_verdict(groupings[one.spec] for one in results.constraints)
        found += [verdict_finding(verdict, groupings, options), _affected(best)]
    if not results.simulation and len(summary.data["sites"]) > 1:
        text = "Each site works out its own, on its own rows, and keeps that figure."
        found.append(Finding("Gain from joining", text))
    found += [gain_finding(results.sites), _price(summary)]
    return [finding for finding in found if finding]


def against_the_bar(interval: Interval | None, bar: float) -> tuple[str, Tone]:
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
    fpr, headline = summary.options.fpr, f"{best.arm} {best.name}"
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
    if len(summary.main) > 1:
        sentences.append("It was chosen without the test rows: first for fairness, then for TPR.")
    return Finding("Recommended", " ".join(sentences), doubt, "", headline)


def _affected(best: Line) -> Finding | None:
    groupings = best.first.test["frozen"]["groupings"].values()
    rated = [who_is_affected(one["groups"]) for one in groupings if one["fpr_ratio"] is not None]
    return Finding("Who is affected", f"{'; '.join(rated)}.") if rated else None


def _price(summary: Summary) -> Finding | None:
    runs, price = summary.results.compared_runs(), summary.results.price
    if len(runs) < 2 or None in (tprs := [run.test["tpr_at_fpr"] for run in runs]):
        return None
    (plain, fair), (before, after) = runs, (tpr or 0 for tpr in tprs)
    text = (
        f"Against {plain.name}, {fair.name} {'costs' if before >= after else 'gains'} "
        f"{100 * abs(before - after):.1f} points of TPR ({before:.1%} to {after:.1%})"
    )
    ratios = [lowest_ratio(summary.results.constraints, run.test["frozen"]) for run in runs]
    if None not in ratios:
        moves = [ratio_text(ratio or 0, FAIR_RATIO) for ratio in ratios]
        text += f" and moves the {summary.ratio_name} from {moves[0]} to {moves[1]}"
    doubt = ""
    if price and (ends := price["cost_interval"]):
        doubt = f"The cost's 95% interval is {100 * ends[0]:z.1f} to {100 * ends[1]:z.1f} points."
    return Finding("Price of fairness", f"{text}.", doubt)
