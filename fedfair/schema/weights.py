"""What each row counts for: its weight, or that times a positive's amount.

Sums must be integers, so a row counts for a whole number of quanta. A quantum is a power of two,
which leaves whole weights exact.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fedfair.data.sites import Site
from fedfair.errors import refusal
from fedfair.federation.wire import Value
from fedfair.schema.columns import Column

QUANTA = 1024
"""In about the usual weight."""
_MOST_QUANTA = 2**27
"""With more, the squares that an interval takes would leave 64 bits."""
_Positive = Annotated[float, Field(gt=0, lt=1e30)]


class Weights(Value):
    """All but the columns is measured on the rows, and only sets scales. Pairs are by label."""

    weight: Column | None
    amount: Column | None = None
    measured: bool = False
    unit: _Positive = 1
    """The weight that is `QUANTA`."""
    means: tuple[_Positive, _Positive] = (QUANTA, QUANTA)
    """In quanta, and only roughly."""
    spreads: tuple[_Positive, _Positive] = (1, 1)
    """So many rows tell as much as one of equal weights would (Kish 1965)."""
    rarer: int = Field(default=1, ge=0, le=1)
    """The label with fewer rows."""
    caps: tuple[_Positive, _Positive] | None = None
    """In quanta. Noise has to hide the heaviest row, so in a private run none counts for more."""

    @property
    def columns(self) -> list[Column]:
        return [one for one in (self.weight, self.amount) if one]

    @property
    def rows_in_quantum(self) -> float:
        """For the counts in results, which are whole. So weights far under 1 are scaled up."""
        return max(self.unit, 1) / QUANTA

    @property
    def relative(self) -> np.ndarray:
        """Each label's mean weight in training. The rarer's is 1, as it would be unsampled."""
        return np.divide(self.means, self.means[self.rarer])

    @property
    def evidence(self) -> np.ndarray:
        """For each label, the quanta that tell as much as one row."""
        return np.multiply(self.means, self.spreads)

    @property
    def peaks(self) -> np.ndarray:
        """Each label's cap over its mean."""
        return np.divide(self.caps or self.means, self.means)

    def values(self, site: Site, labels: np.ndarray) -> np.ndarray:
        """For each of the site's rows, in the columns' own units. A row with no label has 0."""
        values = (labels >= 0).astype(float)
        if self.weight:
            values *= _read(site, self.weight, "weight", labels >= 0)
        if self.amount:
            values *= _read(site, self.amount, "amount", labels == 1)
        return values

    def quanta(self, site: Site, labels: np.ndarray) -> np.ndarray:
        """As `values`, in whole numbers."""
        values = self.values(site, labels) * (QUANTA / self.unit)
        if self.caps:
            values = np.minimum(values, np.take(self.caps, labels))
        if not site.private and values.max(initial=0) > _MOST_QUANTA:
            raise refusal(
                f"A value of {self.columns[-1].name!r} is over {_MOST_QUANTA // QUANTA:,} times "
                "the usual one. Correct it, or cap that column."
            )
        return np.maximum(np.rint(values), values > 0)


def weights_from(weight: Column | None, amount: Column | None) -> dict[str, Any]:
    """The fields of a schema, yet to be measured."""
    return {
        "weight": weight and Weights(weight=weight),
        "amount": amount and Weights(weight=weight, amount=amount),
    }


def _read(site: Site, column: Column, role: str, used: np.ndarray) -> np.ndarray:
    values, unknown = column.numbers(site.table, np.float64), float(role == "weight")
    if site.private:  # No cell may make an answer fail. The site's own cap comes before any other.
        return used * np.nan_to_num(values, nan=unknown).clip(0, site.caps.get(role))
    gaps, first_test = np.isnan(values), len(values) - site.given_test_rows
    values = np.where(gaps | ~used, unknown * used, values)
    # Rows that a model is only tried on need no weights. Training checks that the column is there.
    if gaps[(tried := first_test if column.name in site.table else 0) :].all():
        gaps[tried:] = False
    if (values < 0).any():
        raise refusal(f"--{role} {column.name!r} is negative in some rows. Make those 0 or more.")
    if role == "weight" and (gaps & used).any():
        raise refusal(
            f"--weight {column.name!r} is empty in some rows. Fill in 1 for a row that stands for "
            "itself, or 0 to leave it out."
        )
    return values
