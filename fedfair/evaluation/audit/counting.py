"""An audit's questions: the exact threshold among any floats, then rows by group and flag."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.evaluation.audit.sources import Population, ScoreSource
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.metrics.curve import flagged_by_cut, window_rates
from fedfair.schema.buckets import Buckets, Keys, descend, float_keys, key_floats


class Tally(NamedTuple):
    totals: list[np.ndarray]
    """For all rows as one group, then for each grouping: groups by labels."""
    flagged: list[np.ndarray]
    """Likewise, cuts by groups by labels."""
    unscored: int
    unlabelled: int

    def at(self, places: list[int]) -> "Tally":
        return self._replace(flagged=[counts[places] for counts in self.flagged])


class ScoreKeys(Keys, family="evaluation"):
    """For each source, the scores of the negatives and then those of all rows."""

    population: Population
    sources: tuple[ScoreSource, ...]

    def sorted_keys(self, site: Site) -> list[np.ndarray]:
        cohort = self.population.at(site)
        negative = cohort.labels == 0
        every = map(cohort.scores, self.sources)
        return [float_keys(some) for scores in every for some in (scores[negative], scores)]


class CountDecisions(Question, family="evaluation"):
    """Rows by group, label and the number of `cuts` reached. Last come those with no score."""

    population: Population
    source: ScoreSource
    cuts: tuple[float, ...]

    def answer(self, site: Site) -> Sums:
        cohort = self.population.at(site)
        scores, spans = cohort.scores(self.source), len(self.cuts) + 2
        within = cohort.labels * np.int32(spans)
        for cut in self.cuts:
            within += scores >= cut
        within[np.isnan(scores)] += spans - 1
        sums = {"0": np.bincount(within, minlength=2 * spans)}
        groupings = self.population.roles.groupings
        for groups, grouping in zip(cohort.groups, groupings, strict=True):
            buckets = groups * np.int32(2 * spans) + within
            sums[str(len(sums))] = np.bincount(buckets, minlength=2 * spans * len(grouping.names))
        shaped = {name: counts.reshape(-1, 2, spans) for name, counts in sums.items()}
        return shaped | {"unlabelled": np.array([cohort.unlabelled])}


def tally(population: Population, source: ScoreSource, cuts: Sequence[float]) -> Exchange[Tally]:
    """`cuts` go from low to high."""
    total = yield from ask(CountDecisions(population=population, source=source, cuts=tuple(cuts)))
    counts = [total[str(index)] for index in range(len(total) - 1)]
    reached = [np.moveaxis(flagged_by_cut(one[..., :-1]), -1, 0) for one in counts]
    return Tally(
        [one[0] for one in reached],
        [one[1:-1] for one in reached],
        int(counts[0][..., -1].sum()),
        int(total["unlabelled"][0]),
    )


def find_windows(
    population: Population, sources: Sequence[ScoreSource], fpr: float
) -> Exchange[list[tuple[float, float, float] | None]]:
    """For each source, the thresholds at a higher FPR, at `fpr` and at a lower one.

    The middle one is exact: the lowest score that flags at most `fpr` of the negatives. To find
    it, the two scores on either side of the cut are refined to the last bit, and no other bucket
    under ten rows is. It is None where no negative has a score.
    """
    rates = window_rates(fpr)
    boundary: dict[int, np.uint64] = {}

    def at_a_cut(series: int, buckets: Buckets) -> np.ndarray:
        picked = np.zeros(len(buckets.counts), bool)
        if series % 2 and series - 1 in boundary:
            place = np.searchsorted(buckets.starts, boundary[series - 1])
            picked[place : place + 2] = True
        elif len(picked) and not series % 2:
            wide, exact, narrow = (_highest_unflagged(buckets, rate) for rate in rates)
            picked[[wide, narrow]] = buckets.counts[[wide, narrow]] >= MIN_ROWS_TO_NAME
            picked[exact], boundary[series] = True, buckets.starts[exact]
        return picked

    keys = ScoreKeys(population=population, sources=tuple(sources))
    found = yield from descend(keys, 2 * len(sources), (16, 12, 12, 12, 12), at_a_cut, floor=1)
    windows: list[tuple[float, float, float] | None] = []
    for negatives, every in zip(found[::2], found[1::2], strict=True):
        if not len(negatives.counts):
            windows.append(None)
            continue
        wide, exact, narrow = (_highest_unflagged(negatives, rate) for rate in rates)
        threshold = _above(every, int(np.searchsorted(every.starts, negatives.starts[exact])))
        low = threshold if wide == exact else _above(negatives, wide)
        high = threshold if narrow == exact else _above(negatives, narrow)
        windows.append((min(low, threshold), threshold, max(high, threshold)))
    return windows


def _highest_unflagged(negatives: Buckets, fpr: float) -> int:
    rates = flagged_by_cut(negatives.counts) / negatives.counts.sum()
    return int(np.argmax(rates <= fpr)) - 1


def _above(buckets: Buckets, bucket: int) -> float:
    """The start of the next bucket that holds a row, or else the first float past this one."""
    if bucket + 1 < len(buckets.starts):
        return float(key_floats(buckets.starts, np.float64)[bucket + 1])
    last = buckets.starts[bucket:] + np.uint64((1 << int(buckets.free_bits[bucket])) - 1)
    return math.nextafter(float(key_floats(last, np.float64)[0]), math.inf)
