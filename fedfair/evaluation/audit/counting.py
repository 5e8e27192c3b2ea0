"""An audit's questions: the exact threshold among any floats, then rows by group and flag."""

import math
from typing import TypeAlias

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.errors import FedfairError
from fedfair.evaluation.assessment import count_steps, score_curve, window_steps
from fedfair.evaluation.audit.sources import ModelScores, Population, ScoreSource
from fedfair.evaluation.decisions import Tally, count_decisions
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.metrics.curve import flagged_by_cut, lowest_cut, window_rates
from fedfair.models.scorer import SCORES, steps_of
from fedfair.schema.buckets import Buckets, Keys, cuts_below, descend, float_keys, key_floats

Window: TypeAlias = tuple[float, ...]


class ScoreKeys(Keys, family="evaluation"):
    """The scores of the negatives, and those of all rows with each customer's counted once."""

    population: Population
    source: ScoreSource

    @property
    def slot(self) -> str:
        return f"scores {self.source.digest}"

    def sorted_keys(self, site: Site) -> list[np.ndarray]:
        cohort = self.population.at(site)
        scores = cohort.scores(self.source)
        return [float_keys(scores[cohort.labels == 0]), float_keys(scores, cohort.customers)]


class CountDecisions(Question, family="evaluation"):
    """Rows by group, label and the number of `cuts` reached. Last come those with no score."""

    population: Population
    source: ScoreSource
    cuts: tuple[float, ...]

    def answer(self, site: Site) -> Sums:
        cohort = self.population.at(site)
        scores = cohort.scores(self.source)
        reached = np.isnan(scores) * np.int32(len(self.cuts) + 1)
        for cut in self.cuts:
            reached += scores >= cut
        sizes = [len(grouping.names) for grouping in self.population.roles.groupings]
        by_customer = self.population.roles.by_customer
        sums = count_decisions(cohort, sizes, reached, len(self.cuts), by_customer=by_customer)
        return sums | {"unlabelled": np.array([cohort.unlabelled])}


class CountModelSteps(Question, family="evaluation"):
    population: Population
    source: ModelScores

    def answer(self, site: Site) -> Sums:
        cohort = self.population.at(site)
        return count_steps(steps_of(cohort.scores(self.source)), cohort.labels, cohort.weights)


def tally(population: Population, source: ScoreSource, cuts: list[float]) -> Exchange[Tally]:
    """`cuts` go from low to high."""
    total = yield from ask(CountDecisions(population=population, source=source, cuts=tuple(cuts)))
    return Tally(total, cuts, population.roles.groupings, population.weight)


def find_window(
    population: Population, source: ScoreSource, fpr: float, floor: int
) -> Exchange[Window | None]:
    """The lowest flagged score at a higher FPR, at `fpr` and at a lower one.

    It is None where no negative has a score.
    """
    if not isinstance(source, ModelScores):
        if population.weight:
            raise FedfairError(
                "With --weight, a --score needs a --threshold: the search for one counts each row "
                "once. Give one, or --weight none."
            )
        return (yield from _search_window(population, source, fpr, floor))
    curve = yield from score_curve(CountModelSteps(population=population, source=source))
    scores = np.append(SCORES, 2)[window_steps(curve, fpr)]
    return tuple(scores.tolist()) if curve.negatives else None


def _search_window(
    population: Population, source: ScoreSource, fpr: float, floor: int
) -> Exchange[Window | None]:
    """Buckets are refined until the rows on either side of the cut are apart.

    For the rows' owner the threshold is then the lowest flagged score. Across sites no bucket of
    one customer is refined, and it lies in the gap below. The outer two are only close.
    """
    rates = window_rates(fpr)

    def at_a_cut(found: list[Buckets]) -> list[np.ndarray]:
        negatives, every = found
        if not len(negatives.counts):
            return [np.zeros(len(one.counts), bool) for one in found]
        wide, exact, narrow = (_highest_unflagged(negatives, rate) for rate in rates)
        picked = np.zeros(len(every.counts), bool)
        place = np.searchsorted(every.starts, negatives.starts[exact])
        outer = np.searchsorted(every.starts, negatives.starts[[wide, narrow]])
        picked[outer] = every.counts[outer] >= MIN_ROWS_TO_NAME
        for at, least in zip(range(place, len(picked)), (min(2, floor), floor), strict=False):
            picked[at] |= every.counts[at] >= least
        return [np.isin(negatives.starts, every.starts[picked]), picked]

    keys = ScoreKeys(population=population, source=source)
    negatives, every = yield from descend(keys, 2, (16, 12, 12, 12, 12), at_a_cut, floor=1)
    if not len(negatives.counts):
        return None
    cuts = np.append(cuts_below(every, np.float64, floor), math.nextafter(_end(every), math.inf))
    highest = negatives.starts[[_highest_unflagged(negatives, rate) for rate in rates]]
    return tuple(cuts[1 + np.searchsorted(every.starts, highest)].tolist())


def _end(buckets: Buckets) -> float:
    last = buckets.starts[-1:] + np.uint64((1 << int(buckets.free_bits[-1])) - 1)
    return float(key_floats(last, np.float64)[0])


def _highest_unflagged(negatives: Buckets, fpr: float) -> int:
    return lowest_cut(flagged_by_cut(negatives.counts), fpr) - 1
