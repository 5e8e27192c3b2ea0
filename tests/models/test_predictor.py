"""Our own kernels give XGBoost's scores, to the bit, for trees of any shape."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xgboost

import fedfair
from fedfair.models.scorer import MARGIN_UNIT, SCORES
from fedfair.models.trees.booster import Booster, booster_of
from fedfair.models.trees.ensemble import Trees
from fedfair.models.trees.predictor_kernels import logistic
from fedfair.schema.part import Part

SAVED = Path(__file__).parent.parent / "saved" / "format-1"
RNG = np.random.default_rng(0)
MATRIX = np.column_stack([RNG.normal(size=(20_000, 4)), RNG.integers(5, size=20_000)])
LABELS = np.sin(3 * MATRIX).sum(axis=1) + RNG.normal(size=len(MATRIX)) > 1
MATRIX = np.where(RNG.random(MATRIX.shape) < 0.1, np.nan, MATRIX).astype(np.float32)


def grown(**settings):
    rows = xgboost.DMatrix(MATRIX[:4000], LABELS[:4000])
    stock = xgboost.train({"objective": "binary:logistic", "nthread": 1} | settings, rows, 12)
    return Booster(text=stock.save_raw("json").decode()).rescaled(1, 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 4, "max_bin": 64},
        {"max_depth": 8, "max_bin": 1024, "min_child_weight": 0},
        {"max_depth": 8, "max_bin": 60, "colsample_bytree": 0.2},
        {"max_depth": 8, "max_bin": 60, "colsample_bytree": 0.4},
        {"max_depth": 0, "max_leaves": 256, "grow_policy": "lossguide", "min_child_weight": 0},
        {"gamma": 1e9},
    ],
    ids=["usual", "many cuts", "one column", "two columns", "lopsided", "no split"],
)
def test_any_trees_in_any_batch(settings):
    booster = grown(**settings)
    cuts, matrix = booster.predictor.nodes, MATRIX.copy()
    matrix[np.arange(len(cuts.cuts)), cuts.features] = cuts.cuts  # Rows that lie on a cut.
    stock = booster.xgboost.predict(xgboost.DMatrix(matrix[:300]), pred_contribs=True)
    np.testing.assert_allclose(booster.shap_values(matrix[:300]), stock[:, :-1], atol=2e-5)
    expected = booster.xgboost.inplace_predict(matrix)
    for rows in 0, 1, 20, 100, len(matrix):
        assert np.array_equal(booster.scores(matrix[:rows], None), expected[:rows])
    nudged = booster.scores(np.nextafter(matrix, -np.inf), None)
    assert np.array_equal(nudged, expected) == ("gamma" in settings)


def test_every_margin_gets_xgboosts_score():
    margins = np.arange(-100 * MARGIN_UNIT, 100 * MARGIN_UNIT, dtype=np.int32)
    expected = (
        grown(gamma=1e9)
        .rescaled(0, 0)
        .xgboost.inplace_predict(
            np.zeros((len(margins), 5), np.float32), base_margin=margins / MARGIN_UNIT
        )
    )
    assert np.array_equal(logistic(margins), expected)
    on_grid = expected[len(margins) // 2 - len(SCORES) // 2 :][: len(SCORES)]
    np.testing.assert_allclose(SCORES, on_grid, rtol=3e-7)


@pytest.mark.parametrize(
    ("field", "at", "value"),
    [
        ("split_indices", 0, 5),
        ("split_indices", 0, -1),
        ("left_children", 1, 0),
        ("right_children", 0, 999),
        ("right_children", 0, -1),
        ("right_children", 0, 1),
        ("split_conditions", -1, 0.1),
    ],
)
def test_trees_that_would_lead_a_kernel_astray_do_not_load(field, at, value):
    document = json.loads(grown().text)
    document["learner"]["gradient_booster"]["model"]["trees"][1][field][at] = value
    with pytest.raises(ValueError, match=r"bad shape|no multiple"):
        Booster.from_files({"xgboost.json": json.dumps(document).encode()}, Path(), None)


def test_a_model_of_format_1_too():
    model = fedfair.load(SAVED / "study")
    stock = xgboost.Booster(model_file=SAVED / "study" / "model" / "xgboost.json")
    expected = stock.inplace_predict(model.transform(SAVED / "rows.csv"))
    assert np.array_equal(model.score(SAVED / "rows.csv").score, expected)


SCORE = """
import sys, pandas, fedfair
from fedfair.commands import main
saved, out = sys.argv[1:]
def heavy():
    print("imported:", *sorted({"torch", "flwr", "xgboost", "onnx"} & sys.modules.keys()))
for name in "study", "mlp", "nullspace", "thresholds", "vote":
    model, rows = fedfair.load(f"{saved}/{name}"), pandas.read_csv(f"{saved}/rows.csv")
    model.score(rows), model.score_one(rows.iloc[0].to_dict()), fedfair.predict(model, rows)
    assert not main(["predict", f"{saved}/{name}", f"{saved}/rows.csv", "--out", f"{out}/{name}"])
fedfair.predict(f"{saved}/study", rows, reasons=1)
heavy()
fedfair.load(f"{saved}/study").scorer.xgboost
heavy()
"""


def test_scoring_imports_neither_torch_nor_flower_nor_xgboost(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", SCORE, SAVED, tmp_path], text=True)
    assert output.splitlines()[-2:] == ["imported:", "imported: xgboost"]


@pytest.mark.parametrize(("depth", "features"), [(3, 5), (4, 5), (6, 5), (8, 1), (8, 2)])
def test_trees_over_bins_score_as_xgboost_does_however_they_are_added_up(depth, features):
    rng, nodes = np.random.default_rng(depth), 2**depth - 1
    read = rng.integers(features, size=(6, nodes)) + rng.integers(3, size=(6, 1))
    cuts = np.where(rng.random(read.shape) < 0.1, 255, rng.integers(1, 63, read.shape))
    splits = np.stack([read, cuts, rng.integers(2, size=read.shape) * (cuts < 255)], axis=2)
    trees = Trees.none_yet(depth, -1).plus(
        splits.astype(np.int16), rng.normal(size=(6, nodes + 1)) / 3, np.ones((6, nodes + 1))
    )
    edges = np.tile(np.linspace(-2, 2, 63, dtype=np.float32), (7, 1))
    matrix = rng.normal(size=(9000, 7)).astype(np.float32)
    matrix[rng.random(matrix.shape) < 0.1] = np.nan
    stock = booster_of(trees.base, trees.splits, trees.leaves, trees.covers, edges).xgboost
    expected = stock.inplace_predict(matrix, predict_type="margin") * 4096
    assert np.array_equal(trees.margins(Part.unlabelled(matrix, edges)), expected)
