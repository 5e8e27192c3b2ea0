"""Each page's examples run in order, in a folder of their own, unless marked `<!-- not run -->`."""

import re
import shlex
import sys
import types
from pathlib import Path

import pytest

from fedfair.commands import main
from fedfair.fairness import METHODS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n)?```(python|sh)\n(.*?)```", re.DOTALL)


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    for skipped, language, code in blocks:
        if language == "python" and not skipped:
            yield code
        elif not skipped:
            lines = [shlex.split(line, True) for line in code.replace("\\\n", "").splitlines()]
            yield from (words[1:] for words in lines if words[:1] == ["fedfair"])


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
            assert main(example) == 0, shlex.join(example)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
