"""A report as tables and sentences on the terminal."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size

from fedfair.progress import printable
from fedfair.report.contents import document_of
from fedfair.report.document import Cell, Grid
from fedfair.report.results import Results


def format_table(header: Sequence[str], rows: Iterable[Sequence[str | Cell]]) -> str:
    """Aligned columns, never wrapped or cut. An empty row leaves a blank line."""
    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in [header, *rows]]
    widths = [max(cell_len(row[i]) for row in cells if row) for i in range(len(header))]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells)


def results_text(results: Results) -> str:
    """The findings come last, where the eye is when a command ends."""
    document = document_of(results)
    sections = [one for one in document.sections if one.blocks and not one.page_only]
    titled = results.kind != "study" or len(sections) > 1
    lines: list[str] = []
    for section in sections:
        lines += ["", f"== {section.title} ==", ""] if titled else []
        for block in section.blocks:
            if isinstance(block, Grid):
                title = [block.title] if block.title else []
                lines += ["", *title, format_table(block.header, block.rows), ""]
            elif isinstance(block, str):
                lines.append(block)
    # A study's warnings were shown before it trained.
    lines += [
        "",
        *(document.warnings if results.kind != "study" else []),
        *map(str, document.findings),
    ]
    spaced = [line for index, line in enumerate(lines) if line or (index and lines[index - 1])]
    return printable("\n".join(spaced))
