"""What the split needs to know from the sites: the labels, the latest periods, and equal rows."""

from datetime import UTC, datetime

import numpy as np

from fedfair.data.sites import Site
from fedfair.data.table import number_label
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.schema.buckets import Buckets, Keys, descend, float_keys, key_floats
from fedfair.schema.columns import Column
from fedfair.schema.description import EARLIEST_DATE
from fedfair.schema.hashing import name_hash
from fedfair.schema.identifiers import remainders, repeats
from fedfair.schema.labels import negative_value
from fedfair.schema.rows import content, labels_at
from fedfair.schema.schema import Split

_COMMON_COPIES, _COMMON_SHARE = 30, 0.015


class CountLabels(Question, family="data"):
    label: str
    positive: str | None

    def answer(self, site: Site) -> Sums:
        labels = labels_at(site, self.label, self.positive)
        counts, by_value = np.bincount(labels + 1, minlength=3), np.zeros(1021, np.int64)
        if self.positive is not None and (value := negative_value(site.table, self.label, labels)):
            by_value[name_hash(value) % np.uint64(len(by_value))] = counts[1]
        return {"counts": counts, "negatives by value": by_value}


class CountRowHashes(Question, family="data"):
    inputs: tuple[Column, ...]

    def answer(self, site: Site) -> Sums:
        return {"counts": remainders(content(site, self.inputs)[1])}


class PeriodKeys(Keys, family="data"):
    """Of the labelled rows: the latest periods often have no label yet."""

    column: str
    labels: CountLabels

    def sorted_keys(self, site: Site) -> list[np.ndarray]:
        labelled = labels_at(site, self.labels.label, self.labels.positive) >= 0
        return [float_keys(site.table.periods(self.column)[labelled])]


def count_labels(label: str, positive: str | None) -> Exchange[np.ndarray]:
    total = yield from ask(CountLabels(label=label, positive=positive))
    counts = total["counts"]
    if np.count_nonzero(total["negatives by value"]) > 1:
        raise FedfairError(
            f"The label {label!r} has more than two values across the sites: besides {positive!r}, "
            "they do not all use the same one. Agree on two values."
        )
    if not counts[1:].all():
        raise FedfairError(
            f"The label {label!r} has one value only, or none: {counts[2]:,} rows are positive and "
            f"{counts[1]:,} negative. A model needs both. Check --label and --positive."
        )
    return counts


def common_rows(inputs: tuple[Column, ...]) -> Exchange[tuple[int, ...]]:
    """The hashes' remainders of rows that are a kind of customer, and not a repeated record."""
    counts = (yield from ask(CountRowHashes(inputs=inputs)))["counts"]
    common = counts >= max(_COMMON_COPIES, _COMMON_SHARE * counts.sum())
    if not common.all() and repeats(counts[~common]) >= _COMMON_COPIES:
        common[:] = True
    return tuple(np.flatnonzero(common).tolist())


def count_periods(column: str, label: str, positive: str | None) -> Exchange[Buckets]:
    def holds_the_cut(_: int, buckets: Buckets) -> np.ndarray:
        ends, cut = np.cumsum(buckets.counts), (1 - Split().test_share) * buckets.counts.sum()
        return (ends - buckets.counts <= cut) & (cut < ends)

    keys = PeriodKeys(column=column, labels=CountLabels(label=label, positive=positive))
    return (yield from descend(keys, 1, (16, 12, 12, 12, 12), holds_the_cut))[0]


def first_test_period(periods: Buckets) -> float | None:
    """The cut that holds out the share of rows nearest to the usual one."""
    if len(periods.counts) < 2:
        return None
    held_out = 1 - np.cumsum(periods.counts)[:-1] / periods.counts.sum()
    first = 1 + np.argmin(np.abs(held_out - Split().test_share))
    return float(key_floats(periods.starts, np.float64)[first])


def split_notes(split: Split, has_test_rows: bool) -> list[str]:
    if split.test_from is None:
        notes = (
            [] if has_test_rows else [f"Testing on a random {split.test_share:.0%} of the rows."]
        )
    else:
        is_date = EARLIEST_DATE < split.test_from < 1e10
        when = datetime.fromtimestamp(split.test_from if is_date else 0, UTC)
        first = f"{when:%Y-%m-%d %H:%M}" if is_date else number_label(split.test_from)
        notes = [f"Testing on the latest rows: {split.time} from {first}."]
    if split.copies_apart:
        notes.append(
            "Many rows are equal, so their copies fall both in training and in test. If they are "
            "one record repeated, remove the copies: they make the test figures too high."
        )
    return notes
