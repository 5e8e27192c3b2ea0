"""Regular expressions (RE2) for the spellings that fedfair reads alike.

ONNX can lower a string's case only by the machine's locale, and can neither trim nor normalise it.
So the text stays as it comes, and each label becomes a pattern for all that would turn into it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from unicodedata import normalize

from fedfair.data.reading.cells import PADDING
from fedfair.data.spellings import TRUTH_WORDS

_PLANE = 0x10000
"""Beyond it lie some twenty mathematical alphabets, which would swell every pattern."""
_DECIMAL = re.compile(r"(-?)(\d+)(?:\.(\d+))?", re.ASCII)


def literal(text: str) -> str:
    return "".join(
        c if c.isalnum() or (c.isprintable() and not c.isascii()) else f"\\x{{{ord(c):x}}}"
        for c in text
    )


def either(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(patterns)})"


PADS = f"[{literal(PADDING)}]*"
"""What the reader trims."""
SPACES = f"[{literal(PADDING + ''.join(filter(str.isspace, map(chr, range(_PLANE)))))}]*"
"""What is trimmed of a label."""


def any_spelling(key: str) -> str:
    """All that NFKC and lower case turn into `key`, with or without the guard before a formula."""
    letters = normalize("NFD", key)
    spans: dict[tuple[int, int], str] = {}
    for start in range(len(letters)):
        for stop in range(start + 1, len(letters) + 1):
            piece = letters[start:stop]
            found = set(_characters().get(piece, ()))
            if len(piece) == 1:
                found |= {piece, *(c for c in piece.upper() if c.lower() == piece)}
            if piece in ("σ", "ς") and f"{letters[:start]}Σ{letters[stop:]}".lower() != letters:  # noqa: RUF001
                found.discard("Σ")
            elif piece == "ς":
                found.add("Σ")  # Its lower case depends on its place in the word.
            if found:
                spans[start, stop] = f"[{literal(''.join(sorted(found)))}]"

    def between(start: int, stop: int) -> str:
        """One character may stand for several, as é and ™ do. So cut where few do."""
        if stop - start <= 1:
            return spans.get((start, stop), "")
        inner = [(a, b) for a, b in spans if start <= a and b <= stop and b - a > 1]
        crossing = {at: [(a, b) for a, b in inner if a < at < b] for at in range(start + 1, stop)}
        cut = min(crossing, key=lambda at: (bool(crossing[at]), abs(2 * at - start - stop)))
        whole = between(start, cut) + between(cut, stop)
        across = [between(start, a) + spans[a, b] + between(b, stop) for a, b in crossing[cut]]
        return either([whole, *across]) if across else whole

    return "'?" * key.startswith(tuple("=+-@")) + between(0, len(letters))


def any_number(label: str) -> str | None:
    """The spellings of a decimal number such as 2139, and for 0 and 1 the words for them."""
    if not (parts := _DECIMAL.fullmatch(label)):
        return None
    minus, whole, fraction = parts.groups("")
    if label == "0":
        spellings = [r"[+-]?(?:0+\.?0*|\.0+)(?:[eE][+-]?\d+)?"]
    else:
        sign, digits = minus or r"\+?", (whole + fraction).lstrip("0")
        power = len(digits) - len(fraction) - 1
        spellings = [
            f"{sign}0*{whole.lstrip('0')}{_decimals(fraction)}",
            f"{sign}{digits[0]}{_decimals(digits[1:].rstrip('0'))}"
            + ("[eE]-" if power < 0 else r"[eE]\+?")
            + f"0*{abs(power)}",
        ]
    words = [any_spelling(word) for word, truth in TRUTH_WORDS.items() if str(truth) == label]
    return either(spellings + words)


def _decimals(digits: str) -> str:
    return rf"\.{digits}0*" if digits else r"(?:\.0*)?"


@cache
def _characters() -> dict[str, list[str]]:
    """By the decomposed letters that each one turns into."""
    found = defaultdict(list)
    for character in map(chr, range(_PLANE)):
        found[normalize("NFD", normalize("NFKC", character).lower())].append(character)
    return dict(found)
