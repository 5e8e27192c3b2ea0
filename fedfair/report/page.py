"""report.html: one file with no script, which works offline and prints."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from fedfair import progress
from fedfair.report.contents import document_of
from fedfair.report.document import Aside, Cards, Cell, Code, Decision, Grid, Tiles
from fedfair.report.results import RESULTS, Results
from fedfair.report.results.stored import stored_results
from fedfair.storage.outputs import new_file

if TYPE_CHECKING:
    from jinja2 import Template

PAGE = "report.html"


def page_html(results: Results) -> str:
    progress.step("drawing the report")
    return _template().render(document=document_of(results))


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: progress.printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for kind in (Aside, Cards, Cell, Code, Decision, Grid, Tiles):
        environment.tests[kind.__name__.lower()] = lambda value, kind=kind: isinstance(value, kind)
    # Noise can put a rate outside its track.
    environment.filters["along"] = lambda share: f"{100 * min(max(share, 0), 1):.1f}%"
    return environment.get_template("page.html.jinja")


def write_page(results: Results, folder: Path) -> None:
    (folder / PAGE).write_text(page_html(results), encoding="utf-8")


def write_report(folder: str | Path) -> Path:
    """Draw `folder`/report.html again, from its results.json alone."""
    folder = Path(folder)
    folder = folder.parent if folder.name == RESULTS else folder
    with stored_results(folder) as results:
        try:
            html = page_html(results)
        except (ArithmeticError, StopIteration, RuntimeError) as error:
            raise ValueError(error) from error
    with new_file(folder / PAGE, overwrite=True) as draft:
        draft.write_text(html, encoding="utf-8")
    return folder / PAGE
