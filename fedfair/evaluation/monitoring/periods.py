"""Which periods the rows fall in."""

import re

import numpy as np
import pandas as pd

from fedfair.data.periods import FIRST_MONTH, NO_SLOT, SLOTS, period_slots, slot_name
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.monitoring.stretches import Calendar, Stretch
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.schema.columns import Column

MAX_PERIODS = 60
_MAY_HAVE_NONE = 0.1


class CountPeriods(Question, family="evaluation"):
    """Customers in each slot, among all rows or those of `stretch`, and the sites that have any."""

    time: Column
    stretch: Stretch | None = None

    def answer(self, site: Site) -> Sums:
        calendar = Calendar(time=self.time)
        if self.stretch:
            rows = self.stretch.at(site)
            slots, customers = calendar.slots_in(site.table.take(rows.positions)), rows.customers
        else:
            slots, customers = calendar.slots_at(site), site.customer_numbers
        if customers is not None:
            slots = pd.unique(pd.factorize(customers)[0] * SLOTS + slots) % SLOTS
        counts = np.bincount(slots, minlength=SLOTS)
        return {"counts": counts, "sites": counts >= MIN_ROWS_TO_NAME}


def count_periods_of(
    time: Column, floor: int, sites: int
) -> Exchange[tuple[np.ndarray, np.ndarray]]:
    """The customers in each slot, and whether it may be shown: so many `sites` must share it."""
    total = yield from ask(CountPeriods(time=time))
    return total["counts"], (total["counts"] >= floor) & (total["sites"] >= sites)


def slot_named(period: str) -> int:
    found = re.fullmatch(r"(\d{4})-(\d\d)|(\d{1,6})", period.strip())
    number = float("".join(filter(None, found.groups()))) if found else np.nan
    if (slot := int(period_slots(np.array([number]))[0])) == NO_SLOT:
        raise FedfairError(f"--since {period!r}: write a month like 2024-03, or a whole number.")
    return slot


def calendar_of(
    time: Column, counts: np.ndarray, shown: np.ndarray, since: str | None, notes: list[str]
) -> Calendar:
    """Raises `NotEnoughData` if the column does not part the rows into periods."""
    if counts[NO_SLOT] > _MAY_HAVE_NONE * counts.sum():
        raise NotEnoughData(
            f"Many rows have no date, or whole number under {FIRST_MONTH:,}, in {time.name!r}."
        )
    first, slots = slot_named(since) if since else 0, np.flatnonzero(counts[:NO_SLOT])
    if since and len(slots) and (first < FIRST_MONTH) != (slots[-1] < FIRST_MONTH):
        raise FedfairError(
            f"--since {since!r}: the periods of {time.name!r} are written like "
            f"{slot_name(int(slots[-1]))}."
        )
    slots = slots[slots >= first]
    kept, small = slots[shown[slots]].tolist(), slots[~shown[slots]].tolist()
    if not kept:
        raise NotEnoughData(
            f"No period of {time.name!r}{f' since {since}' if since else ''} has enough rows."
        )
    if len(kept) > MAX_PERIODS:
        raise NotEnoughData(
            f"{time.name!r} has {len(kept):,} periods, and the limit is {MAX_PERIODS}."
        )
    if small:
        notes.append(
            "Left out the periods that too few customers or sites have: "
            f"{', '.join(map(slot_name, small[:12]))}{', ...' * (len(small) > 12)}."
        )
    if counts[NO_SLOT]:
        notes.append(f"Left out the rows that have no period in {time.name!r}.")
    return Calendar(time=time, slots=tuple(kept))
