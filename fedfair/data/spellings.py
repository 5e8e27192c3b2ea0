"""How people and spreadsheets write a number, or the lack of one."""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedfair.data.units import standard_unit

EXACT_INTEGERS = 2**53
# Missing in any column. NA may be Namibia, but is far more often R's blank.
MISSING_TEXT = ("", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "#N/A", "\\N")
# Missing among numbers and dates, in any letter case. Among words, None or ? may be an answer.
MISSING_WORDS = [*map(str.lower, MISSING_TEXT), "n.a.", "-nan", "(null)", "none", "nil", "missing"]
MISSING_WORDS += ["?", ".", "-", "--", "–", "—"]
MISSING_WORDS += ["0000-00-00", "0000-00-00 00:00:00", "00/00/0000", "00.00.0000"]
TRUTH_WORDS = {"false": 0, "no": 0, "n": 0, "f": 0, "true": 1, "yes": 1, "y": 1, "t": 1}
PLAIN_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"

_MISSING = pa.array(MISSING_WORDS, pa.large_string())
_MISSING_TEXT = pa.array(MISSING_TEXT, pa.large_string())
_INFINITE = [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")]
_SPECIAL = pa.array(["true", "false", *_INFINITE], pa.large_string())
_SYMBOL = r"[$£¥\x{20a0}-\x{20bf}]"
_UNIT = rf" ?%| ?{_SYMBOL}| [A-Za-z°\x{{3bc}}]{{1,12}}"
_CURRENCY = rf"[A-Z]{{0,2}}{_SYMBOL}|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|BRL|SEK|NOK|DKK|PLN"
_DRESSED = (
    rf"^(?P<open>\()?(?P<sign>[+-])? ?(?P<before>{_CURRENCY})? ?(?P<inner>[(+-])?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>[eE][+-]?\d+)?"
    rf"(?P<after>{_UNIT})?(?P<close>[)-])?$"
)
# A quick test that spares most words the rest. It lets wide digits and typographic signs pass.
_SIGNS = r"(+\-.,' $£¥\x{a0}\x{2009}-\x{202f}\x{20a0}-\x{20bf}\x{2212}\x{ff04}-\x{ff0e}\x{ffe5}"
_DIGITS = r"0-9\x{ff10}-\x{ff19}"
_MAYBE = (
    rf"^[{_SIGNS}]*(?:[A-Z]{{3}}|[A-Z]{{1,2}}{_SYMBOL})?[{_SIGNS}]*[{_DIGITS}]"
    rf"[{_SIGNS}{_DIGITS}]*(?:[eE][+-]?\d+)?(?:%|[ \x{{a0}}][A-Za-z°\x{{b5}}\x{{3bc}}]+)?[)-]?$"
)


class Form(IntEnum):
    WORD = 0
    MISSING = 1
    TRUTH = 2  # true or false
    INFINITE = 3
    INTEGER = 4  # reads the same with either decimal mark
    LONG = 5  # an integer that a float would round
    POINT = 6  # 1,234.5
    COMMA = 7  # 1.234,5
    POINT_OR_THOUSANDS = 8  # 1.234
    COMMA_OR_THOUSANDS = 9  # 1,234


def as_bools(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def number_label(number: float | np.number) -> str:
    """A number as a person would write it: 50, not 50.0, and a float32's 0.7, not 0.699999988."""
    if isinstance(number, int | np.integer):
        return str(int(number))
    number = float(str(number)) if isinstance(number, np.float32) else float(number)
    return str(int(number)) if number.is_integer() and abs(number) < 1e19 else f"{number:.15g}"


def missing_words(values: pa.Array) -> np.ndarray:
    """For each value, whether it stands for no number or date."""
    return as_bools(pc.is_in(pc.ascii_lower(values), _MISSING))


def missing_text(values: pa.Array) -> np.ndarray:
    """Whether each value is missing even in a column of text."""
    return as_bools(pc.is_in(values, _MISSING_TEXT))


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    return as_bools(pc.match_substring_regex(values, pattern))


def _valid(digits: pa.Array, mark: str, thousands: str) -> np.ndarray:
    groups = rf"[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{3}})+"
    if thousands == ",":
        groups += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # lakhs and crores
    return matches(digits, rf"^(?:\d*|{groups})(?:[{mark}]\d*)?$")


class Spellings:
    """The form, the unit and the number of each of some distinct values."""

    def __init__(self, values: pa.Array, missing: np.ndarray) -> None:
        self.forms = np.where(missing, np.int8(Form.MISSING), np.int8(Form.WORD))
        self.units = [""]
        self.unit_codes = np.zeros(len(values), np.int32)
        self._at = self._true = np.empty(0, np.intp)
        self._numbers: dict[str, np.ndarray] = {}
        special = pc.index_in(pc.ascii_lower(values), _SPECIAL)
        if special.null_count < len(values):
            which = special.fill_null(-1).to_numpy()
            self.forms[which >= 0] = np.where(which[which >= 0] < 2, Form.TRUTH, Form.INFINITE)
            self._true = np.flatnonzero(which == 0)
        # Short runs of digits, as in a column of codes, need none of the patterns.
        self._bare = as_bools(pc.ascii_is_decimal(values)) & (
            pc.binary_length(values).to_numpy() < 16
        )
        self._bare_numbers = values.filter(self._bare).cast(pa.float64()).to_numpy()
        self.forms[self._bare] = Form.INTEGER
        others = np.flatnonzero(~(self._bare | missing | as_bools(pc.ascii_is_alpha(values))))
        if len(others) and len(maybe := others[matches(values.take(others), _MAYBE)]):
            self._undress(values.take(maybe), maybe)

    def numbers(self, mark: str) -> np.ndarray:
        """Each value as a correctly rounded float, or NaN."""
        if mark not in self._numbers:
            numbers = np.where(self.forms == Form.TRUTH, 0.0, np.nan)
            numbers[self._true], numbers[self._bare] = 1.0, self._bare_numbers
            if len(self._at):
                valid = self._valid[mark]
                digits = self._plain(mark).filter(pa.array(valid))
                numbers[self._at[valid]] = digits.cast(pa.float64()).to_numpy()
            self._numbers[mark] = numbers
        return self._numbers[mark]

    def integers(self, mark: str) -> np.ndarray | None:
        """Each value as an exact integer, if all the long ones fit in 64 bits."""
        long = self.forms == Form.LONG
        integers = np.where(long, 0, np.nan_to_num(self.numbers(mark)))
        integers = integers.clip(-EXACT_INTEGERS, EXACT_INTEGERS).astype(np.int64)
        if long.any():
            try:
                digits = self._plain(mark).filter(pa.array(long[self._at]))
                integers[long] = digits.cast(pa.int64()).to_numpy()
            except pa.ArrowInvalid:
                return None
        return integers

    def _plain(self, mark: str) -> pa.Array:
        digits = self._signed
        for other in (" ", "'", "," if mark == "." else "."):
            digits = pc.replace_substring(digits, other, "")
        return pc.replace_substring(digits, mark, ".")

    def _undress(self, values: pa.Array, at: np.ndarray) -> None:
        values = values.cast(pa.string())
        if pc.string_is_ascii(values).false_count:
            values = pc.utf8_normalize(values, "NFKC")
            values = pc.replace_substring(pc.replace_substring_regex(values, "[−–]", "-"), "’", "'")
        parts = pc.extract_regex(values, _DRESSED)
        at, parts = at[as_bools(parts.is_valid())], parts.drop_null()
        digits, power = parts.field("digits"), parts.field("power")
        join = pc.binary_join_element_wise
        signs = join(*(parts.field(name) for name in ("open", "sign", "inner", "close")), "")
        unit = pc.utf8_trim_whitespace(join(parts.field("before"), parts.field("after"), ""))
        percent = pc.equal(unit, "%")
        sound = matches(signs, r"^(?:|\+|-|\(\))$")
        sound &= ~as_bools(pc.and_(percent, pc.not_equal(power, "")))
        point, comma = _valid(digits, ".", ",") & sound, _valid(digits, ",", ".") & sound
        both = point & comma
        self.forms[at] = np.select(
            [
                both & as_bools(pc.match_substring(digits, ".")),
                both & as_bools(pc.match_substring(digits, ",")),
                both,
                point,
                comma,
            ],
            [
                Form.POINT_OR_THOUSANDS,
                Form.COMMA_OR_THOUSANDS,
                Form.INTEGER,
                Form.POINT,
                Form.COMMA,
            ],
            Form.WORD,
        )
        minus = pc.if_else(pc.match_substring_regex(signs, r"[-(]"), "-", "")
        self._signed = join(minus, digits, pc.if_else(percent, "e-2", power), "")
        self._at, self._valid = at, {".": point, ",": comma}

        units = pa.concat_arrays([pa.array([""]), unit]).dictionary_encode()
        self.units = list(map(standard_unit, units.dictionary.to_pylist()))
        self.unit_codes[at] = units.indices.to_numpy()[1:]
        size = np.abs(self.numbers("."))[at]
        bare = (self.forms[at] == Form.INTEGER) & as_bools(pc.equal(power, "")) & ~as_bools(percent)
        self.forms[at[np.isinf(size)]] = Form.INFINITE
        self.forms[at[bare & (size >= EXACT_INTEGERS)]] = Form.LONG
        if (comma & ~point).any():
            self.forms[np.isinf(self.numbers(","))] = Form.INFINITE


def spell(cells: list[str]) -> Spellings:
    """The spellings of a few cells of a sample."""
    values = pa.array(cells, pa.large_string())
    return Spellings(values, missing_words(values))


def has_fractions(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool((values > np.floor(values)).any())
