"""What fairness and privacy cost, in positives missed and negatives wrongly flagged."""

from fedfair.metrics.confusion import Estimate
from fedfair.report.document import Finding, listed, sentences
from fedfair.report.noise import budget_text, promise
from fedfair.report.results.study import Price, Run
from fedfair.report.summary import Summary
from fedfair.report.wording import as_many, as_rows, change_text, ratio_text, signed

_SKIPPED = "Skipped the arm private. "
"""How the study's note begins."""


def fairness_cost(summary: Summary) -> Finding | None:
    """Only what is steered has a price. Beside a watched grouping, the words say which that is."""
    if not (steered := [one.spec for one in summary.results.constraints]):
        return None
    if not (watched := summary.options.only_watched):
        return _fairness(summary, "fairness")
    found = _fairness(summary, f"fairness by {listed(steered, 3)}")
    unpriced = f"The cost of fairness by {listed(watched, 3)} is not measured"
    return found._replace(text=f"{found.text} {unpriced}: that was only watched.")


def _fairness(summary: Summary, what: str) -> Finding:
    heading, runs = f"What {what} costs", summary.results.compared_runs()
    if len(runs) < 2 or runs[0].fairness != "none":
        plain = any(run.fairness == "none" for run in runs)
        lacking = "with" if plain else "without"
        text = f"No model was trained {lacking} a fairness method to compare."
        if summary.noisy and not plain:
            text = "The privacy budget went to fair models alone, so there is none to compare."
        return Finding(heading, text, headline="Not measured")
    plain_run, fair_run = runs
    if summary.recommended is plain_run:
        heading = f"What more {what} would cost"
        lead = "This model has no fairness method, and the fairest that has one is set against it"
    else:
        lead = "That is against a model with no fairness method"
    before, after = (summary.served(run).lowest_ratio.value for run in runs)
    more = _shift(summary, (plain_run, fair_run))
    if before is not None and after is not None:
        moved = f"The {summary.ratio_name} goes from {ratio_text(before)} to {ratio_text(after)}."
        more = sentences(more, moved)
    return _cost(summary, heading, lead, (plain_run, fair_run), summary.results.price, more)


def privacy_cost(summary: Summary) -> Finding:
    best, private, heading = summary.recommended, summary.private, "What privacy costs"
    assert best
    if best.epsilon is not None:
        return _privacy(summary, best.epsilon, best.delta)
    if not private or private.epsilon is None:
        notes = [note for note in summary.results.notes if note.startswith(_SKIPPED)]
        why = [f"{note.removeprefix(_SKIPPED).partition('. ')[0].rstrip('.')}." for note in notes]
        text = sentences("This model was trained on exact sums, with no noise.", *why[:1])
        return Finding(heading, text, headline="Not measured")
    lead = f"That is if the sites add noise, as a deployment does ({budget_text(private.epsilon)})"
    served = summary.served(private)
    verdict = ""
    if served.steered or served.unfair_by:
        verdict = f"By its noisy figures, the verdict on that model is {served.standing_cell()}."
    found = _cost(summary, heading, lead, (best, private), summary.results.privacy_price, verdict)
    return found._replace(
        tone="bad" if served.unfair_by else "",
        aside=promise(private.epsilon, summary.data, private.delta),
    )


def _privacy(summary: Summary, epsilon: float, delta: float | None) -> Finding:
    """The shared model is the private one, so there is no exact model to set it against."""
    words, headline = promise(epsilon, summary.data, delta), f"Noise at {budget_text(epsilon)}"
    text = "The shared model's figures carry noise too, and their brackets allow for it."
    if summary.results.simulation:
        simulated = "This noise is simulated from --seed, so it protects nobody."
        exact = "Any cost, and each site's figures, are counted without it."
        text = sentences(simulated, text, exact, "Add the arm federated to see what privacy costs.")
        return Finding("Privacy", text, "", "", headline, f"In a deployment: {words}")
    aside = "Its cost is not measured, as that takes exact sums. A simulation shows it."
    return Finding("Privacy", sentences(words, text), "", "", headline, aside)


def _cost(
    summary: Summary, heading: str, lead: str, runs: tuple[Run, Run], price: Price | None, more: str
) -> Finding:
    """Both runs have their thresholds set on the test rows, so that they wrongly flag as many."""
    positive, negative = summary.nouns
    first, second = (run.test.get("tpr_at_fpr") for run in runs)
    cost = Estimate(None if first is None or second is None else first - second)
    if price:  # Format 1 stored none.
        cost = Estimate(price["cost"], price["cost_interval"])
    missed, interval, _ = as_rows(cost, summary.positives)
    if missed is None:
        text = sentences("The test rows cannot show it.", more)
        return Finding(heading, text, headline="Not known")
    headline = f"{change_text(missed, positive)} missed, of {summary.positives:,}"
    doubt = instead = ""
    if interval:
        unsure = ", so it may cost nothing" * (interval[0] <= 0 <= interval[1])
        doubt = "Chance allows {} to {} missed{}.".format(*map(signed, interval), unsure)
    if price and (extra := price.get("extra_fpr")) and (negatives := runs[0].test["negatives"]):
        flagged = change_text(round(extra * negatives), negative)
        instead = (
            f"To catch as many {positive}s, it would wrongly flag {flagged}, of {negatives:,}."
        )
    text = f"{lead}, with {as_many(summary.options, summary.nouns)}."
    return Finding(heading, sentences(text, instead, more), doubt, "", headline)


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
    return (
        f"Fairness moves false alarms: {-fewer:,} fewer in {spared}, {more:,} more in {burdened}."
    )
