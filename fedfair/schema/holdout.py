"""What the split needs to know from the sites: the labels, the latest periods, and equal rows."""

import hashlib
from datetime import UTC, datetime
from functools import partial

import numpy as np

from fedfair.data.indexing import counts_of, positions_where
from fedfair.data.sites import Site
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.schema.buckets import Buckets, Keys, Runs, cuts_below, descend, float_keys
from fedfair.schema.columns import Column
from fedfair.schema.identifiers import PRIME, remainders, repeats, shuffle
from fedfair.schema.labels import Label
from fedfair.schema.rows import content_hashes
from fedfair.schema.schema import Split
from fedfair.schema.timeline import Timeline, is_date

_FINEST_PERIOD = 1 / 48
"""A span of time with a larger share of the rows is split further."""
_COMMON_COPIES, _COMMON_SHARE = 30, 0.015


class CountLabels(Question, family="data"):
    label: Label

    def answer(self, site: Site) -> Sums:
        """The sites' negative values are the same where their keyed hashes have no spread."""
        value = self.label.negative_value(site)
        tag = int.from_bytes(hashlib.shake_256(site.secret + (value or "").encode()).digest(2))
        counts = counts_of(self.label.at(site), 3, -1)
        return {
            "counts": counts,
            "negative value": np.array([1, tag, tag**2]) * (value is not None),
        }


class CountRowHashes(Question, family="data"):
    """Rows by the shuffled remainder of their hash."""

    inputs: tuple[Column, ...]

    def answer(self, site: Site) -> Sums:
        return {"counts": remainders(content_hashes(site, self.inputs))[shuffle(site, "")]}


class NameRemainders(Question, family="data"):
    """Which remainders stand at these places of the shuffle."""

    places: np.ndarray

    def answer(self, site: Site) -> Sums:
        return {"named": np.bincount(shuffle(site, "")[self.places], minlength=PRIME)}


class PeriodKeys(Keys, family="data"):
    """Of the labelled rows: the latest periods often have no label yet."""

    column: str
    label: Label

    def sorted_keys(self, site: Site) -> list[Runs]:
        rows = site.table.take(positions_where(self.label.at(site) >= 0))
        return [Runs.of(float_keys(rows.periods(self.column)))]


def count_labels(label: Label) -> Exchange[np.ndarray]:
    total = yield from ask(CountLabels(label=label))
    counts, (sites, tags, squares) = total["counts"], total["negative value"]
    if sites * squares != tags**2:
        raise FedfairError(
            f"The label {label.column!r} has more than two values across the sites: besides "
            f"{label.positive[0]!r}, they do not all use the same one. Name each with --negative."
        )
    if not counts[1:].all():
        raise FedfairError(
            f"The label {label.column!r} has one value only, or none: {counts[2]:,} rows are "
            "positive and "
            f"{counts[1]:,} negative. A model needs both. Check --label and --positive."
        )
    return counts


def common_rows(inputs: tuple[Column, ...]) -> Exchange[tuple[tuple[int, ...], float]]:
    """The hashes' remainders of rows that are a kind of customer, and not a repeated record.

    With them, how often a typical other row occurs.
    """
    counts = (yield from ask(CountRowHashes(inputs=inputs)))["counts"]
    common = counts >= max(_COMMON_COPIES, _COMMON_SHARE * counts.sum())
    if common.all() or (copies := repeats(counts[~common])) >= _COMMON_COPIES:
        return tuple(range(PRIME)), 1
    if common.any():
        common = (yield from ask(NameRemainders(places=np.flatnonzero(common))))["named"]
    return tuple(np.flatnonzero(common).tolist()), copies


def count_periods(column: str, label: Label) -> Exchange[Buckets]:
    def too_coarse(buckets: Buckets) -> np.ndarray:
        ends, cut = np.cumsum(buckets.counts), (1 - Split().test_share) * buckets.counts.sum()
        large = buckets.counts > _FINEST_PERIOD * buckets.counts.sum()
        holds = (ends - buckets.counts <= cut) & (cut < ends)
        # The test period may begin with the next span, which must be as fine to be named.
        return large | holds | np.append(False, holds[:-1])

    keys = PeriodKeys(column=column, label=label)
    return (yield from descend(keys, 1, (16, 12, 12, 12, 12), partial(map, too_coarse)))[0]


def first_test_period(periods: Buckets) -> float | None:
    """The cut that holds out the share of rows nearest to the usual one."""
    if len(periods.counts) < 2:
        return None
    held_out = 1 - np.cumsum(periods.counts)[:-1] / periods.counts.sum()
    first = 1 + np.argmin(np.abs(held_out - Split().test_share))
    return float(cuts_below(periods, np.float64)[first])


def timeline_of(periods: Buckets, test_from: float | None) -> Timeline | None:
    if test_from is None or len(periods.counts) < 2:
        return None
    return Timeline.of(cuts_below(periods, np.float64)[1:], periods.counts, test_from)


def split_notes(split: Split, test_files: int) -> list[str]:
    if split.test_from is None:
        whose = "customers" if split.by_customer and not split.copies_are_one else "rows"
        where = " of each site that has no test file" if test_files else ""
        notes = [f"Testing on a random {split.test_share:.0%} of the {whose}{where}."] * bool(
            split.test_share
        )
    else:
        dated = is_date(split.test_from)
        when = datetime.fromtimestamp(split.test_from if dated else 0, UTC)
        first = f"{when:%Y-%m-%d %H:%M}" if dated else f"{split.test_from:.10g}"
        notes = [f"Testing on the latest rows: {split.time} from {first}."]
    if split.copies_apart and not split.by_customer:
        notes.append(
            "Many rows are equal, so their copies fall both in training and in test. If they are "
            "one record repeated, remove the copies: they make the test figures too high."
        )
    return notes
