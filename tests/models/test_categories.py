import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import roc_auc_score

from tests.samples import federated, scores


def payments(merchants, spread, rows, seed):
    odds = np.exp(np.random.default_rng(0).normal(-2.5, spread, merchants))
    rng = np.random.default_rng(seed)
    which, x = (merchants * rng.random(rows) ** 1.5).astype(int), rng.normal(size=rows)
    chance = odds[which] * np.exp(x / 2)
    codes = pd.Categorical(1000 + 7 * which, 1000 + 7 * np.arange(merchants))
    return pd.DataFrame({"mcc": codes, "x": x, "fraud": rng.random(rows) < chance / (1 + chance)})


@pytest.mark.parametrize(("merchants", "spread"), [(300, 1.3), (2000, 1.3), (1500, 0)])
def test_many_categories_are_as_accurate_as_xgboosts_own(merchants, spread):
    known, new = (payments(merchants, spread, 80_000, seed) for seed in (1, 2))
    peer = xgboost.XGBClassifier(
        enable_categorical=True, n_estimators=100, learning_rate=0.15, max_depth=4
    )
    theirs = peer.fit(known[["mcc", "x"]], known.fraud).predict_proba(new[["mcc", "x"]])[:, 1]
    ours = federated(known, test=new, group=None).runs[0].test["auc"]
    assert ours > roc_auc_score(new.fraud, theirs) - 0.01
    if spread:
        as_numbers = federated(
            known.astype({"mcc": int}), test=new.astype({"mcc": int}), group=None
        )
        assert as_numbers.runs[0].test["auc"] < ours - 0.03
    else:  # A column of pure noise costs nothing.
        assert ours > roc_auc_score(new.fraud, new.x) - 0.01


def test_declared_codes_equal_typed_ones_at_any_sites():
    rows = payments(200, 1.3, 10_000, 1)
    plain = rows.astype({"mcc": int})
    declared = federated(plain, category="mcc", group=None, clients=7)
    assert np.array_equal(
        scores(declared, plain), scores(federated(rows, group=None, clients=1), rows)
    )


def test_codes_keep_their_zeros_and_are_known_without_them():
    rows = payments(30, 1.3, 5000, 1)
    padded = rows.assign(mcc=[f"{code:06}" for code in rows.mcc])
    study = federated(padded, group=None)
    assert "001000" in study.model.encoding.inputs[0].categories
    assert np.array_equal(scores(study, padded), scores(study, rows.astype({"mcc": float})))
