"""A report's content, which the terminal and the page each lay out in their own way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from fedfair.metrics.figures import estimate
from fedfair.metrics.intervals import Interval
from fedfair.options.training import Options

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NO_DATA = "not enough data"
Tone: TypeAlias = Literal["good", "bad", "unsure", "quiet", ""]


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """An interval or a spread, shown smaller."""
    tone: Tone = ""
    bar: float | None = None
    """The length of a bar beside the text, from 0 to 1."""

    def __str__(self) -> str:
        return f"{self.text} {self.detail}".rstrip()


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    """An empty row parts one block of rows from the next."""
    title: str = ""
    marked: int | None = None


class Chart(NamedTuple):
    title: str
    draw: Callable[[Axes], None]
    height: float = 2.9


class Code(NamedTuple):
    text: str


Block: TypeAlias = str | Grid | Code | list[Chart]


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]
    page_only: bool = False


class Finding(NamedTuple):
    heading: str
    text: str
    doubt: str = ""
    """How sure it is."""
    tone: Tone = ""
    headline: str = ""

    def __str__(self) -> str:
        headline = self.headline and f"{self.headline}. "
        return f"{self.heading}: {headline}{self.text} {self.doubt}".rstrip()


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    findings: list[Finding]
    sections: list[Section]
    warnings: list[str] = field(default_factory=list)


def figure(value: float | None, interval: Sequence[float] | None = None, digits: int = 3) -> Cell:
    if value is None:
        return Cell(NO_DATA, tone="quiet")
    detail = f"({interval[0]:.{digits}f}-{interval[1]:.{digits}f})" if interval else ""
    return Cell(f"{value:.{digits}f}", detail)


def figure_of(figures: Mapping[str, Any], key: str) -> Cell:
    return figure(*estimate(figures, key)[:2])


def count_cell(number: int | None) -> Cell:
    return figure(None) if number is None else Cell(f"{number:,}")


def ratio_text(value: float, bar: float) -> str:
    """Two decimals, or more where 0.797 would read as 0.80 and so as fair."""
    digits = next((n for n in range(2, 9) if (round(value, n) < bar) == (value < bar)), 2)
    return f"{value:.{digits}f}"


def listed(names: Iterable[str], most: int = 10) -> str:
    names = list(names)
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def difference_cell(value: float | None, interval: Interval | None) -> Cell:
    if value is None or interval is None:
        return Cell("unknown", tone="quiet")
    return Cell(points_text(value), f"({points_text(interval[0])} to {points_text(interval[1])})")


def points_text(share: float) -> str:
    return f"{100 * share:+z.2f}"


def tpr_name(options: Options) -> str:
    return f"TPR@{100 * options.fpr:g}%FPR"
