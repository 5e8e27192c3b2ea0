"""A report as tables and sentences on the terminal."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rich.cells import cell_len, set_cell_size

from fedfair.progress import printable
from fedfair.report.contents import document_of
from fedfair.report.document import Block, Cards, Cell, Decision, Grid, Tiles
from fedfair.report.results import Results

_WIDEST = 100


def format_table(header: Sequence[str], rows: Iterable[Sequence[str | Cell]]) -> str:
    """Aligned columns, never wrapped or cut. An empty row leaves a blank line."""
    cells = [
        [printable(_shown(cell)).replace("\n", " ") for cell in row] for row in [header, *rows]
    ]
    widths = [max(cell_len(row[i]) for row in cells if row) for i in range(len(header))]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells)


def results_text(results: Results) -> str:
    """The opening comes last, where the eye is when a command ends."""
    document = document_of(results)
    opening, lines = document.opening, list[str]()
    for section in (one for one in document.sections if one.blocks and not one.page_only):
        lines += ["", f"== {section.title} ==", "", *_lines(section.blocks)]
    # A study's warnings were shown before it trained.
    lines += ["", *_lines(document.warnings if results.kind != "study" else [])]
    if isinstance(opening, Decision):
        verdict = opening.verdict._replace(headline=_loud(opening.verdict.headline))
        lines += _lines([opening.origin, Cards([verdict])])
        lines += _lines(block for section in opening.sections for block in section.blocks)
    else:
        lines += _lines([opening])
    spaced = [line for index, line in enumerate(lines) if line or (index and lines[index - 1])]
    return printable("\n".join(spaced).rstrip())


def _lines(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Grid):
            title = [block.title] if block.title else []
            yield from ["", *title, format_table(block.header, block.rows), ""]
        elif isinstance(block, Cards):
            yield from (_wrapped(str(finding)) for finding in block.findings)
        elif isinstance(block, Tiles):
            for name, cell in block.cells.items():
                figure = f"{cell.text} {cell.detail}".rstrip()
                yield _wrapped(f"  {name}: {figure}{cell.note and ', '}{cell.note}")
        elif isinstance(block, str):
            yield _wrapped(block)


def _shown(cell: str | Cell) -> str:
    """The terminal has no colour, so a bad verdict is in capitals."""
    if isinstance(cell, Cell) and cell.tone == "bad":
        cell = replace(cell, text=cell.text.upper())
    return str(cell)


def _loud(headline: str) -> str:
    return re.sub(r"^Unfair|(?<=, but )unfair", "UNFAIR", headline)


def _wrapped(text: str) -> str:
    """A pipe or a log gets whole sentences, which can be searched."""
    if not (sys.stdout and sys.stdout.isatty()):
        return text
    width = min(max(shutil.get_terminal_size().columns, 20), _WIDEST)
    return textwrap.fill(text, width, subsequent_indent="  ", break_on_hyphens=False)
