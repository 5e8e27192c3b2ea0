"""A verdict in words."""

from collections.abc import Mapping

from fedfair.metrics.constraint import MEASURES
from fedfair.metrics.verdict import FAIR_RATIO, Judgement, Verdict
from fedfair.options import Options
from fedfair.report.document import Cell, Finding, Tone, ratio_text

TONES: dict[Verdict, Tone] = {"fair": "good", "unsure": "unsure", "unfair": "bad"}


def verdict_cell(verdict: Verdict) -> Cell:
    return Cell(verdict, tone=TONES[verdict])


def verdict_finding(
    verdict: Verdict, groupings: Mapping[str, Judgement], options: Options
) -> Finding:
    if not groupings:
        return Finding(
            "Verdict", "No --group was named, so fairness was not measured.", "", "unsure", verdict
        )
    watched, name = set(options.watch) - set(options.group), MEASURES[options.constraint].name
    text = " ".join(
        f"By {spec}{' (only watched)' * (spec in watched)}: {_sentence(one, name)}"
        for spec, one in groupings.items()
    )
    doubt = (
        "This is on the test rows, at the saved threshold. Fair means that the 95% interval lies "
        f"above {FAIR_RATIO:g}, and unfair that it lies below."
    )
    return Finding("Verdict", text, doubt, TONES[verdict], verdict)


def _sentence(one: Judgement, name: str) -> str:
    if one["ratio"] is None or not one["interval"]:
        return "unsure, as fewer than two groups are known for enough rows."
    ratio, low, high = (ratio_text(value, FAIR_RATIO) for value in (one["ratio"], *one["interval"]))
    more = (
        f" About {one['more_rows']:,} more test rows would settle it."
        if one["more_rows"]
        else " It is too near the bar to settle." * (one["verdict"] == "unsure")
    )
    return f"{one['verdict']}, with the {name} at {ratio} ({low} to {high}).{more}"
