"""One model at its saved threshold: its verdict, what it catches, and whom it flags."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fedfair.metrics.confusion import Estimate, Rate
from fedfair.metrics.constraint import MEASURES, Measure, judgements
from fedfair.metrics.figures import Decisions, GroupingFigures, estimate
from fedfair.metrics.verdict import FAIR_RATIO, Judgement, Verdict, overall_verdict
from fedfair.options import Options
from fedfair.report.document import (
    NO_DATA,
    Aside,
    Block,
    Cell,
    Finding,
    Grid,
    Span,
    Tiles,
    Tone,
    listed,
    plural,
    sentences,
)
from fedfair.report.noise import HIDDEN_GROUPS
from fedfair.report.wording import RATE_NAMES, Nouns, figure, percent, rate_cell, ratio_text

TONES: dict[Verdict, Tone] = {"unfair": "bad", "unsure": "unsure", "fair": "good"}
"""The worst comes first."""


def verdict_cell(verdict: Verdict) -> Cell:
    return Cell(verdict, tone=TONES[verdict])


def standing_cell(verdict: Verdict, unfair_by: Sequence[str], groupings: int) -> Cell:
    """Unfair if any grouping is, even a watched one. Of several, it says which."""
    if not unfair_by:
        return verdict_cell(verdict)
    return replace(verdict_cell("unfair"), note=f"by {listed(unfair_by, 3)}" * (groupings > 1))


def worst_first(verdict: Verdict) -> int:
    return list(TONES).index(verdict)


def too_small(grouping: GroupingFigures, rate: Rate) -> list[str]:
    """The groups that count in no ratio of this rate. Format 1 knew that only for the FPR."""
    return [
        name
        for name, group in grouping["groups"].items()
        if not group.get("no_group")
        and (rate in group["left_out"] if "left_out" in group else not group["in_ratio"])
    ]


def extremes(grouping: GroupingFigures, measure: Measure) -> list[tuple[float, str]]:
    """The highest and the lowest rate, each with its group, if the ratio is of those two."""
    small, ratio = too_small(grouping, measure.rate), estimate(grouping, measure.key).value
    rates = sorted(
        (rate, name)
        for name, group in grouping["groups"].items()
        if name not in small
        and not group.get("no_group")
        and (rate := estimate(group, measure.rate).value) is not None
    )
    if ratio is None or len(rates) < 2:
        return []
    # Groups that are each too small may count as one, and then be one end of the ratio.
    if len(small) > 1 and not math.isclose(rates[0][0], ratio * rates[-1][0], abs_tol=1e-9):
        return []
    return [rates[-1], rates[0]]


def who_is_affected(grouping: GroupingFigures, measure: Measure, nouns: Nouns) -> str:
    if not (ends := extremes(grouping, measure)):
        return "the smallest groups, taken together, are flagged unlike the others"
    (high, most), (low, least) = ends
    whom, how = _whom(measure, nouns)
    return f"{percent(high)} of {whom} are {how} in {most}, against {percent(low)} in {least}"


def _whom(measure: Measure, nouns: Nouns) -> tuple[str, str]:
    if measure.rate == "fpr":
        return f"{nouns.negative}s", RATE_NAMES["fpr"]
    return "rows", "flagged"


@dataclass(frozen=True)
class Served:
    """A model as production gets it, on test rows."""

    figures: Decisions
    options: Options
    nouns: Nouns
    positives: int
    enough: int
    """With fewer customers among the positives, nothing is said of what it catches."""
    noisy: bool = False

    @property
    def customers(self) -> int:
        """Those whom the positives belong to. One customer's rows are one piece of evidence."""
        return min(self.positives, self.figures.get("positive_customers", self.positives))

    @property
    def too_few(self) -> bool:
        return self.customers < self.enough

    @property
    def measure(self) -> Measure:
        return MEASURES[self.options.constraint]

    @cached_property
    def groupings(self) -> dict[str, Judgement]:
        found = judgements(self.options, self.figures)
        return dict(sorted(found.items(), key=lambda item: worst_first(item[1]["verdict"])))

    @property
    def steered(self) -> dict[str, Judgement]:
        watched = self.options.only_watched
        return {spec: one for spec, one in self.groupings.items() if spec not in watched}

    @property
    def verdict(self) -> Verdict:
        return overall_verdict(self.steered.values())

    @property
    def unfair_by(self) -> list[str]:
        """Watched groupings too."""
        return [spec for spec, one in self.groupings.items() if one["verdict"] == "unfair"]

    @property
    def standing(self) -> Verdict:
        """The verdict to act on: a watched grouping cannot make it fair, but can make it unfair."""
        return "unfair" if self.unfair_by else self.verdict

    def is_fair_by(self, specs: Sequence[str]) -> bool:
        return all(self.groupings[spec]["verdict"] == "fair" for spec in specs)

    def standing_cell(self) -> Cell:
        return standing_cell(self.verdict, self.unfair_by, len(self.groupings))

    @property
    def lowest_ratio(self) -> Estimate:
        known = [one for one in self.steered.values() if one["ratio"] is not None]
        lowest = min(known, key=lambda one: one["ratio"] or 0, default=None)
        return Estimate(lowest["ratio"], lowest["interval"]) if lowest else Estimate(None)

    @property
    def ratio_name(self) -> str:
        return self.measure.name_over(len(self.steered))

    def finding(self, heading: str) -> Finding:
        """Fairness rests on the negatives, so it can be settled where the positives are too few."""
        headline, text = self._verdict()
        tone = "bad" if self.unfair_by else TONES[self.verdict]
        if not self.too_few:
            return Finding(heading, text, "", tone, headline)
        about, needed = "about " * self.noisy, f"{self.enough}"
        held = about + plural(self.positives, self.nouns.positive)
        if self.customers < self.positives:
            held += f" of {about}{plural(self.customers, 'customer')}"
            needed += " such customers"
        few = (
            f"The test rows hold {held}, and it takes {needed} to say how well a model works. "
            "Bring more rows."
        )
        if tone == "unsure":
            return Finding(heading, few, "", tone, "Too little data")
        tone = "bad" if self.unfair_by else "caution"
        return Finding(heading, f"{text} {few}", "", tone, f"{headline}. Too little data for more")

    def _verdict(self) -> tuple[str, str]:
        (whom, how), unfair = _whom(self.measure, self.nouns), listed(self.unfair_by)
        every = self.figures.get("groupings", {})
        harms = [
            f"By {spec}, {who_is_affected(every[spec], self.measure, self.nouns)}."
            for spec in self.unfair_by[:3]
        ]
        if self.verdict == "unfair":
            return f"Unfair by {unfair}", sentences(*harms, "Do not serve it as it is.")
        if not self.steered:
            headline, text = "Fairness not judged", "No --group was named."
        elif self.verdict == "fair":
            headline = f"Fair by {listed(self.steered)}" if unfair else "Fair"
            text = f"By {listed(self.steered)}, {whom} are {how} about equally often in each group."
        else:
            headline, text = "Unsure", _unsettled(self.steered, self.noisy)
        if unfair:
            remedy = "That was only watched: give it as --group to steer it."
            return f"{headline}, but unfair by {unfair}", sentences(text, *harms, remedy)
        return headline, text

    def tiles(self, rates: Sequence[Rate] = ("tpr", "fpr")) -> Tiles:
        figures: Mapping[str, Any] = self.figures
        caught, wrong = figures.get("true_positives"), figures.get("false_positives")
        alerts = None if caught is None or wrong is None else caught + wrong
        (positive, negative), rows = self.nouns, figures["rows"]
        tiles = {
            "tpr": (f"{positive}s caught", caught, figures.get("positives"), f"{positive}s"),
            "fpr": (f"{negative}s wrongly flagged", wrong, figures.get("negatives"), ""),
            "precision": (RATE_NAMES["precision"], caught, alerts, f"alerts are {positive}s"),
            "selection_rate": (RATE_NAMES["selection_rate"], alerts, rows, "rows raise an alert"),
        }
        aimed = "selection_rate" if self.options.alert_rate else "fpr"
        cells, level = {}, self.options.alert_rate or self.options.fpr
        for rate in dict.fromkeys([*rates, aimed]):
            (name, part, whole, of), interval = tiles[rate], estimate(figures, rate).interval
            # Noisy counts need not add up, so only their shares are shown.
            counts = "" if self.noisy or None in (part, whole) else f"{part:,} of {whole:,} {of}"
            over = rate == aimed and interval and interval[0] > level
            aim = f"above the {100 * level:g}% aimed at" if over else ""
            note = ", ".join(filter(None, [counts.strip(), aim]))
            cells[name] = replace(rate_cell(figures, rate), note=note)
        if "amount_caught" in figures:
            cells[f"{positive}s' amount caught"] = rate_cell(figures, "amount_caught")
        return Tiles(cells)

    def grouping_blocks(self) -> Iterator[Block]:
        """A row for each grouping, the unfair ones first."""
        if not self.groupings or (self.too_few and not self.unfair_by):
            return
        every, how = self.figures["groupings"], _whom(self.measure, self.nouns)[1]
        ends = {spec: extremes(every[spec], self.measure) for spec in self.groupings}
        top = max((rate for pair in ends.values() for rate, _ in pair), default=0) or 1
        rows: list[list[str | Cell]] = []
        for spec, one in self.groupings.items():
            bars = [Cell(percent(r), bar=r / top, note=f"in {name}") for r, name in ends[spec]]
            name = spec if spec in self.steered else f"{spec} (only watched)"
            rows.append(
                [name, verdict_cell(one["verdict"]), *(bars or [NO_DATA] * 2), _ratio_cell(one)]
            )
        yield Grid(["by", "verdict", f"most {how}", f"least {how}", self.measure.name], rows)
        yield Aside(
            "The longest bar is the largest share. "
            f"The {self.measure.name} divides the smaller share by the larger, so 1 is equal. "
            "Brackets give the range that chance allows. Fair means that all of it is "
            f"{FAIR_RATIO:g} or more, and unfair that all of it is less."
        )
        if self.noisy:
            yield HIDDEN_GROUPS
        through = " through the noise" * self.noisy
        for spec in self.groupings:
            small = too_small(every[spec], self.measure.rate)
            if 0 < len(small) < len(every[spec]["groups"]):  # Of all, its row says so already.
                yield f"Too few rows to judge alone{through}, by {spec}: {listed(small, 5)}."


def _unsettled(groupings: Mapping[str, Judgement], noisy: bool) -> str:
    unsure = {spec: one for spec, one in groupings.items() if one["verdict"] == "unsure"}
    why = f"It is too near the bar of {FAIR_RATIO:g} to settle."
    if any(not (one["ratio"] and one["interval"]) for one in unsure.values()):
        why = f"Too few rows are flagged to compare the groups{' through the noise' * noisy}."
    elif all(more := [one["more_rows"] or 0 for one in unsure.values()]):
        why = f"About {max(more):,} more test rows would settle it."
    return f"These rows cannot show whether it is fair by {listed(unsure)}. {why}"


def _ratio_cell(one: Judgement) -> Cell:
    if (ratio := one["ratio"]) is None:
        return NO_DATA
    low, high = one["interval"] or (ratio, ratio)
    span = Span(ratio, low, high, FAIR_RATIO, f"{FAIR_RATIO:g}")
    return replace(figure(ratio_text, ratio, one["interval"]), span=span)
