"""A report's content, which the terminal and the page each lay out in their own way."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from fedfair.report.charts import Chart

Tone: TypeAlias = Literal["good", "bad", "unsure", "caution", "quiet", ""]


class Span(NamedTuple):
    """A value in its interval, and a line to judge it by, each from 0 to 1 along a track."""

    value: float
    low: float
    high: float
    line: float
    line_name: str = ""


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """An interval or a spread, shown smaller."""
    tone: Tone = ""
    """All but quiet are for words that give a verdict."""
    bar: float | None = None
    """The length of a bar beside the text, from 0 to 1."""
    span: Span | None = None
    note: str = ""
    """What the figure is of."""
    page: int | None = None
    """The included page that it leads to, counted from 1."""

    def __str__(self) -> str:
        return " ".join(filter(None, [self.text, self.detail, self.note]))


NO_DATA = Cell("not enough data", tone="quiet")


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    """An empty row parts one block of rows from the next. A verdict comes second, by the name."""
    title: str = ""
    marked: int | None = None


class Tiles(NamedTuple):
    """A few figures, shown large, by name."""

    cells: dict[str, Cell]


class Code(NamedTuple):
    text: str


class Aside(NamedTuple):
    """How to read what is near it. The terminal has no room for it."""

    text: str


class Finding(NamedTuple):
    heading: str
    text: str
    doubt: str = ""
    """How sure it is."""
    tone: Tone = ""
    headline: str = ""
    aside: str = ""

    def __str__(self) -> str:
        words = [self.headline and f"{self.headline}.", self.text, self.doubt]
        return f"{self.heading}{':' * (not self.heading.endswith('?'))} {sentences(*words)}"


class Cards(NamedTuple):
    findings: Sequence[Finding]


Block: TypeAlias = str | Aside | Cards | Tiles | Grid | Code | list[Chart]


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]
    page_only: bool = False


class Decision(NamedTuple):
    """The first screen: one verdict, and what a committee weighs beside it."""

    verdict: Finding
    sections: Sequence[Section]
    origin: str = ""
    """Where the rows or the sites are not what they seem."""


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    opening: Decision | Cards
    sections: list[Section]
    warnings: list[str] = field(default_factory=list)
    pages: Sequence[Document] = ()
    """Each site's own, between the opening and the sections."""


def count_cell(number: int | None) -> Cell:
    return NO_DATA if number is None else Cell(f"{number:,}")


def listed(names: Iterable[str], most: int = 10) -> str:
    names = list(names)
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
