"""Values that name a person, known by their content whatever the column is called."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_BYTE = r"(25[0-5]|2[0-4]\d|1?\d?\d)"
_PATTERNS = {
    "e-mail addresses": r"[^\s@]@[^\s@]+\.[a-z]{2,}",
    "account numbers": r"\b[a-z]{2}\d\d( ?[a-z0-9]{4}){0,2}( ?\d){9,}",
    "card numbers": r"\b\d{4}[ -][\d*x]{4,6}[ -][\d*x]{4,5}([ -]\d{1,7})?\b|^\d{0,8}[*x]{4,}\d{4}$",
    "IP addresses": rf"\b({_BYTE}\.){{3}}{_BYTE}\b|^([0-9a-f]{{1,4}}:){{5,}}[0-9a-f]+$"
    r"|^[0-9a-f]{1,4}:[0-9a-f:]*:(:[0-9a-f]{0,4})+$|^[0-9a-f]{4}::[0-9a-f:]+$",
    "phone numbers": r"\+\d([ ()./-]{0,2}\d){7,}|^\(?\d{2,5}[)./ -]+\d{3,4}[./ -]\d{3,4}( ?x\d+)?$"
    r"|^\(?0\d{2,4}[)/ -]+\d{6,8}$|^0\d([ .]\d\d){4}$|^00?1-\d{3}-\d{3}-\d{4}",
    "names with titles": r"^(mr|mrs|ms|miss|dr|herr|frau|mme|mlle|sra?)\.? \pL",
}
_CARD_IN_TEXT = r"\D\b[2-6]\d{14,15}\b|\b[2-6]\d{14,15}\b\D"
_BARE_PHONE = r"^0[1-9]\d{8,10}$"
_ANY = "|".join(_PATTERNS.values())
_MAY_NAME = re.compile(r"[@:]|\d([^\d\n]*\d){3}|^(m|dr|herr|frau|sr)\w*\.? ", re.I | re.M)
"""Whatever one of the patterns matches holds this too."""
_GIVEN_NAMES = frozenset(
    """
    aaron abdul adam ahmed aisha alan albert alejandro alex alexander ali alice amanda amelia amit
    amy ana andrea andreas andrew angela ann anna anne anthony antonio ashley barbara ben benjamin
    bernd betty bob brandon brenda brian camille carl carla carlos carmen carol catherine charles
    charlotte chen chloe chris christian christina christine christopher claire clara claudia
    cynthia daniel david deborah dennis diana diego dmitri donald donna edward elena elizabeth emily
    emma eric erik eva fatima felix francesca francesco francisco frank gabriel gary george giovanni
    giulia giuseppe grace hannah hans hassan heather helen henry hiroshi hugo ibrahim ingrid isabel
    ivan jack jacob james jan jane janet jason javier jean jeffrey jennifer jessica joao john jonas
    jonathan jorge jose joseph joshua juan julia julie justin karen karl katarzyna katherine kelly
    kenneth kevin kimberly klaus lars laura lauren lea lena leon li liam linda lisa louis luca lucas
    lucia luis lukas manuel marc marco margaret maria marie mario mark marta martin mary matthew max
    mehmet mei melissa mia michael michelle miguel mohamed mohammed monika muhammad nancy natalia
    nicholas nicolas nicole nina noah olga oliver olivia omar pablo patricia patrick paul paula
    pedro peter petra pierre piotr priya rachel rahul raj rebecca richard robert rosa ruth ryan
    sabine samantha samuel sandra sara sarah scott sergei sharon simon sofia sophia sophie stefan
    stephanie stephen steven susan thomas tim timothy tom ursula victoria wei william wolfgang yuki
    yusuf zoe
    """.split()  # noqa: SIM905
)
_WORDS = re.compile(r"[^\W\d_]+")
_FIRM = re.compile(
    r"\b(ltd|llc|inc|plc|gmbh|ag|sa|co|group|and|sons|shop|store|bank|st|san)\b|&|'s"
)
_INITIAL = re.compile(r"[^\W\d_]\. ?[^\W\d_]{3,}$")
_MIN_NAMES = 20


def name_people(labels: Sequence[str]) -> np.ndarray:
    """For each label, whether it holds an address, a card, an account or a phone number."""
    if not _MAY_NAME.search("\n".join(labels)):  # Spares each column the patterns' compiling.
        return np.zeros(len(labels), bool)
    found = _matches(labels, _ANY)
    for at in np.flatnonzero(_matches(labels, _CARD_IN_TEXT)).tolist():
        found[at] |= any(map(_is_card_number, re.findall(r"\d+", labels[at])))
    return found


def personal_kind(labels: Sequence[str]) -> str | None:
    """What a sample of a column's different labels are, if most are personal."""
    if not labels:
        return None
    if name_people(labels).mean() >= 0.3:
        kinds = _PATTERNS | {"card numbers": f"{_PATTERNS['card numbers']}|{_CARD_IN_TEXT}"}
        return max(kinds, key=lambda kind: _matches(labels, kinds[kind]).sum())
    if len(labels) >= _MIN_NAMES and _matches(labels, _BARE_PHONE).mean() >= 0.8:
        return "contact details"
    if len(labels) >= _MIN_NAMES and np.mean([_is_card_number(one) for one in labels]) >= 0.8:
        return "card numbers"
    worded = len(labels) >= _MIN_NAMES and _WORDS.search("".join(labels))
    if worded and np.mean([_is_name(one.lower()) for one in labels]) >= 0.2:
        return "people's names"
    return None


def _matches(labels: Sequence[str], pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(pa.array(labels, pa.large_string()), pattern, ignore_case=True)
    return found.to_numpy(zero_copy_only=False)


def _is_card_number(label: str) -> bool:
    """By its length and Luhn's check digit."""
    if not (13 <= len(label) <= 19 and label.isascii() and label.isdigit()):
        return False
    digits = [int(digit) for digit in reversed(label)]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_name(label: str) -> bool:
    words = _WORDS.findall(label)
    given = not _GIVEN_NAMES.isdisjoint(words) or bool(_INITIAL.match(label))
    return len(words) <= 4 and given and not _FIRM.search(label)
