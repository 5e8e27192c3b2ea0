"""What one site should do: join or not, and which model to serve."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from fedfair.metrics.confusion import Estimate
from fedfair.metrics.figures import Figures
from fedfair.options import Options
from fedfair.report.document import NO_DATA, Cell, Finding, Span, Tone, listed, plural, sentences
from fedfair.report.results.site import SiteFigures
from fedfair.report.verdicts import Served
from fedfair.report.wording import (
    Nouns,
    as_many,
    as_rows,
    change_text,
    figure,
    percent,
    signed,
    tpr_name,
)

FEW_AT_A_SITE = 30
"""Customers with a positive among its test rows. It only compares models, by a paired interval."""
_CHOSEN = "It was chosen on validation rows, never on the test rows."
_KEPT = {
    "adapted": f"the shared model, finished on this site's rows. {_CHOSEN}",
    "shared": "the shared model, with its scores unchanged. The test rows had no part in that.",
    "local": f"the model that it trains alone, which fitted better than the shared one. {_CHOSEN}",
}
_SERVE, NO_MODEL = "Which model to serve", "None yet"


class SummedGain(NamedTuple):
    """In positives caught, against each site training alone."""

    rows: int
    low: int
    high: int
    who: str

    def text(self, nouns: Nouns) -> str:
        sure = "there may be no gain"
        if self.low > 0 or self.high < 0:
            sure = f"together they {'gain' if self.low > 0 else 'lose'} beyond chance"
        return (
            f"In all, {self.who} catch {change_text(self.rows, nouns.positive)} than alone. "
            f"Chance allows {signed(self.low)} to {signed(self.high)}, so {sure}."
        )


class Others(NamedTuple):
    """What all the sites' rows show, which only a simulation can put on a site's page."""

    shared: Served
    gain: SummedGain | None


def summed_gain(sites: Sequence[SiteFigures]) -> SummedGain | None:
    """Gains that are each within chance can add up to one that is not. No two sites share a row."""
    gains = [_gain_at(site) for site in sites]
    known = [(gain, interval) for gain, interval, _ in gains if gain is not None and interval]
    if len(known) < 2:
        return None
    total = round(sum(gain for gain, _ in known))
    reach = math.hypot(*((high - low) / 2 for _, (low, high) in known))
    who = "the sites" if len(known) == len(sites) else f"the {len(known):,} sites with a figure"
    return SummedGain(total, math.floor(total - reach), math.ceil(total + reach), who)


def _gain_at(site: SiteFigures) -> Estimate:
    return as_rows(Estimate(site["gain"], site["gain_interval"]), _positives_at(site))


def _positives_at(site: SiteFigures) -> int:
    return site["adapted"].get("effective_positives", site["adapted"]["positives"]) or 0


@dataclass(frozen=True)
class Advice:
    site: SiteFigures
    options: Options
    nouns: Nouns
    others: Others | None = None
    threshold_only: bool = False
    shared_epsilon: float | None = None

    def served(self, figures: Figures) -> Served:
        positives = _positives_at(self.site)
        return Served(figures["frozen"], self.options, self.nouns, positives, FEW_AT_A_SITE)

    @cached_property
    def own(self) -> Served:
        return self.served(self.site["adapted"])

    @cached_property
    def shared(self) -> Served:
        return self.served(self.site["shared"])

    @cached_property
    def alone(self) -> Served | None:
        return self.served(self.site["alone"]) if self.site["alone"] else None

    @cached_property
    def gain(self) -> Estimate:
        """In positives caught, against training alone."""
        return Estimate(None) if self.own.too_few else _gain_at(self.site)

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
        together = self.others.gain.text(self.nouns) if self.others and self.others.gain else ""
        if self.own.too_few:
            why, together = sentences(why, together), ""
        return Finding("Join?", sentences(text, why), doubt, tone, word.capitalize(), together)

    @cached_property
    def _join(self) -> tuple[str, Tone, str]:
        if self.threshold_only:
            why = "Only the threshold moved, so nothing was trained alone."
            return "not measured", "unsure", why
        if not (alone := self.alone):
            return "join", "good", "It has too few rows to train a model alone."
        own, (low, high) = self.own.standing, self.gain.interval or (0, 0)
        if own == "unfair" and alone.standing != "unfair":
            return "not yet", "caution", "Its own model is unfair, unlike one trained alone."
        why = ""
        if alone.standing == "fair" and own != "fair":
            why = "Only the one trained alone is shown to be fair."
        if alone.standing == "unfair" and own != "unfair":
            why = "A model trained alone is unfair."
            if self.own.is_fair_by(alone.unfair_by):
                return "join", "good", why
            if high < 0:
                return "no clear gain", "unsure", why
        if self.own.too_few:
            word, because = self._by_the_others()
            return word, "unsure", sentences(why, because)
        if low > 0:
            return "join", "good", why
        if high < 0:
            return "better alone", "caution", why
        if low + high and max(-low, high) >= 3 * min(-low, high):
            way = "gain" if low + high > 0 else "loss"
            likely = f"That may be chance, but a {way} is much the likelier."
            return f"likely {way}", "unsure", sentences(likely, why)
        return "no clear gain", "unsure", why

    def _by_the_others(self) -> tuple[str, str]:
        why = "Its own test rows are too few to show its gain"
        if not (together := self.others and self.others.gain):
            return "too little data", f"{why}. Test again when it has more."
        word = "likely gain" if together.low > 0 else "likely loss" if together.high < 0 else ""
        return word or "no clear gain", f"{why}, so this goes by all the sites'."

    def serve(self) -> Finding:
        if refusal := self._refusal():
            return refusal
        site, doubts = self.site, list(self._doubts())
        text = sentences(
            f"That is {_KEPT[site['kept']]}",
            self._where,
            f"It also reads {listed(site['extra_inputs'])}." if site["extra_inputs"] else "",
            "As delivered, the shared model is unfair to this site's customers."
            * bool(self.shared.unfair_by),
        )
        keep = "It holds what this site's rows show, with no noise, so do not pass it on."
        telling = site["kept"] != "shared" or self.shared_epsilon is not None
        finding = Finding(_SERVE, text, "", "", "Its own", keep * telling)
        doubt = sentences(*(words for words, _ in doubts))
        if not any(serious for _, serious in doubts):
            return finding._replace(doubt=doubt)
        doubt = sentences(doubt, "Audit it on later rows before you rely on it.")
        return finding._replace(headline="Its own, for now", tone="caution", doubt=doubt)

    @property
    def _where(self) -> str:
        return f"It is in the folder {self.site['path']}." if self.site["path"] else ""

    def _refusal(self) -> Finding | None:
        """The test rows choose no model, but they can rule one out."""
        own, overall = self.own, self.others.shared if self.others else None
        if not own.unfair_by:
            if overall and overall.too_few and own.too_few:
                text = "Even all the sites' test rows together are too few to show that it works."
            elif overall and overall.unfair_by and self._is_unchecked_copy(overall):
                text = (
                    f"It has only the shared model, which is unfair by {listed(overall.unfair_by)} "
                    "over all the sites."
                )
            else:
                return None
            return Finding(_SERVE, text, "", "caution", NO_MODEL)
        unfair = f"On the test rows its own model is unfair by {listed(own.unfair_by)}"
        if self._is_fair_where_own_is_not(self.shared):
            text = (
                f"{unfair}, and the shared one is fair. Give that one this site's threshold with "
                "fedfair adapt --threshold-only."
            )
            return Finding(_SERVE, text, "", "caution", "The shared model")
        text = f"{unfair}, and the shared one is not shown to be fair."
        if self.alone and self._is_fair_where_own_is_not(self.alone):
            text += " One trained alone is."
        if own.verdict != "unfair":
            remedy = "That grouping was only watched: give it as --group, or accept the gap."
            text = sentences(text, remedy, self._where)
        return Finding(_SERVE, text, "", "bad", NO_MODEL)

    def _is_unchecked_copy(self, overall: Served) -> bool:
        return self.site["kept"] == "shared" and not self.own.is_fair_by(overall.unfair_by)

    def _is_fair_where_own_is_not(self, other: Served) -> bool:
        fairer = other.standing == "fair" and self.own.standing != "fair"
        return fairer and other.is_fair_by(self.own.unfair_by)

    def _doubts(self) -> Iterator[tuple[str, bool]]:
        """Where the test rows favour another model, and whether by more than a shade."""
        if self.own.too_few:
            yield "Its test rows are too few to check it.", True
            return
        site = self.site
        own, interval = site["adapted"]["tpr_at_fpr"], site["adapted"].get("tpr_interval")
        for name, figures in (
            ("the shared model", site["shared"]),
            ("one trained alone", site["alone"]),
        ):
            if not figures or (other := self.served(figures)).unfair_by:
                continue
            if self._is_fair_where_own_is_not(other):
                yield f"On the test rows {name} is shown to be fair, and this one is not.", True
            if own is not None and (theirs := figures["tpr_at_fpr"] or 0) > own:
                clear = theirs > (interval or (0, 1))[1]
                if figures is site["alone"]:  # There the interval is a paired one.
                    clear = (self.gain.interval or (0, 0))[1] < 0
                yield (
                    f"On the test rows {name} catches more: {percent(theirs)} against "
                    f"{percent(own)}, by {tpr_name(self.options)}"
                    f"{'' if clear else ', which may be chance'}.",
                    clear,
                )
