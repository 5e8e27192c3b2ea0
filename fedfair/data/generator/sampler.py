"""Draws rows: first month, label and age, then the categories, then each numeric column."""

import zlib

import numpy as np
import pandas as pd

from fedfair.data.generator import facts, population
from fedfair.data.generator.columns import GAPS, NUMERIC, ColumnFacts

# With this shift in each, x1 and x2 together tell fraud apart at an AUC of 0.9.
_SEPARATION = 1.28


class Sampler:
    """An endless run of independent rows.

    Each column has its own random stream, so the rows do not depend on how many are drawn at once.
    """

    def __init__(self, variant: facts.Variant, seed: int) -> None:
        self._variant = variant
        self._seed = seed
        self._cells = population.cell_shares(variant)
        self._streams: dict[str, np.random.Generator] = {}

    def draw(self, rows: int) -> dict[str, np.ndarray]:
        """The next rows, by column in BAF's order. Text columns hold their categories' codes."""
        cell = np.cumsum(self._cells)[:-1].searchsorted(self._stream("cell").random(rows))
        month, label, age = (axis.take(cell) for axis in np.indices(self._cells.shape))
        values = {
            "fraud_bool": label,
            "customer_age": population.AGES.take(age),
            "month": month,
            "device_fraud_count": np.zeros(rows, np.int64),
        }
        drivers: dict[str, np.ndarray] = {
            "fraud": label == 1,
            "age": population.AGE_DRIVER.take(age),
            "month": month.astype(np.float32) - 3,
        }
        drivers |= {f"from_{years}": values["customer_age"] >= years for years in (30, 40, 50)}
        label_and_age = label * len(population.AGES) + age
        for name, categories in facts.CATEGORIES.items():
            values[name] = self._category(name, label_and_age)
            drivers |= {value: values[name] == code for code, value in enumerate(categories)}
        for name, column in NUMERIC.items():
            latent = self._latent(name, column, drivers, rows)
            values[name] = column.shape(latent)
            drivers[name] = values[name] == 1 if column.is_binary else latent
        for name, (gap, code) in GAPS.items():
            missing = values[code] if isinstance(code, str) else code
            values[name] = np.where(drivers[gap], missing, values[name])
        drawn = {name: values[name] for name in facts.COLUMNS}
        if self._variant.separable_until:
            younger = values["customer_age"] < facts.OLDER_FROM
            shift = _SEPARATION * label * (younger & (month < self._variant.separable_until))
            for name in ("x1", "x2"):
                drawn[name] = (self._stream(name).standard_normal(rows) + shift).round(6)
        return drawn

    def _category(self, name: str, label_and_age: np.ndarray) -> np.ndarray:
        shares = population.category_shares(name)
        bounds = shares.reshape(-1, shares.shape[-1]).cumsum(axis=1).T[:-1]
        chance = self._stream(name).random(len(label_and_age))
        codes = np.zeros(len(chance), np.int8)
        for bound in bounds:
            codes += chance > bound.take(label_and_age)
        return codes

    def _latent(
        self, name: str, column: ColumnFacts, drivers: dict[str, np.ndarray], rows: int
    ) -> np.ndarray:
        latent = self._stream(name).standard_normal(rows, dtype=np.float32)
        latent *= column.noise
        if column.fraud_noise:
            latent[drivers["fraud"]] *= column.fraud_noise / column.noise
        latent += column.centre
        for term, effect in column.effects.items():
            product: np.float32 | np.ndarray = np.float32(effect)
            for driver in term.split("*"):
                product = product * drivers[driver]
            latent += product
        return latent

    def _stream(self, name: str) -> np.random.Generator:
        if name not in self._streams:
            self._streams[name] = np.random.default_rng([zlib.crc32(name.encode()), self._seed])
        return self._streams[name]


def to_frame(columns: dict[str, np.ndarray], start: int = 0) -> pd.DataFrame:
    """Wrap drawn columns in a frame, without copying them."""
    texts = {
        name: pd.Categorical.from_codes(columns[name], list(categories))
        for name, categories in facts.CATEGORIES.items()
    }
    index = pd.RangeIndex(start, start + len(columns["month"]))
    return pd.DataFrame(columns | texts, index=index, copy=False)
