"""What import-linter cannot hold."""

import ast
import tomllib
from collections import defaultdict
from pathlib import Path

from fedfair.catalog import FAMILIES, METHODS, RESAMPLERS, SCORERS, TRANSFORMS

ROOT = Path(__file__).parent.parent


def test_a_class_name_has_one_meaning():
    homes = defaultdict(list)
    for file in (f for top in ("fedfair", "server", "clients") for f in (ROOT / top).rglob("*.py")):
        for node in ast.parse(file.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(file.name)
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}


def test_the_catalog_hides_no_upward_import():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    layers = next(one["layers"] for one in contracts["contracts"] if one.get("exhaustive"))
    depth = {name: at for at, layer in enumerate(layers) for name in layer.split(" | ")}
    resolved_in = {
        "models": [*SCORERS.values(), *TRANSFORMS.values()],
        "training": [one[0] for one in (*FAMILIES.values(), *METHODS.values())]
        + [*RESAMPLERS.values()],
    }
    for layer, names in resolved_in.items():
        assert min(depth[name.split(".")[1]] for name in names) >= depth[layer]


def test_few_modules_lie_outside_a_folder():
    assert len(list((ROOT / "fedfair").glob("*.py"))) <= 7
