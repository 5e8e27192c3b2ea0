"""`--fairness sure`: find boxes where errors concentrate, and give their rows twice the weight.

A search takes a round for each side of its boxes, beside training, so it adds no round of its own.
"""

from typing import Any

from fedfair.fairness.method import Job, Method, Weighting
from fedfair.fairness.sure.boxes import BoxWeights, CountErrors
from fedfair.fairness.sure.rules import conditions, sentence
from fedfair.fairness.sure.search import Found, Search
from fedfair.federation.questions import Exchange, ask
from fedfair.models.model import Model
from fedfair.models.scorer import Scorer

_EXTRA_WEIGHT = 1.0
_HALF_LIFE = 2
"""In searches."""
_REMEMBERED = 5 * _HALF_LIFE
_SAVED_RULES, _PRINTED_RULES = 10, 3


class Sure(Method):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._search = Search()
        self._finished: list[tuple[int, Search]] = []
        """Each with the round in which it ended."""

    def probe(self, scorer: Scorer) -> Exchange[None]:
        search, boxes = self._search, tuple(one.box for one in self._search.open)
        total = yield from ask(CountErrors(dataset=self.job.dataset, scorer=scorer, boxes=boxes))
        search.advance(total["counts"])
        if not search.open:
            self._finished.append((len(self.job.history) + 1, search))
            self._search = Search()

    def weighting(self) -> Weighting | None:
        recent = [search for _, search in self._finished[::-1][:_REMEMBERED]]
        if not any(search.found for search in recent):
            return None
        fading = [0.5 ** (age / _HALF_LIFE) for age in range(len(recent))]
        return BoxWeights(
            searches=tuple(tuple(one.box for one in search.found) for search in recent),
            shares=tuple(_EXTRA_WEIGHT * share / sum(fading) for share in fading),
        )

    def finish(self, model: Model) -> Exchange[Model]:
        self.job.details["rules"] = rules = self._rules()
        self.job.notes += [
            f"Weighted up where {rule['rule']}: {rule['rows']:,} training rows, "
            f"{rule['error_rate']:.1%} of them wrong against {rule['overall_error_rate']:.1%} overall."
            for rule in rules[:_PRINTED_RULES]
        ] or ["No region had significantly more errors than the rest, so no row was weighted up."]
        return (yield from super().finish(model))

    def _rules(self) -> list[dict[str, Any]]:
        """The boxes that the kept model was trained with: the most often found, then the latest."""
        kept = self.job.details["kept_round"]
        searches = [search for ended, search in self._finished if ended < kept]
        by_sides: dict[frozenset, list[tuple[Found, Search]]] = {}
        for search in reversed(searches):
            for sides, one in {frozenset(one.box): one for one in search.found}.items():
                by_sides.setdefault(sides, []).append((one, search))
        rules = []
        for times in sorted(by_sides.values(), key=len, reverse=True)[:_SAVED_RULES]:
            one, search = times[0]
            described = conditions(one.box, self.job.dataset.encoding)
            rules.append(
                {
                    "rule": sentence(described),
                    "conditions": described,
                    "rows": one.rows,
                    "error_rate": one.errors / one.rows,
                    "overall_error_rate": search.error_rate,
                    "share_of_searches": len(times) / len(searches),
                }
            )
        return rules
