"""Aggregate facts about Bank Account Fraud (BAF; Jesus et al., NeurIPS 2022, Feedzai)."""

from dataclasses import dataclass

COLUMNS = (
    "fraud_bool",
    "income",
    "name_email_similarity",
    "prev_address_months_count",
    "current_address_months_count",
    "customer_age",
    "days_since_request",
    "intended_balcon_amount",
    "payment_type",
    "zip_count_4w",
    "velocity_6h",
    "velocity_24h",
    "velocity_4w",
    "bank_branch_count_8w",
    "date_of_birth_distinct_emails_4w",
    "employment_status",
    "credit_risk_score",
    "email_is_free",
    "housing_status",
    "phone_home_valid",
    "phone_mobile_valid",
    "bank_months_count",
    "has_other_cards",
    "proposed_credit_limit",
    "foreign_request",
    "source",
    "session_length_in_minutes",
    "device_os",
    "keep_alive_session",
    "device_distinct_emails_8w",
    "device_fraud_count",
    "month",
)

ROWS_BY_MONTH = (132440, 127620, 136979, 150936, 127691, 119323, 108168, 96843)
FRAUD_PERCENT_BY_MONTH = (1.133, 0.939, 0.875, 0.922, 1.137, 1.183, 1.341, 1.475)
FIRST_TEST_MONTH = 6
OLDER_FROM = 50

# Each value's (rows, frauds) in Base.
AGES = {
    10: (20987, 74),
    20: (245855, 1205),
    30: (311433, 2589),
    40: (238712, 2876),
    50: (140353, 2805),
    60: (34770, 1149),
    70: (6517, 263),
    80: (1297, 64),
    90: (76, 4),
}
CATEGORIES = {
    "payment_type": {
        "AA": (258249, 1364),
        "AB": (370554, 4169),
        "AC": (252071, 4209),
        "AD": (118837, 1286),
        "AE": (289, 1),
    },
    "employment_status": {
        "CA": (730252, 8899),
        "CB": (138288, 953),
        "CC": (37758, 932),
        "CD": (26522, 100),
        "CE": (22693, 53),
        "CF": (44034, 85),
        "CG": (453, 7),
    },
    "housing_status": {
        "BA": (169675, 6357),
        "BB": (260965, 1568),
        "BC": (372143, 2288),
        "BD": (26161, 226),
        "BE": (169135, 582),
        "BF": (1669, 7),
        "BG": (252, 1),
    },
    "source": {"INTERNET": (992952, 10917), "TELEAPP": (7048, 112)},
    "device_os": {
        "linux": (332712, 1715),
        "macintosh": (53826, 752),
        "other": (342728, 1974),
        "windows": (263506, 6507),
        "x11": (7228, 81),
    },
}


@dataclass(frozen=True)
class Variant:
    """A variant's bias. Prevalences are (younger, older), and drift by month as in Base."""

    older_share: float
    prevalence: tuple[float, float]
    # Where this is given, `prevalence` is that of the training months alone.
    test_prevalence: tuple[float, float] | None = None
    # In months before this one, x1 and x2 give the younger group's fraud away. 0: no such columns.
    separable_until: int = 0


VARIANTS = {
    "base": Variant(0.183013, (0.008255, 0.023414)),
    "I": Variant(0.1, (0.011, 0.011)),
    "II": Variant(0.5, (0.004, 0.019)),
    "III": Variant(0.5, (0.011, 0.011), separable_until=len(ROWS_BY_MONTH)),
    "IV": Variant(0.5, (0.003, 0.017), test_prevalence=(0.015, 0.015)),
    "V": Variant(0.5, (0.011, 0.011), separable_until=FIRST_TEST_MONTH),
}
