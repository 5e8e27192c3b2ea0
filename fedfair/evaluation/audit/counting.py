"""An audit's questions: the exact threshold among any floats, then rows by group and flag."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.evaluation.assessment import count_steps, score_curve, window_steps
from fedfair.evaluation.audit.sources import ModelScores, Population, ScoreSource
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.metrics.confusion import Confusion
from fedfair.metrics.curve import flagged_by_cut, lowest_cut, window_rates
from fedfair.models.scorer import SCORES, steps_of
from fedfair.schema.buckets import Buckets, Keys, descend, float_keys, key_floats
from fedfair.schema.counting import by_grouping, tables_in

Window: TypeAlias = tuple[float, ...]


class Tally(NamedTuple):
    tables: list[np.ndarray]
    """For each grouping: rows by group, label and the number of `cuts` that they reach."""
    cuts: list[float]
    unscored: int
    unlabelled: int

    def at(self, *cuts: float) -> list[Confusion]:
        return [
            Confusion.at(one, *(1 + self.cuts.index(cut) for cut in cuts)) for one in self.tables
        ]


class ScoreKeys(Keys, family="evaluation"):
    """The scores of the negatives, and those of all rows."""

    population: Population
    source: ScoreSource

    @property
    def slot(self) -> str:
        return f"scores {self.source.digest}"

    def sorted_keys(self, site: Site) -> list[np.ndarray]:
        cohort = self.population.at(site)
        scores = cohort.scores(self.source)
        return [float_keys(scores[cohort.labels == 0]), float_keys(scores)]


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
        sums = by_grouping(cohort.groups, sizes, cohort.labels, reached, len(self.cuts) + 2)
        return sums | {"unlabelled": np.array([cohort.unlabelled])}


class CountModelSteps(Question, family="evaluation"):
    population: Population
    source: ModelScores

    def answer(self, site: Site) -> Sums:
        cohort = self.population.at(site)
        return count_steps(steps_of(cohort.scores(self.source)), cohort.labels)


def tally(population: Population, source: ScoreSource, cuts: list[float]) -> Exchange[Tally]:
    """`cuts` go from low to high."""
    total = yield from ask(CountDecisions(population=population, source=source, cuts=tuple(cuts)))
    tables = tables_in(total)
    unscored, unlabelled = int(tables[0][..., -1].sum()), int(total["unlabelled"][0])
    return Tally([table[..., :-1] for table in tables], cuts, unscored, unlabelled)


def find_window(population: Population, source: ScoreSource, fpr: float) -> Exchange[Window | None]:
    """The lowest flagged score at a higher FPR, at `fpr` and at a lower one.

    It is None where no negative has a score.
    """
    if not isinstance(source, ModelScores):
        return (yield from _search_window(population, source, fpr))
    curve = yield from score_curve(CountModelSteps(population=population, source=source))
    scores = np.append(SCORES, 2)[window_steps(curve, fpr)]
    return tuple(scores.tolist()) if curve.negatives else None


def _search_window(
    population: Population, source: ScoreSource, fpr: float
) -> Exchange[Window | None]:
    """The two scores on either side of the cut are refined to the last bit.

    No other bucket under ten rows is, so the outer two thresholds are only close.
    """
    rates, boundary = window_rates(fpr), list[np.uint64]()

    def at_a_cut(series: int, buckets: Buckets) -> np.ndarray:
        picked = np.zeros(len(buckets.counts), bool)
        if series and boundary:
            place = np.searchsorted(buckets.starts, boundary[-1])
            picked[place : place + 2] = True
        elif len(picked) and not series:
            wide, exact, narrow = (_highest_unflagged(buckets, rate) for rate in rates)
            picked[[wide, narrow]] = buckets.counts[[wide, narrow]] >= MIN_ROWS_TO_NAME
            picked[exact] = True
            boundary.append(buckets.starts[exact])
        return picked

    keys = ScoreKeys(population=population, source=source)
    negatives, every = yield from descend(keys, 2, (16, 12, 12, 12, 12), at_a_cut, floor=1)
    if not len(negatives.counts):
        return None
    wide, exact, narrow = (_highest_unflagged(negatives, rate) for rate in rates)
    threshold = _above(every, int(np.searchsorted(every.starts, negatives.starts[exact])))
    low = threshold if wide == exact else _above(negatives, wide)
    high = threshold if narrow == exact else _above(negatives, narrow)
    return min(low, threshold), threshold, max(high, threshold)


def _highest_unflagged(negatives: Buckets, fpr: float) -> int:
    return lowest_cut(flagged_by_cut(negatives.counts), fpr) - 1


def _above(buckets: Buckets, bucket: int) -> float:
    """The start of the next bucket that holds a row, or else the first float past this one."""
    if bucket + 1 < len(buckets.starts):
        return float(key_floats(buckets.starts, np.float64)[bucket + 1])
    last = buckets.starts[bucket:] + np.uint64((1 << int(buckets.free_bits[bucket])) - 1)
    return math.nextafter(float(key_floats(last, np.float64)[0]), math.inf)
