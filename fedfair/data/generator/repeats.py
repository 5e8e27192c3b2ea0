"""Customers who apply several times, in rows that follow one another."""

import numpy as np

CUSTOMER = "customer_id"
# The draws that belong to the person. All others belong to one application.
PERSONAL = {
    "cell",
    "employment_status",
    "housing_status",
    "income",
    "name_email_similarity",
    "current_address_months_count",
    "no_current_address",
    "prev_address_months_count",
    "no_previous_address",
    "bank_months_count",
    "credit_risk_score",
    "email_is_free",
    "has_other_cards",
    "phone_home_valid",
    "phone_mobile_valid",
}


class Repeats:
    """Each row starts a new customer by chance. A customer may span two blocks of rows."""

    def __init__(self, rows_per_customer: float, rng: np.random.Generator) -> None:
        self._chance, self._rng = 1 / rows_per_customer, rng
        self._customers = 0
        self._first_rows = np.empty(0, np.intp)
        self._carried: dict[str, np.ndarray] = {}

    def next_block(self, rows: int) -> np.ndarray:
        """The customers of the next rows, numbered from 1."""
        starts = self._rng.random(rows) < self._chance
        starts[:1] |= not self._customers
        # Counted from 1, so that 0 can stand for the customer of the block before.
        self._first_rows = np.maximum.accumulate(np.where(starts, np.arange(1, rows + 1), 0))
        numbers = self._customers + starts.cumsum()
        self._customers += int(starts.sum())
        return numbers

    def held(self, name: str, draws: np.ndarray) -> np.ndarray:
        """This block's draws, where a personal one is that of the customer's first row."""
        if name not in PERSONAL or not len(draws):
            return draws
        held = np.concatenate([self._carried.get(name, draws[:1]), draws])[self._first_rows]
        self._carried[name] = held[-1:].copy()
        return held
