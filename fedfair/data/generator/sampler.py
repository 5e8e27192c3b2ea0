"""Draws rows: first bank, month, label and age, then the categories, then each numeric column."""

import zlib

import numpy as np
import pandas as pd

from fedfair.data.generator import facts, population
from fedfair.data.generator.banks import BANK, Banks
from fedfair.data.generator.columns import GAPS, NUMERIC, ColumnFacts
from fedfair.data.generator.repeats import CUSTOMER, Repeats

# With this shift in each, x1 and x2 together tell fraud apart at an AUC of 0.9.
_SEPARATION = 1.28


class Sampler:
    """An endless run of rows.

    Each column has its own random stream, so the rows do not depend on how many are drawn at once.
    """

    def __init__(
        self, variant: facts.Variant, seed: int, sites: int | None, rows_per_customer: float
    ) -> None:
        self._variant = variant
        self._seed = seed
        self._streams: dict[str, np.random.Generator] = {}
        self._banks = Banks(sites or 1, seed)
        self._cells = self._banks.cell_shares(variant)
        self._shares = {name: self._banks.category_shares(name) for name in facts.CATEGORIES}
        self._labels = {name: list(values) for name, values in facts.CATEGORIES.items()}
        self._labels |= {BANK: self._banks.names} if sites else {}
        self._repeats = (
            Repeats(rows_per_customer, self._stream(CUSTOMER)) if rows_per_customer > 1 else None
        )

    def draw(self, rows: int) -> dict[str, np.ndarray]:
        """The next rows, by column in BAF's order. Text columns hold their categories' codes."""
        customers = {CUSTOMER: self._repeats.next_block(rows)} if self._repeats else {}
        chance = self._held("cell", self._stream("cell").random(rows))
        cell = np.cumsum(self._cells)[:-1].searchsorted(chance)
        bank, month, label, age = (axis.take(cell) for axis in np.indices(self._cells.shape))
        kind = (2 * bank + label) * len(population.AGES) + age
        if self._repeats:  # A customer keeps their bank, label and age, and comes back any month.
            months = np.moveaxis(self._cells / self._cells.sum(axis=1, keepdims=True), 1, -1)
            month = self._choice("month", months, kind).astype(np.int64)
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
        for name, categories in facts.CATEGORIES.items():
            values[name] = self._choice(name, self._shares[name], kind)
            drivers |= {value: values[name] == code for code, value in enumerate(categories)}
        for name, column in NUMERIC.items():
            latent = self._latent(name, column, drivers, bank)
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
        return drawn | customers | ({BANK: bank} if BANK in self._labels else {})

    def frame(self, columns: dict[str, np.ndarray], start: int = 0) -> pd.DataFrame:
        """Wrap drawn columns in a frame, without copying them."""
        texts = {
            name: pd.Categorical.from_codes(columns[name], labels)
            for name, labels in self._labels.items()
        }
        index = pd.RangeIndex(start, start + len(columns["month"]))
        return pd.DataFrame(columns | texts, index=index, copy=False)

    def _choice(self, name: str, shares: np.ndarray, kind: np.ndarray) -> np.ndarray:
        """`shares` is by [bank, label, age, value], and `kind` a row's place in the first three."""
        bounds = shares.reshape(-1, shares.shape[-1]).cumsum(axis=1).T[:-1]
        chance = self._held(name, self._stream(name).random(len(kind)))
        codes = np.zeros(len(chance), np.int8)
        for bound in bounds:
            codes += chance > bound.take(kind)
        return codes

    def _latent(
        self, name: str, column: ColumnFacts, drivers: dict[str, np.ndarray], bank: np.ndarray
    ) -> np.ndarray:
        latent = self._held(name, self._stream(name).standard_normal(len(bank), dtype=np.float32))
        latent *= column.noise
        if column.fraud_noise:
            latent[drivers["fraud"]] *= column.fraud_noise / column.noise
        latent += column.centre
        for term, effect in column.effects.items():
            product: np.float32 | np.ndarray = np.float32(effect)
            if (strengths := self._banks.strengths(name, term)) is not None:
                product = product * strengths.take(bank)
            for driver in term.split("*"):
                product = product * drivers[driver]
            latent += product
        return latent

    def _held(self, name: str, draws: np.ndarray) -> np.ndarray:
        return self._repeats.held(name, draws) if self._repeats else draws

    def _stream(self, name: str) -> np.random.Generator:
        if name not in self._streams:
            self._streams[name] = np.random.default_rng([zlib.crc32(name.encode()), self._seed])
        return self._streams[name]
