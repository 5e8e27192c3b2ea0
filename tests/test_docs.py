"""Each page's examples run in order, in a folder of their own, unless marked `<!-- not run -->`."""

import re
import shlex
import sys
import types
from pathlib import Path

import pytest

from fedfair.commands import main
from fedfair.fairness import METHODS
from tests import option_table

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n)?```(python|sh)\n(.*?)```", re.DOTALL)


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    for skipped, language, code in blocks:
        if language == "python" and not skipped:
            yield code
        elif not skipped:
            for line in code.replace("\\\n", "").splitlines():
                if (words := shlex.split(line, True))[:1] == ["fedfair"]:
                    status = re.search(r"# Exits with (\d)", line)
                    yield words[1:], int(status[1]) if status else 0


@pytest.fixture
def namespace(monkeypatch, tmp_path):
    module, methods = types.ModuleType("manual"), dict(METHODS)
    monkeypatch.setitem(sys.modules, "manual", module)
    monkeypatch.chdir(tmp_path)
    yield vars(module)
    METHODS.clear()
    METHODS.update(methods)


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_examples_run(page, namespace):
    for example in examples(page):
        if isinstance(example, str):
            exec(compile(example, str(page), "exec"), namespace)
        else:
            assert main(example[0]) == example[1], shlex.join(example[0])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_source_names_only_pages_that_exist():
    for top in "fedfair", "server", "clients", "simulations":
        for file in (ROOT / top).rglob("*.py"):
            for name in re.findall(r"docs/[\w-]+\.md", file.read_text(encoding="utf-8")):
                assert (ROOT / name).exists(), f"{file}: {name}"


def test_the_design_names_only_modules_that_exist():
    design = (ROOT / "docs" / "design.md").read_text(encoding="utf-8")
    for name in re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", design):
        assert (ROOT / "fedfair" / name).exists() or (ROOT / name).exists(), name


def test_the_table_of_options_is_current():
    stored = option_table.PAGE.read_text(encoding="utf-8")
    assert stored == option_table.page(), "Run `python -m tests.option_table`."
