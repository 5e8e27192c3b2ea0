"""Grow boxes where errors concentrate, by one feature a round."""

from typing import NamedTuple, Self

import numpy as np

from fedfair.fairness.sure.boxes import MAX_SIDES, Box, Side

MIN_ROWS = 30
MIN_Z = 2.0
_SLICES = 6
_BOXES = 4


class Found(NamedTuple):
    box: Box
    rows: int
    errors: int

    def narrowed(self, counts: np.ndarray) -> list[Self]:
        """Boxes with one more side, the surest first. `counts` is features by bins by wrong."""
        used = {feature for feature, _, _ in self.box}
        options = [
            (-z, side, rows, errors)
            for feature in sorted(set(range(len(counts))) - used)
            for z, side, rows, errors in _risky_spans(feature, counts[feature])
        ]
        return [type(self)((*self.box, side), *sizes) for _, side, *sizes in sorted(options)]


class Search:
    """Give `advance` the counts of the `open` boxes until there are none."""

    def __init__(self) -> None:
        self.open = [Found((), 0, 0)]
        self.found: list[Found] = []
        self.rows = self.errors = 0

    def advance(self, counts: np.ndarray) -> None:
        parents, self.open = self.open, []
        for parent, of_box in zip(parents, counts, strict=True):
            if not parent.box:
                self.rows, self.errors = int(of_box[0].sum()), int(of_box[0, :, 1].sum())
            children = parent.narrowed(of_box)[: 1 if parent.box else _BOXES]
            if parent.box and not children:
                self.found.append(parent)
            for child in children:
                full = len(child.box) == min(MAX_SIDES, len(of_box))
                (self.found if full else self.open).append(child)


def z_scores(slices: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Of a slice's share of the errors against its share of the correct rows."""
    share, (correct, errors) = slices.sum(axis=-1) / total.sum(), total
    variance = share * (1 - share) * (1 / errors + 1 / correct)
    return (slices[..., 1] / errors - slices[..., 0] / correct) / np.sqrt(variance.clip(1e-12))


def _risky_spans(feature: int, counts: np.ndarray) -> list[tuple[float, Side, int, int]]:
    """Each run of neighbouring quantile slices that hold more than their share of the errors."""
    total = counts.sum(axis=0)
    if not total.all():
        return []
    starts = _slice_starts(counts.sum(axis=1).tolist())
    slices = np.add.reduceat(counts, starts)
    risky = (z_scores(slices, total) > MIN_Z) & (slices.sum(axis=1) >= MIN_ROWS)
    runs: list[list[int]] = []
    for place in np.flatnonzero(risky).tolist():
        if place > 1 and risky[place - 1]:  # Slice 0, of the missing values, has no neighbour.
            runs[-1][1] = place
        else:
            runs.append([place, place])
    spans, ends = [], [*starts[1:], len(counts)]
    for first, last in runs:
        held, side = slices[first : last + 1].sum(axis=0), (feature, starts[first], ends[last] - 1)
        spans.append((float(z_scores(held, total)), side, int(held.sum()), int(held[1])))
    return spans


def _slice_starts(rows: list[int]) -> list[int]:
    """The first bin of each slice: the missing values, then about equal numbers of rows."""
    left = sum(rows[1:])
    starts, size, held = [0, 1], max(MIN_ROWS, left / _SLICES), 0
    for place in range(1, len(rows)):
        # A frequent value is a slice of its own, and does not swallow the rare ones before it.
        if left >= MIN_ROWS and (held >= size or (held >= MIN_ROWS and rows[place] >= size)):
            starts.append(place)
            held = 0
        held, left = held + rows[place], left - rows[place]
    return starts
