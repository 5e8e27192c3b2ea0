"""One spelling for each unit that numbers are written with."""

import re
import unicodedata

_CURRENCY_CODE = re.compile(
    "AED|ARS|AUD|BDT|BGN|BHD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|GHS|HKD|HUF|IDR|ILS|INR|"
    "ISK|JPY|KES|KRW|KWD|KZT|LKR|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|QAR|RON|RSD|RUB|SAR|SEK|"
    "SGD|THB|TRY|TWD|TZS|UAH|UGX|USD|VND|XAF|XOF|ZAR"
)
_SYNONYMS = {
    "EUR": "€ euro",
    "USD": "$ us$ dollar",
    "GBP": "£",
    "JPY": "¥ yen",
    "INR": "₹ rupee",
    "%": "%",
    "years": "year yr jahr jahre",
    "months": "month mo mth mon monat monate",
    "weeks": "week wk",
    "days": "day d tag tage",
    "hours": "hour hr h",
    "minutes": "minute min",
    "seconds": "second sec s",
    "kg": "kg kilo kilogram",
    "g": "g gram",
    "lb": "lb pound",
    "km": "km kilometre kilometer",
    "m": "m metre meter",
    "cm": "cm",
    "miles": "mile mi",
    "mph": "mph",
    "inches": "inch inche in",
    "feet": "feet foot ft",
    "kWh": "kwh",
    "points": "point pt",
}
_STANDARD = {word: unit for unit, words in _SYNONYMS.items() for word in words.split()}


def standard_unit(unit: str) -> str:
    """The same for a symbol and its code, for any letter case, and for one and many."""
    word = unit.lower()
    if _CURRENCY_CODE.fullmatch(code := unit.upper().rpartition(" ")[2]):
        return code
    singular = word.removesuffix("s") if len(word) > 2 else word
    if singular in _STANDARD:
        return _STANDARD[singular]
    if is_currency(unit):
        return unit
    return singular + "s" * (len(singular) > 3)


def is_currency(unit: str) -> bool:
    code = len(unit) == 3 and unit.isascii() and unit.isalpha() and unit.isupper()
    return code or any(unicodedata.category(letter) == "Sc" for letter in unit)


def is_unit(word: str) -> bool:
    """Whether a word that stands by itself is known as a unit."""
    unit = standard_unit(word)
    return unit in _SYNONYMS or bool(_CURRENCY_CODE.fullmatch(unit))
