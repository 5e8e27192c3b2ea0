"""Banks that differ from one another as much as eight US states do in the census."""

import zlib
from dataclasses import dataclass, replace
from statistics import NormalDist
from string import ascii_uppercase

import numpy as np

from fedfair.data.generator import facts, population

BANK = "bank"

# Standard deviations among the states, from simulations/bank_differences.py. Never tune them.
SPREADS = {
    "size": 0.87,  # of the log of the rows
    "prevalence": 0.26,  # of the log-odds of a positive
    "age_mix": 0.19,  # of the log-odds of being 50 or older
    "proxies": 0.32,  # of an input's link to age, as a share of that link
    "kinds_of_fraud": 0.25,  # of its link to the label, likewise
}


@dataclass(frozen=True)
class Banks:
    """The largest comes first. One bank alone is BAF's own population."""

    count: int
    seed: int

    @property
    def names(self) -> list[str]:
        if self.count <= len(ascii_uppercase):
            return list(ascii_uppercase[: self.count])
        return [f"B{number:0{len(str(self.count))}}" for number in range(1, self.count + 1)]

    def cell_shares(self, variant: facts.Variant) -> np.ndarray:
        """The share of rows by [bank, month, label, age]."""
        if self.count == 1:
            return population.cell_shares(variant)[None]
        sizes = np.exp(np.sort(self._deviations("size"))[::-1])
        shifts = zip(self._deviations("age_mix"), self._deviations("prevalence"), strict=True)
        shares = np.array([population.cell_shares(_shifted(variant, *one)) for one in shifts])
        return shares * (sizes / sizes.sum())[:, None, None, None]

    def category_shares(self, column: str) -> np.ndarray:
        """A text column's shares by [bank, label, age, value]."""
        shares = population.category_shares(column)
        if self.count == 1:
            return shares[None]
        logs = np.log(shares)
        links = {
            "proxies": logs[0] - logs[0, population.AGES == 30],
            "kinds_of_fraud": logs - logs[0],
        }
        moves = sum(
            self._deviations(spread, column)[:, None, None, None] * link
            for spread, link in links.items()
        )
        own = shares * np.exp(moves)
        return own / own.sum(axis=-1, keepdims=True)

    def strengths(self, column: str, term: str) -> np.ndarray | None:
        """What each bank multiplies this effect on a numeric column by, if they differ in it."""
        driver = term.split("*")[0]
        if self.count == 1 or not (driver in ("fraud", "age") or driver.startswith("from_")):
            return None
        spread = "kinds_of_fraud" if driver == "fraud" else "proxies"
        return (1 + self._deviations(spread, column)).astype(np.float32)

    def _deviations(self, spread: str, column: str = "") -> np.ndarray:
        """Shuffled normal quantiles, since a few random draws could come out alike by luck."""
        places = (np.arange(self.count) + 0.5) / self.count
        quantiles = np.array([NormalDist().inv_cdf(place) for place in places])
        rng = np.random.default_rng([zlib.crc32(f"{spread} {column}".encode()), self.seed])
        return SPREADS[spread] * rng.permutation(quantiles / quantiles.std(ddof=1))


def _shifted(variant: facts.Variant, age_mix: float, prevalence: float) -> facts.Variant:
    def moved(share: float, log_odds: float) -> float:
        return float(share / (share + (1 - share) * np.exp(-log_odds)))

    def both(rates: tuple[float, float]) -> tuple[float, float]:
        return moved(rates[0], prevalence), moved(rates[1], prevalence)

    return replace(
        variant,
        older_share=moved(variant.older_share, age_mix),
        prevalence=both(variant.prevalence),
        test_prevalence=variant.test_prevalence and both(variant.test_prevalence),
    )
