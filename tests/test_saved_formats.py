"""What a release stored must open in every later one. Never regenerate these examples."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair.report.results.stored import stored_results

SAVED = Path(__file__).parent / "saved" / "format-1"
EXPECTED = pd.read_csv(SAVED / "scores.csv")


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(SAVED / "study", tmp_path / "study")


@pytest.mark.parametrize("name", EXPECTED.model.unique())
def test_a_saved_model_gives_the_scores_it_gave(name):
    scored, expected = (
        fedfair.load(SAVED / name).score(SAVED / "rows.csv"),
        EXPECTED.query("model == @name"),
    )
    np.testing.assert_allclose(scored.score, expected.score, rtol=5e-4)
    assert scored.flag.tolist() == expected.flag.tolist()


def test_saved_results_still_make_a_report(study):
    (run,) = json.loads((study / "results.json").read_text())["runs"]
    assert f"{run['test']['auc']:.3f}" in fedfair.write_report(study).read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["study", "compared", "audit", "selection", "explanation"])
def test_every_kind_of_saved_result_opens_whole(kind, tmp_path):
    def leaves(item, path=()):
        if not isinstance(item, dict | list):
            return {(*path, item)} if item is not None else set()
        pairs = item.items() if isinstance(item, dict) else enumerate(item)
        return {leaf for key, entry in pairs for leaf in leaves(entry, (*path, key))}

    shutil.copy(SAVED / kind / "results.json", tmp_path)
    with stored_results(tmp_path) as results:
        opened = leaves(results.as_json())
    lost = leaves(json.loads((tmp_path / "results.json").read_text())) - opened
    assert lost <= {("options", "intersections", False)}  # An explanation never used it.
    assert "<table" in fedfair.write_report(tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("file", "opener"),
    [
        ("model/model.json", fedfair.load),
        ("model/xgboost.json", fedfair.load),
        ("results.json", fedfair.write_report),
    ],
)
@pytest.mark.parametrize(
    "damage", [lambda text: text[:-200], lambda _: "", lambda _: '{"format": 1}']
)
def test_a_damaged_file_is_named(study, file, opener, damage):
    (study / file).write_text(damage((study / file).read_text()))
    with pytest.raises(fedfair.FedfairError, match=f"damaged.*{Path(file).name}"):
        opener(study)


@pytest.mark.parametrize(
    ("file", "opener"), [("model/model.json", fedfair.load), ("results.json", fedfair.write_report)]
)
def test_a_newer_format_asks_for_an_upgrade(study, file, opener):
    (study / file).write_text(json.dumps(json.loads((study / file).read_text()) | {"format": 99}))
    with pytest.raises(fedfair.FedfairError, match=f"{Path(file).name} has format 99.*Upgrade"):
        opener(study)
