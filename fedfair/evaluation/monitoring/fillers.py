"""A single value that many rows share. A site counts such rows by bin, and never names it."""

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.evaluation.monitoring.gauge import Gauge, Gauged
from fedfair.metrics.shift import Counted

_SAMPLE = 4000
_CANDIDATE, _COMMON, _RARE = 0.02, 0.03, 0.01
_STANDS_OUT = 3


def spike_counts(
    gauge: Gauge, size: int, periods: np.ndarray, reading: Gauged, weights: np.ndarray
) -> np.ndarray:
    """Inputs by periods by cells: the rows whose number stands out from its neighbours."""
    inputs = gauge.model.encoding.inputs
    found = np.zeros((len(inputs), size, gauge.width))
    numbers = [at for at, one in enumerate(inputs) if not one.categories]
    for period in range(size):
        rows = np.flatnonzero(periods == period)
        # A stride would miss a fault that comes with every so many rows.
        some = np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLE), replace=False)
        for at in numbers:
            values = reading.values[:, at]
            for value in _spikes(values[some]):
                same = rows[values[rows] == value]
                found[at, period, reading.cells[at, same[0]]] += weights[same].sum()
    return found


def _spikes(sample: np.ndarray) -> np.ndarray:
    """Whole numbers are each common, so a value must be far commoner than the next, or far off."""
    values, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    common = counts >= max(_CANDIDATE * len(sample), MIN_ROWS_TO_NAME)
    if common.any() and len(gaps := np.diff(values.astype(np.float64))):
        far = gaps > _STANDS_OUT * np.median(gaps)
        common[1:] &= far | (counts[1:] > _STANDS_OUT * counts[:-1])
        common[:-1] &= far | (counts[:-1] > _STANDS_OUT * counts[1:])
    return values[common]


def filled_cell(now: Counted, was: Counted, spikes: np.ndarray | None) -> tuple[int, float] | None:
    """The bin whose growth is that of one value, which was therefore rare, and that value's share.

    Text has no `spikes`, as a bin that was rare on the card is such a value.
    """
    if not (now and was) or len(now.counts) != len(was.counts):
        return None
    grown = (now.shares - was.shares) / (1 - was.shares).clip(1e-9)
    own = now.shares * (was.shares < _RARE) if spikes is None else spikes / now.total
    own = own * ((own >= _COMMON) & (grown >= own * 2 / 3) & (grown <= own * 3 / 2))
    cell = 1 + int(own[1:-1].argmax())
    return (cell, float(own[cell])) if own[cell] else None
