"""What one site should do: join or not, and which model to serve."""

from dataclasses import dataclass, replace
from functools import cached_property

from fedfair.metrics.confusion import Estimate
from fedfair.metrics.figures import Figures
from fedfair.options import Options
from fedfair.report.document import NO_DATA, Cell, Finding, Span, Tone, listed, plural, sentences
from fedfair.report.results.site import SiteFigures
from fedfair.report.verdicts import Served
from fedfair.report.wording import Nouns, as_many, as_rows, figure, signed

FEW_AT_A_SITE = 30
"""Positives among its test rows. It only compares two models, by a paired interval."""
_KEPT = {
    "adapted": "the shared model, finished on this site's rows",
    "shared": "the shared model, with its scores unchanged",
    "local": "the model that it trains alone, which the shared one does not improve on",
}


@dataclass(frozen=True)
class Advice:
    site: SiteFigures
    options: Options
    nouns: Nouns
    enough: int = FEW_AT_A_SITE
    threshold_only: bool = False
    shared_epsilon: float | None = None

    def served(self, figures: Figures) -> Served:
        adapted = self.site["adapted"]
        positives = adapted.get("effective_positives", adapted["positives"]) or 0
        return Served(figures["frozen"], self.options, self.nouns, positives, self.enough)

    @cached_property
    def own(self) -> Served:
        return self.served(self.site["adapted"])

    @cached_property
    def gain(self) -> Estimate:
        """In positives caught, against training alone."""
        if self.own.too_few:
            return Estimate(None)
        return as_rows(Estimate(self.site["gain"], self.site["gain_interval"]), self.own.positives)

    def gain_cell(self, reach: float) -> Cell:
        """`reach` is the gain at which the picture ends."""
        gain, interval, _ = self.gain
        if gain is None or not interval:
            return NO_DATA
        at, low, high = (0.5 + rows / (2 * reach) for rows in (gain, *interval))
        span, note = Span(at, low, high, 0.5), f"of {self.own.positives:,}"
        return replace(figure(signed, gain, interval), span=span, note=note)

    def join_cell(self) -> Cell:
        word, tone, _ = self._join
        return Cell(word, tone=tone)

    def join(self) -> Finding:
        word, tone, why = self._join
        text = doubt = ""
        if (gain := self.gain.value) is not None and self.gain.interval:
            positive = self.nouns.positive
            change = f"{abs(gain):,.0f} {'more' if gain > 0 else 'fewer'}" if gain else "as many"
            text = (
                f"Of its {plural(self.own.positives, positive)}, its own model catches {change} "
                f"{'than' if gain else 'as'} one trained alone, with "
                f"{as_many(self.options, self.nouns)}."
            )
            doubt = "Chance allows {} to {}.".format(*map(signed, self.gain.interval))
        return Finding("Join?", sentences(text, why), doubt, tone, word.capitalize())

    @cached_property
    def _join(self) -> tuple[str, Tone, str]:
        if self.own.too_few:
            return "too little data", "unsure", ""
        if self.threshold_only:
            return (
                "not measured",
                "unsure",
                "Only the threshold moved, so nothing was trained alone.",
            )
        if not self.site["alone"]:
            return "join", "good", "It has too few rows to train a model alone."
        own, alone = self.own.verdict, self.served(self.site["alone"]).verdict
        low, high = self.gain.interval or (0, 0)
        if own == "unfair" != alone:
            return "not yet", "caution", "Its own model is unfair, unlike one trained alone."
        if alone == "unfair" != own:
            why = "A model trained alone is unfair."
            if own == "fair" or low > 0:
                return "join", "good", why
            return "no clear gain", "unsure", why
        why = "Only the one trained alone is shown to be fair." * (alone == "fair" != own)
        if low > 0:
            return "join", "good", why
        return ("better alone", "caution", why) if high < 0 else ("no clear gain", "unsure", why)

    def serve(self) -> Finding:
        site, heading = self.site, "Which model to serve"
        shared_is_fair = site["shared_verdict"] == "fair"
        if self.own.verdict == "unfair" and shared_is_fair:
            text = (
                "Its own model is unfair here, and the shared one is fair. Give that one this "
                "site's threshold with fedfair adapt --threshold-only."
            )
            return Finding(heading, text, "", "caution", "The shared model")
        if self.own.verdict == "unfair":
            text = "Its own model is unfair here, and the shared one is not shown to be fair."
            return Finding(heading, text, "", "bad", "None yet")
        text = sentences(
            f"That is {_KEPT[site['kept']]}.",
            f"It is in the folder {site['path']}." if site["path"] else "",
            f"It also reads {listed(site['extra_inputs'])}." if site["extra_inputs"] else "",
            "As delivered, the shared model is unfair to this site's customers."
            * (site["shared_verdict"] == "unfair"),
        )
        keep = "It holds what this site's rows show, with no noise, so do not pass it on."
        telling = site["kept"] != "shared" or self.shared_epsilon is not None
        return Finding(heading, text, "", "", "Its own", keep * telling)
