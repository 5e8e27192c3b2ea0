"""What fairness and privacy cost, in positives missed and negatives wrongly flagged."""

import math

from fedfair.metrics.confusion import Estimate
from fedfair.report.document import Finding, plural, sentences
from fedfair.report.results.study import Price, Run
from fedfair.report.summary import Summary
from fedfair.report.wording import as_rows, ratio_text, signed

_WEAK_EPSILON = 10


def fairness_cost(summary: Summary) -> Finding | None:
    heading, runs = "What fairness costs", summary.results.compared_runs()
    if not summary.results.constraints:
        return None
    if len(runs) < 2 or runs[0].fairness != "none":
        plain = any(run.fairness == "none" for run in runs)
        text = (
            f"No model was trained {'with' if plain else 'without'} a fairness method to compare."
        )
        return Finding(heading, text, headline="Not measured")
    plain_run, fair_run = runs
    if summary.recommended is plain_run:
        heading = "What more fairness would cost"
        lead = "This model has no fairness method, and the fairest that has one is set against it"
    else:
        lead = "That is against a model with no fairness method"
    before, after = (summary.served(run).lowest_ratio.value for run in runs)
    moved = ""
    if before is not None and after is not None:
        moved = f"The {summary.ratio_name} goes from {ratio_text(before)} to {ratio_text(after)}."
    return _cost(summary, heading, lead, (plain_run, fair_run), summary.results.price, moved)


def privacy_cost(summary: Summary) -> Finding:
    best, private = summary.recommended, summary.private
    assert best
    if best.epsilon is not None:
        noisy = "The figures here carry that noise too."
        return Finding("Privacy", f"{_promise(summary, best)} {noisy}", headline=_budget(best))
    heading = "What privacy costs"
    if not private or private.skipped:
        why = f"The private model was skipped ({private.skipped})." if private else ""
        text = sentences("This model was trained on exact sums, with no noise.", why)
        return Finding(heading, text, headline="Not measured")
    lead = f"That is for the private model of a deployment, at {_budget(private)}, against this one"
    served = summary.served(private)
    verdict = f"Its verdict is {served.verdict}." if served.steered else ""
    more = sentences(verdict, _promise(summary, private))
    found = _cost(summary, heading, lead, (best, private), summary.results.privacy_price, more)
    return found._replace(tone="bad" if served.verdict == "unfair" else "")


def _cost(
    summary: Summary, heading: str, lead: str, runs: tuple[Run, Run], price: Price | None, more: str
) -> Finding:
    """Both runs have their thresholds set on the test rows, so that they wrongly flag as many."""
    (positive, negative), (first, second) = (
        summary.nouns,
        (run.test.get("tpr_at_fpr") for run in runs),
    )
    # Format 1 stored no price.
    cost = Estimate(None if first is None or second is None else first - second)
    missed, interval, _ = as_rows(
        Estimate(price["cost"], price["cost_interval"]) if price else cost, summary.positives
    )
    if missed is None:
        return Finding(
            heading, sentences("The test rows cannot show it.", more), headline="Not known"
        )
    change = plural(abs(int(missed)), f"{'fewer' if missed < 0 else 'more'} {positive}")
    headline = f"{change} missed, of {summary.positives:,}"
    doubt = ""
    if interval:
        unsure = ", so it may cost nothing" * (interval[0] <= 0 <= interval[1])
        doubt = "Chance allows {} to {} missed{}.".format(*map(signed, interval), unsure)
    text = f"{lead}, when both wrongly flag as many {negative}s{_shift(summary, runs)}."
    return Finding(heading, sentences(text, more), doubt, "", headline)


def _shift(summary: Summary, runs: tuple[Run, Run]) -> str:
    """The total stays, so some groups' false alarms move to others: the largest such move."""
    moves = []
    for constraint in summary.results.constraints:
        before, after = (run.test["groupings"][constraint.spec]["groups"] for run in runs)
        changes = sorted(
            (new - old, name)
            for name in before.keys() & after.keys()
            if (old := before[name].get("false_positives")) is not None
            and (new := after[name].get("false_positives")) is not None
        )
        if changes and changes[0][0] < 0 < changes[-1][0]:
            moves.append((changes[0], changes[-1]))
    if not moves:
        return ""
    (fewer, spared), (more, burdened) = min(moves)
    return f": {-fewer:,} fewer in {spared}, and {more:,} more in {burdened}"


def _budget(run: Run) -> str:
    return f"ε = {run.epsilon:.3g}"


def _promise(summary: Summary, run: Run) -> str:
    epsilon, unit = run.epsilon or 0, "customer" if summary.data.get("by_customer") else "row"
    if epsilon > _WEAK_EPSILON:
        return f"Noise is added, but at so large an ε it promises a {unit} almost nothing."
    rarely = f" (barring a 1 in {1 / run.delta:,.0f} chance)" if run.delta else ""
    return (
        f"Noise hides each {unit}: with or without any one, no result is more than "
        f"{math.ceil(10 * math.exp(epsilon)) / 10:,g} times as likely{rarely}. "
        "A smaller ε hides more."
    )
