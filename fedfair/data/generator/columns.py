"""How each column depends on the label, the age, the month and the columns before it.

The parameters were fitted to two public samples of BAF.
"""

from dataclasses import dataclass

from fedfair.data.generator.shapes import Curve, Levels, flag


@dataclass(frozen=True)
class Column:
    """Values are `shape(latent)`, where latent = centre + noise × N(0, 1) + Σ effect × driver.

    A driver is `fraud`, `age` (decades from 30), `month` (from month 3), a category such as `BA`,
    an earlier flag, an earlier column's latent, or a product of these such as `fraud*age`.
    """

    shape: Curve | Levels
    centre: float
    noise: float
    effects: dict[str, float]

    @property
    def is_flag(self) -> bool:
        return isinstance(self.shape, Levels) and list(self.shape.shares) == [0, 1]


NUMERIC = {
    "no_bank": Column(flag(0.25), -1.42, 1.00, {"fraud": 0.33, "AC": 3.59}),
    "income": Column(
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
        -0.53,
        0.98,
        {"fraud": 0.34, "age": 0.08, "month": 0.05, "BA": 0.41, "BC": 0.2, "CB": 0.56, "CA": 0.34},
    ),
    "name_email_similarity": Column(
        Curve(0, {0.02: 0.035, 0.1: 0.105, 0.25: 0.22, 0.75: 0.76, 0.9: 0.885, 0.97: 0.995}, 1, 6),
        0.01,
        1.07,
        {"fraud": -0.42},
    ),
    "current_address_months_count": Column(
        Curve(0, {0.015: 0, 0.2: 14, 0.5: 53, 0.75: 135, 0.9: 222, 0.98: 360}, 420),
        0.36,
        0.86,
        {
            "fraud": 0.28,
            "BC": -0.96,
            "age": 0.14,
            "BB": -0.5,
            "AA": 0.19,
            "BD": -0.68,
            "fraud*BA": -0.31,
        },
    ),
    "no_previous_address": Column(
        flag(0.71), 0.41, 1.00, {"fraud": -0.2, "current_address_months_count": 1.41, "age": 0.12}
    ),
    "prev_address_months_count": Column(
        Curve(5, {0.25: 12, 0.6: 32, 0.85: 100, 0.97: 250}, 380),
        0.43,
        0.89,
        {"fraud": 0.55, "BC": -0.34},
    ),
    "days_since_request": Column(
        Curve(0, {0.01: 0.0003, 0.25: 0.007, 0.75: 0.026, 0.91: 0.05, 0.96: 8, 0.99: 22}, 78, 6),
        -0.17,
        1.07,
        {"fraud": -0.14, "AA": 0.18},
    ),
    "no_transfer": Column(flag(0.74), 1.27, 1.00, {"fraud": 0.33, "AA": -3.45}),
    "no_transfer_code": Column(
        Curve(-12, {0.01: -1.85, 0.5: -1, 0.99: -0.2}, -0.01, 6),
        0.00,
        1.05,
        {
            "fraud": -0.0,
            "income": 0.16,
            "current_address_months_count": 0.11,
            "days_since_request": -0.09,
            "name_email_similarity": 0.08,
        },
    ),
    "intended_balcon_amount": Column(
        Curve(0, {0.03: 3, 0.25: 19, 0.8: 50, 0.88: 53, 0.92: 99}, 112, 6),
        0.04,
        1.01,
        {"fraud": 0.13},
    ),
    "velocity_4w": Column(
        Curve(2800, {0.05: 3100, 0.2: 4200, 0.5: 4900, 0.8: 5600, 0.95: 6500}, 7000, 6),
        0.08,
        0.56,
        {"fraud": 0.05, "month": -0.42},
    ),
    "velocity_24h": Column(
        Curve(1300, {0.01: 2050, 0.25: 3580, 0.5: 4730, 0.9: 6900, 0.99: 8650}, 9500, 6),
        0.01,
        0.83,
        {"fraud": -0.05, "month": -0.24, "AA": 0.14},
    ),
    "velocity_6h": Column(
        Curve(0, {0.01: 650, 0.1: 1900, 0.5: 5400, 0.9: 9700, 0.99: 13800}, 16700, 6),
        0.03,
        0.92,
        {"fraud": -0.11, "month": -0.1, "velocity_24h": 0.36},
    ),
    "zip_count_4w": Column(
        Curve(1, {0.01: 270, 0.25: 900, 0.5: 1270, 0.75: 1930, 0.9: 3050, 0.99: 4950}, 6600),
        0.02,
        0.98,
        {"fraud": 0.06, "month": -0.13, "current_address_months_count": 0.07},
    ),
    "bank_branch_count_8w": Column(
        Curve(0, {0.12: 0, 0.3: 1, 0.5: 10, 0.8: 40, 0.9: 780, 0.98: 1900}, 2400),
        0.33,
        0.75,
        {"fraud": -0.19, "AC": -0.8, "no_bank": -0.66, "age": 0.04},
    ),
    "date_of_birth_distinct_emails_4w": Column(
        Curve(0, {0.01: 1, 0.1: 3.6, 0.5: 9, 0.9: 16.3, 0.99: 23}, 37),
        0.14,
        0.89,
        {
            "fraud": -0.06,
            "age": -0.34,
            "month": -0.08,
            "CC": -0.76,
            "current_address_months_count": -0.14,
            "zip_count_4w": 0.06,
            "fraud*age": -0.07,
        },
    ),
    "credit_risk_score": Column(
        Curve(-160, {0.01: -25, 0.1: 46, 0.5: 122, 0.9: 224, 0.99: 305}, 385),
        -0.40,
        0.97,
        {
            "fraud": 0.16,
            "BA": 0.6,
            "month": 0.07,
            "age": 0.1,
            "CA": 0.27,
            "income": 0.11,
            "windows": 0.2,
        },
    ),
    "proposed_credit_limit": Column(
        Levels({200: 0.61, 500: 0.14, 1000: 0.1, 1500: 0.14, 2000: 0.01}),
        -0.07,
        0.76,
        {"fraud": 0.13, "credit_risk_score": 0.65, "month": -0.06, "BA": 0.3},
    ),
    "email_is_free": Column(
        flag(0.53),
        -0.08,
        1.00,
        {"fraud": 0.4, "linux": 0.24, "BC": 0.21, "month": -0.03, "other": -0.22},
    ),
    "phone_home_valid": Column(
        flag(0.42),
        0.15,
        1.00,
        {
            "fraud": -0.64,
            "age": 0.16,
            "current_address_months_count": 0.12,
            "CA": -0.26,
            "month": 0.02,
            "date_of_birth_distinct_emails_4w": -0.09,
        },
    ),
    "phone_mobile_valid": Column(
        flag(0.89),
        0.70,
        1.00,
        {
            "fraud": -0.22,
            "phone_home_valid": -0.95,
            "age": -0.08,
            "month": 0.04,
            "CC": -0.39,
            "windows": -0.23,
        },
    ),
    "bank_months_count": Column(
        Curve(1, {0.24: 1, 0.33: 2.5, 0.5: 15, 0.75: 27, 0.92: 31}, 32),
        0.02,
        0.90,
        {"fraud": 0.23, "current_address_months_count": 0.08, "credit_risk_score": -0.06},
    ),
    "has_other_cards": Column(
        flag(0.22),
        -0.25,
        1.00,
        {
            "fraud": -0.79,
            "age": 0.08,
            "AA": 0.46,
            "credit_risk_score": 0.19,
            "month": 0.04,
            "phone_home_valid": 0.23,
        },
    ),
    "foreign_request": Column(flag(0.025), 0.02, 1.00, {"fraud": 0.35}),
    "keep_alive_session": Column(
        flag(0.58), 0.06, 1.00, {"fraud": -0.57, "has_other_cards": -0.29, "month": -0.03}
    ),
    "session_length_in_minutes": Column(
        Curve(0, {0.01: 0.7, 0.25: 3.3, 0.5: 5.2, 0.75: 8.9, 0.9: 16, 0.98: 39}, 85, 6),
        0.21,
        1.02,
        {
            "fraud": -0.06,
            "month": -0.07,
            "has_other_cards": -0.29,
            "keep_alive_session": -0.2,
            "no_previous_address": -0.21,
            "age": 0.05,
        },
    ),
    "device_distinct_emails_8w": Column(
        Levels({0: 0.006, 1: 0.968, 2: 0.026}),
        -1.54,
        1.01,
        {"fraud": 0.5, "INTERNET": 1.54, "month": -0.06},
    ),
    "no_current_address": Column(flag(0.004), 0, 1, {}),
    "no_session": Column(flag(0.002), 0, 1, {}),
    "no_device": Column(flag(0.0004), 0, 1, {}),
}

# The change in a category's log-odds for each decade of age.
AGE_TILTS = {
    "payment_type": {"AA": -0.12, "AC": -0.06, "AD": -0.17},
    "employment_status": {"CB": 0.15, "CC": 1.39, "CD": 0.09, "CE": -0.46, "CF": 0.19},
    "housing_status": {"BA": 0.42, "BB": 0.25, "BE": -0.76},
    "device_os": {"linux": -0.06, "macintosh": -0.27, "other": -0.27},
}

# Where its flag is set, a column holds its code for "missing": a number, or another column.
GAPS: dict[str, tuple[str, int | str]] = {
    "prev_address_months_count": ("no_previous_address", -1),
    "current_address_months_count": ("no_current_address", -1),
    "intended_balcon_amount": ("no_transfer", "no_transfer_code"),
    "bank_months_count": ("no_bank", -1),
    "session_length_in_minutes": ("no_session", -1),
    "device_distinct_emails_8w": ("no_device", -1),
}
