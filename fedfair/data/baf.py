"""The conventions of the Bank Account Fraud data (Jesus et al., NeurIPS 2022)."""

from collections.abc import Iterable
from typing import Literal

from fedfair.data.names import column_key
from fedfair.options.training import AnyOptions

LABELS = ("fraud_bool", "is_fraud")
_SIGNATURE = {"name_email_similarity", "proposed_credit_limit", "date_of_birth_distinct_emails_4w"}
_GROUP_COLUMN, GROUP, _TIME = "customer_age", "customer_age>=50", "month"

MISSING_CODES: dict[str, Literal["-1", "negative"]] = {
    "bank_months_count": "-1",
    "current_address_months_count": "-1",
    "customer_age": "-1",
    "device_distinct_emails_8w": "-1",
    "intended_balcon_amount": "negative",
    "prev_address_months_count": "-1",
    "session_length_in_minutes": "-1",
    "velocity_24h": "-1",
}


def is_baf(names: Iterable[str]) -> bool:
    return {column_key(name) for name in names} >= _SIGNATURE


def with_conventions(options: AnyOptions, names: Iterable[str]) -> AnyOptions:
    """The options, with BAF's label, group and time column wherever the user named none."""
    present = {column_key(name) for name in names}
    if not is_baf(present):
        return options
    decided = {column_key(name) for name in options.drop + options.keep}
    return options.but(
        label=options.label or next((label for label in LABELS if label in present), None),
        group=options.group
        or ((GROUP,) if _GROUP_COLUMN in present and GROUP not in options.watch else ()),
        time=options.time or (_TIME if _TIME in present - decided else None),
    )
