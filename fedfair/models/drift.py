"""Compare a batch with the rows that a model was trained on, before its scores are trusted."""

from collections.abc import Iterator, Sequence

import numpy as np

from fedfair import progress
from fedfair.data.table import Table
from fedfair.errors import FedfairError
from fedfair.schema.inputs import Input
from fedfair.schema.profile import MIN_ROWS_TO_COMPARE, Profile

_SAMPLE = 4000
_MOVED, _SHIFTED = 0.3, 0.65
"""A change in a share of rows, and a distance between distributions, that are worth a warning."""


class BatchCheck:
    """A broken feed is refused. Other drift only warns, since a wave of fraud is drift too."""

    def __init__(
        self, inputs: Sequence[Input], profiles: Sequence[Profile], *, accepted: bool
    ) -> None:
        self._inputs, self._profiles, self._accepted = inputs, profiles, accepted
        self._rows, self._stride, self._source = 0, 1, "the data"
        self._missing, self._unseen = np.zeros((2, len(inputs)), np.int64)
        self._sample = np.empty((0, len(inputs)), np.float32)
        self._units: list[str] = []
        self._assumed: set[str] = set()

    def add(self, table: Table, encoded: np.ndarray) -> None:
        """`encoded` is rows by inputs."""
        if not self._rows:
            columns = [one.column for one in self._inputs if one.column.name in table]
            self._units = [f for c in columns if (f := c.other_unit(table.unit(c.name)))]
            self._source = table.source
            self._refuse(self._units)
        self._check_dates(table)
        self._rows += len(encoded)
        for index, (one, values) in enumerate(zip(self._inputs, encoded.T, strict=True)):
            self._missing[index] += np.count_nonzero(np.isnan(values))
            if one.categories:
                self._unseen[index] += np.count_nonzero(values == one.categories.index(None))
        while self._rows > 2 * _SAMPLE * self._stride:
            self._sample, self._stride = self._sample[::2], 2 * self._stride
        self._sample = np.concatenate([self._sample, encoded[:: self._stride]])

    def finish(self, *, with_notes: bool = True) -> None:
        found = list(self._findings()) if self._rows >= MIN_ROWS_TO_COMPARE else []
        self._refuse([text for text, broken in found if broken])
        if texts := self._units + [text for text, _ in found]:
            progress.warn(f"In {self._source}, {'; '.join(texts)}. Check the feed, or retrain.")
        for one, rows in zip(self._inputs, self._unseen, strict=True):
            if rows and with_notes:
                progress.note(
                    f"{one.column.name}: {rows:,} rows hold a value unseen or rare in training."
                )

    def _check_dates(self, table: Table) -> None:
        """Earlier chunks may have been read in the model's order of day and month."""
        for column in (one.column for one in self._inputs if one.column.date_order):
            order = table.date_order(column.name) if column.name in table else column.date_order
            if order is None:
                self._assumed.add(column.name)
            elif order != column.date_order and column.name in self._assumed:
                raise FedfairError(
                    f"In {table.source}, {column.name!r} orders day and month otherwise than in "
                    "training. Write its dates like 2024-01-31."
                )

    def _findings(self) -> Iterator[tuple[str, bool]]:
        """Each with whether it means a broken feed."""
        for index, (one, profile) in enumerate(zip(self._inputs, self._profiles, strict=False)):
            name, values, usual = repr(one.column.name), self._sample[:, index], profile.shares[0]
            missing, unseen = self._missing[index] / self._rows, self._unseen[index] / self._rows
            if missing == 1 and one.column.optional:
                continue
            if missing > usual + _MOVED:
                empty = f"is empty in {missing:.0%} of the rows, against {usual:.0%} in training"
                yield f"{name} {empty}", missing == 1 and usual < 0.5
            elif one.categories:
                if unseen > profile.rare + _MOVED:
                    share = f"{unseen:.0%} of the rows"
                    yield f"{name} has a value unseen in training in {share}", False
            elif not one.column.dates and (factor := profile.other_scale(values)):
                times, way = (factor, "large") if factor > 1 else (1 / factor, "small")
                yield f"{name} is roughly {times:,.0f} times as {way} as in training", True
            elif np.ptp(values) == 0 and profile.share_of(values[0]) < 0.75:
                yield f"{name} has the same value in every row", False
            elif not profile.drifts and profile.distance(values) > _SHIFTED:
                yield f"{name} lies far from its values in training", False

    def _refuse(self, faults: list[str]) -> None:
        if faults and not self._accepted:
            raise FedfairError(
                f"In {self._source}, {'; '.join(faults)}. That looks like a broken feed, so it was "
                "not scored. Mend it, or give --accept-drift (accept_drift=True in Python)."
            )
