"""`--fairness sure`: find boxes where errors concentrate, and weight their rows up.

A search takes a round for each side of its boxes, beside training, so it adds no round of its own.
The paper doubles a box's weight. Here a small box gains more, or a net would hardly notice it.
"""

from typing import Any

from fedfair.catalog import FAMILIES
from fedfair.fairness.method import Job, Method, Weighting
from fedfair.fairness.sure.boxes import Box, BoxWeights, CountErrors
from fedfair.fairness.sure.rules import conditions, sentence
from fedfair.fairness.sure.search import Found, Search
from fedfair.federation.questions import Exchange, ask
from fedfair.models.model import Model
from fedfair.models.scorer import Scorer

_BOX_SHARE, _MAX_EXTRA = 0.5, 16.0
"""A box gains the weight of this share of all rows, but at most this much for each of its own."""
_FADING = 0.5 ** (1 / 32)
"""From one search to the next."""
_NEGLIGIBLE = 0.005
_ROWS_FOR_NETS = 30_000
"""A net scores every counted row anew in each round, so a sample is counted."""
_SAVED_RULES, _PRINTED_RULES = 10, 3


class Sure(Method):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._is_net = FAMILIES[job.recipe.model].kind == "nets"
        self._share = min(1.0, _ROWS_FOR_NETS / int(job.counts[0].sum())) if self._is_net else 1.0
        self._search = Search()
        self._finished: list[tuple[int, Search]] = []
        """Each with the round in which it ended."""
        self._extras: dict[Box, float] = {}
        self._weights: BoxWeights | None = None

    def probe(self, scorer: Scorer) -> Exchange[None]:
        search, boxes = self._search, tuple(one.box for one in self._search.open)
        total = yield from ask(
            CountErrors(dataset=self.job.dataset, scorer=scorer, boxes=boxes, share=self._share)
        )
        search.advance(total["counts"])
        if not search.open:
            self._finished.append((len(self.job.history) + 1, search))
            self._extras, self._search = self._averaged(search), Search()
            self._weights = BoxWeights.of(self._extras) if self._extras else None

    def weighting(self) -> Weighting | None:
        return self._weights

    def _averaged(self, search: Search) -> dict[Box, float]:
        extras = {
            box: _FADING * extra for box, extra in self._extras.items() if extra > _NEGLIGIBLE
        }
        for one in search.found:
            extra = min(_BOX_SHARE * search.rows / one.rows, _MAX_EXTRA)
            extras[one.box] = extras.get(one.box, 0) + (1 - _FADING) * extra
        return extras

    def finish(self, model: Model) -> Exchange[Model]:
        self.job.details["rules"] = rules = self._rules()
        self.job.notes += [
            f"Weighted up where {rule['rule']}: {rule['rows']:,} training rows, "
            f"{rule['error_rate']:.1%} wrong against {rule['overall_error_rate']:.1%} overall."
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
                    "rows": round(one.rows / self._share),
                    "error_rate": one.errors / one.rows,
                    "overall_error_rate": search.errors / search.rows,
                    "share_of_searches": len(times) / len(searches),
                }
            )
        return rules
