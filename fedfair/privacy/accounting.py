"""Costs are the ρ of zero-concentrated privacy (Bun and Steinke 2016), which simply add up."""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fedfair.schema.schema import Schema

DELTA = 1e-6
Side: TypeAlias = Literal["all", "train", "test"]
_ORDERS = 1 + np.geomspace(1e-4, 1e5, 20_000)
_CONVERSION = np.log1p(-1 / _ORDERS) - np.log(DELTA * _ORDERS) / (_ORDERS - 1)
"""ε is at most order × ρ + this, at any order (Canonne, Kamath and Steinke 2020)."""


def epsilon_of(rho: float) -> float:
    return max(float((_ORDERS * rho + _CONVERSION).min()), 0) if rho else 0.0


def rho_of(epsilon: float) -> float:
    """The most that may be spent."""
    return max(float(((epsilon - _CONVERSION) / _ORDERS).max()), 0) if epsilon else 0.0


class Scope(NamedTuple):
    """The rows that a question reads: all, or one side of the split that `schema` makes."""

    side: Side = "all"
    schema: Schema | None = None

    @classmethod
    def of_part(cls, part: str | None, schema: Schema | None) -> "Scope":
        """Validation rows are on the training side. With no schema there is no split."""
        return cls("test" if part == "test" else "train", schema) if schema else cls()


def lies_apart(schema: Schema, *, customers: bool, test_file: bool) -> bool:
    """Whether no customer has rows on both sides, so that each side may spend the whole budget."""
    split = schema.split
    return not customers or (
        split.by_customer and not (split.time or test_file or split.copies_are_one)
    )


def cost_of(spent: dict[Side, float]) -> float:
    """Of one run, to the customer who pays most."""
    return spent.get("all", 0) + max(spent.get("train", 0), spent.get("test", 0))


def noise_share(sites: int, honest: int | None = None) -> float:
    """The part of the variance that a site adds, if so many sites are honest, itself included.

    Unless told otherwise, each takes all but one to be honest, and counts on no more from another.
    """
    usual = max(sites - 1, 1)
    return 1 - (min(honest or usual, usual) - 1) / usual


def deviation(rho: float, variance_share: float) -> float:
    """Of the noise, for an answer that one customer moves by at most 1."""
    return math.sqrt(variance_share / (2 * rho))
