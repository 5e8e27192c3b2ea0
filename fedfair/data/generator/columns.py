"""How each column depends on the label, the age, the month and the columns before it.

The parameters were fitted to two public samples of BAF, then adjusted until stock XGBoost scored as
it does on the full set. After changing one, run simulations/generator_fidelity.py.
"""

from dataclasses import dataclass

from fedfair.data.generator.shapes import Levels, Spline, binary


@dataclass(frozen=True)
class ColumnFacts:
    """Values are `shape(latent)`, where latent = centre + noise × N(0, 1) + Σ effect × driver.

    A driver is `fraud`, `age` (decades from 30), `from_30`, `from_40` or `from_50` (that age or
    older), `month` (from month 3), a category such as `BA`, an earlier binary column, any other
    earlier column's latent, or a product of these such as `fraud*BA`.
    """

    shape: Spline | Levels
    centre: float
    noise: float
    effects: dict[str, float]
    # The noise among frauds, where it differs.
    fraud_noise: float | None = None

    @property
    def is_binary(self) -> bool:
        return isinstance(self.shape, Levels) and list(self.shape.shares) == [0, 1]


# In the order drawn. Those named no_* are never output: they make the gaps, below.
NUMERIC = {
    "no_bank": ColumnFacts(binary(0.25), -1.42, 1, {"fraud": 0.1, "AC": 3.6}),
    "income": ColumnFacts(
        Levels(
            {
                0.1: 0.16,
                0.2: 0.07,
                0.3: 0.05,
                0.4: 0.08,
                0.5: 0.06,
                0.6: 0.11,
                0.7: 0.1,
                0.8: 0.15,
                0.9: 0.22,
            }
        ),
        -0.65,
        0.94,
        {
            "fraud": 0.3,
            "from_30": 0.19,
            "from_40": 0.1,
            "month": 0.05,
            "BA": 0.39,
            "BC": 0.19,
            "CA": 0.32,
            "CB": 0.53,
        },
        fraud_noise=1.08,
    ),
    "name_email_similarity": ColumnFacts(
        Spline(0, {0.01: 0.022, 0.1: 0.105, 0.25: 0.22, 0.75: 0.76, 0.9: 0.885, 0.98: 0.996}, 1, 6),
        0.08,
        1.03,
        {"fraud": -0.25, "fraud*AB": -0.17, "from_30": -0.1},
    ),
    "current_address_months_count": ColumnFacts(
        Spline(0, {0.015: 0, 0.2: 14, 0.5: 53, 0.75: 135, 0.9: 222, 0.98: 360}, 420),
        0.27,
        0.91,
        {
            "from_40": 0.26,
            "from_50": 0.24,
            "AA": 0.2,
            "BB": -0.48,
            "BC": -0.97,
            "BD": -0.57,
            "fraud*BB": 0.28,
            "fraud*BC": 0.37,
        },
        fraud_noise=0.75,
    ),
    "no_previous_address": ColumnFacts(
        binary(0.71), 0.33, 1, {"from_40": 0.3, "current_address_months_count": 1.41}
    ),
    "prev_address_months_count": ColumnFacts(
        Spline(5, {0.25: 12, 0.6: 32, 0.85: 100, 0.97: 250}, 380), 0.43, 0.89, {"BC": -0.34}
    ),
    "days_since_request": ColumnFacts(
        Spline(0, {0.015: 0.0001, 0.22: 0.007, 0.75: 0.026, 0.9: 0.045, 0.96: 8, 0.99: 22}, 78, 6),
        -0.12,
        1.07,
        {"fraud": -0.14, "fraud*AA": 0.33, "fraud*BA": -0.15},
    ),
    "no_transfer": ColumnFacts(binary(0.74), 1.27, 1, {"fraud": 0.25, "AA": -3.45}),
    "no_transfer_code": ColumnFacts(
        Spline(-12, {0.01: -1.85, 0.5: -1, 0.99: -0.2}, -0.01, 6), 0, 1, {}
    ),
    "intended_balcon_amount": ColumnFacts(
        Spline(0, {0.03: 3, 0.25: 19, 0.8: 50, 0.88: 53, 0.92: 99}, 112, 6),
        0.04,
        1,
        {"fraud": -0.3, "fraud*AA": 0.47},
    ),
    "velocity_4w": ColumnFacts(
        Spline(2800, {0.05: 3100, 0.2: 4200, 0.5: 4900, 0.8: 5600, 0.95: 6500}, 7000, 6),
        0.08,
        0.56,
        {"month": -0.42},
    ),
    "velocity_24h": ColumnFacts(
        Spline(1300, {0.01: 2050, 0.25: 3580, 0.5: 4730, 0.9: 6900, 0.99: 8650}, 9500, 6),
        0.01,
        0.82,
        {"month": -0.23, "AA": 0.14, "fraud*BA": -0.12},
    ),
    "velocity_6h": ColumnFacts(
        Spline(0, {0.01: 650, 0.1: 1900, 0.5: 5400, 0.9: 9700, 0.99: 13800}, 16700, 6),
        0.1,
        0.92,
        {"fraud": -0.05, "from_30": -0.11, "month": -0.1, "velocity_24h": 0.35},
    ),
    "zip_count_4w": ColumnFacts(
        Spline(1, {0.01: 270, 0.25: 900, 0.5: 1270, 0.75: 1930, 0.9: 3050, 0.99: 4950}, 6600),
        0.02,
        0.98,
        {"fraud": 0.06, "month": -0.12, "current_address_months_count": 0.07},
    ),
    "bank_branch_count_8w": ColumnFacts(
        Spline(0, {0.07: 0, 0.33: 2, 0.67: 16, 0.82: 50, 0.89: 780, 0.97: 1900}, 2400),
        0.36,
        0.8,
        {"fraud": -0.1, "age": 0.04, "AC": -0.8, "no_bank": -0.66},
    ),
    "date_of_birth_distinct_emails_4w": ColumnFacts(
        Spline(0, {0.01: 1, 0.1: 3.6, 0.5: 9, 0.9: 16.3, 0.99: 23}, 37),
        0.25,
        0.85,
        {
            "fraud": -0.12,
            "age": -0.13,
            "from_30": 0.11,
            "from_40": -0.47,
            "from_50": -0.42,
            "month": -0.09,
            "CC": -0.69,
            "current_address_months_count": -0.11,
        },
    ),
    "credit_risk_score": ColumnFacts(
        Spline(-160, {0.01: -25, 0.1: 46, 0.5: 122, 0.9: 224, 0.99: 305}, 385),
        -0.16,
        0.95,
        {
            "fraud": -0.14,
            "age": 0.1,
            "month": 0.07,
            "BA": 0.66,
            "fraud*CA": 0.33,
            "fraud*windows": 0.28,
            "fraud*income": 0.12,
            "fraud*name_email_similarity": 0.1,
        },
    ),
    "proposed_credit_limit": ColumnFacts(
        Levels({200: 0.61, 500: 0.14, 1000: 0.1, 1500: 0.14, 2000: 0.01}),
        -0.08,
        0.68,
        {
            "from_30": 0.1,
            "month": -0.06,
            "BA": 0.26,
            "credit_risk_score": 0.63,
            "fraud*windows": 0.14,
        },
        fraud_noise=0.86,
    ),
    "email_is_free": ColumnFacts(
        binary(0.53),
        -0.08,
        1,
        {"fraud": 0.35, "month": -0.03, "BC": 0.21, "linux": 0.24, "other": -0.22},
    ),
    "phone_home_valid": ColumnFacts(
        binary(0.42),
        0.12,
        1,
        {
            "fraud": -0.48,
            "age": 0.16,
            "CA": -0.22,
            "current_address_months_count": 0.12,
            "date_of_birth_distinct_emails_4w": -0.09,
        },
    ),
    "phone_mobile_valid": ColumnFacts(
        binary(0.89),
        0.64,
        1,
        {
            "from_50": -0.21,
            "month": 0.04,
            "CC": -0.4,
            "phone_home_valid": -0.95,
            "fraud*windows": -0.25,
        },
    ),
    "bank_months_count": ColumnFacts(
        Spline(1, {0.24: 1, 0.33: 2.5, 0.5: 15, 0.75: 27, 0.9: 30.4, 0.995: 31}, 32),
        0.03,
        0.95,
        {"fraud": 0.18, "current_address_months_count": 0.08},
    ),
    "has_other_cards": ColumnFacts(
        binary(0.22),
        -0.49,
        1,
        {
            "fraud": -0.62,
            "from_30": 0.36,
            "month": 0.03,
            "AA": 0.45,
            "credit_risk_score": 0.22,
            "phone_home_valid": 0.23,
            "fraud*credit_risk_score": -0.14,
        },
    ),
    "foreign_request": ColumnFacts(binary(0.025), 0, 1, {"fraud": 0.3}),
    "keep_alive_session": ColumnFacts(
        binary(0.58),
        0,
        1,
        {
            "fraud": -0.55,
            "from_30": 0.13,
            "from_50": -0.2,
            "month": -0.03,
            "has_other_cards": -0.3,
            "fraud*phone_home_valid": 0.21,
        },
    ),
    "session_length_in_minutes": ColumnFacts(
        Spline(0, {0.02: 0.8, 0.25: 3.2, 0.5: 5.1, 0.75: 8.5, 0.9: 15, 0.985: 39}, 85, 6),
        0.15,
        1,
        {"from_50": 0.19, "month": -0.07, "has_other_cards": -0.29, "keep_alive_session": -0.19},
    ),
    "device_distinct_emails_8w": ColumnFacts(
        Levels({0: 0.006, 1: 0.968, 2: 0.026}),
        0.05,
        0.95,
        {"fraud": 0.4, "month": -0.05, "TELEAPP": -1.6, "fraud*keep_alive_session": -0.27},
        fraud_noise=1.14,
    ),
    "no_current_address": ColumnFacts(binary(0.004), 0, 1, {}),
    "no_session": ColumnFacts(binary(0.002), 0, 1, {}),
    "no_device": ColumnFacts(binary(0.0004), 0, 1, {}),
}

# The change in a category's log-odds for each decade of age.
AGE_TILTS = {
    "payment_type": {"AA": -0.12, "AC": -0.06, "AD": -0.17},
    "employment_status": {"CB": 0.15, "CC": 1.39, "CD": 0.09, "CE": -0.46, "CF": 0.19},
    "housing_status": {"BA": 0.42, "BB": 0.25, "BE": -0.76},
    "device_os": {"linux": -0.08, "macintosh": -0.3, "other": -0.32},
}

# Where its binary column is 1, a column holds its code for "missing": a number, or another column.
GAPS: dict[str, tuple[str, int | str]] = {
    "prev_address_months_count": ("no_previous_address", -1),
    "current_address_months_count": ("no_current_address", -1),
    "intended_balcon_amount": ("no_transfer", "no_transfer_code"),
    "bank_months_count": ("no_bank", -1),
    "session_length_in_minutes": ("no_session", -1),
    "device_distinct_emails_8w": ("no_device", -1),
}
