"""What a release stored must open in every later one. Never regenerate these examples."""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair.federation.wire import decode
from fedfair.privacy.accounting import epsilon_of
from fedfair.report.results.stored import stored_results
from fedfair_client.declaration import Declaration
from fedfair_client.ledger import Ledger
from fedfair_client.purpose import Purpose

SAVED = Path(__file__).parent / "saved"
MODELS = [
    (scores.parent.name, name)
    for scores in sorted(SAVED.glob("format-*/scores.csv"))
    for name in pd.read_csv(scores).model.unique()
]
RESULTS = [f"format-1/{kind}" for kind in ("study", "compared")]
RESULTS += [f"format-2/{kind}" for kind in ("study", "private", "site", "monitoring")]
RESULTS += [f"format-{n}/{kind}" for n in (1, 2) for kind in ("audit", "selection", "explanation")]


def leaves(item, path=()):
    if not isinstance(item, dict | list):
        return {(*path, item)} if item is not None else set()
    pairs = item.items() if isinstance(item, dict) else enumerate(item)
    return {leaf for key, entry in pairs for leaf in leaves(entry, (*path, key))}


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(SAVED / "format-1/study", tmp_path / "study")


@pytest.mark.parametrize(("version", "name"), MODELS)
def test_a_saved_model_gives_the_scores_it_gave(version, name):
    scored = fedfair.load(SAVED / version / name).score(SAVED / version / "rows.csv")
    expected = pd.read_csv(SAVED / version / "scores.csv").query("model == @name")
    np.testing.assert_allclose(scored.score, expected.score, rtol=5e-4)
    assert scored.flag.tolist() == expected.flag.tolist()


@pytest.mark.parametrize("name", ["study", "private"])
def test_a_saved_model_and_its_card_open_whole(name, tmp_path):
    saved = SAVED / "format-2" / name / "model"
    fedfair.load(saved).save(tmp_path)
    for file in "model.json", "card.json":
        before, after = (leaves(json.loads((one / file).read_text())) for one in (saved, tmp_path))
        assert {leaf[0] for leaf in before - after} <= {"format", "files", "model_sha256"}
    assert "<table" in (tmp_path / "card.html").read_text(encoding="utf-8")


def test_a_saved_ledger_keeps_its_charges_and_answers_and_takes_more(tmp_path):
    path = shutil.copy(SAVED / "site-1/ledger.sqlite", tmp_path)
    ledger = Ledger(tmp_path)
    training, audit = ledger.accounts()
    assert [(one.job, one.time, one.months, *one.spent) for one in (training, audit)] == [
        ("train", "applied", [202601, 202602], "train"),
        ("audit", "applied", [202601, 202602], "all"),
    ]
    assert [epsilon_of(one.cost) for one in (training, audit)] == pytest.approx([2, 1])
    with closing(sqlite3.connect(path)) as books:
        questions = dict(books.execute("SELECT run, question FROM answers"))
    assert set(decode(ledger.answer(audit.run, questions[audit.run]))) == {"0/rows", "1/rows"}
    ledger.charge(more := replace(training, spent=training.spent | {"test": 0.01}), "new", b"")
    assert training.split and Ledger(tmp_path).accounts() == [more, audit]


@pytest.mark.parametrize(("name", "kind"), [("columns", Declaration), ("purpose", Purpose)])
def test_what_a_site_pinned_opens_whole(name, kind):
    path = SAVED / "site-1" / f"{name}.toml"
    opened = leaves(kind.read(path).model_dump(mode="json"))
    assert leaves(tomllib.loads(path.read_text())) - opened == {("format", 1)}


def test_saved_results_still_make_a_report(study):
    (run,) = json.loads((study / "results.json").read_text())["runs"]
    assert f"{run['test']['auc']:.3f}" in fedfair.write_report(study).read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", RESULTS)
def test_every_kind_of_saved_result_opens_whole(kind, tmp_path):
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
