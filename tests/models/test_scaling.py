import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import QuantileTransformer, StandardScaler

import fedfair
from fedfair.data.sites import open_site

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "amount": RNG.lognormal(8, 1, 3000),
        "dust": 1e-9 * RNG.normal(50, 1, 3000),
        "gaps": np.where(RNG.random(3000) < 0.3, np.nan, RNG.normal(size=3000)),
        "kind": RNG.choice(["x", "y", "z", None], 3000),
        "y": RNG.integers(2, size=3000),
    }
)


def model_with(scaling, **options):
    options |= {"model": "logistic", "fairness": "none", "arms": "federated", "rounds": 1}
    return fedfair.simulate(ROWS, label="y", scaling=scaling, **options).model


def raw_and_scaled(model):
    matrix = model.dataset.part(open_site("all", ROWS), "train").matrix
    return matrix[:, :3].astype(float), model.scorer.scaling.scaled(matrix)[:, :3]


@pytest.mark.parametrize("scaling", ["standard", "log"])
def test_moments_are_the_pooled_ones(scaling):
    raw, scaled = raw_and_scaled(model_with(scaling))
    raw = np.sign(raw) * np.log1p(np.abs(raw)) if scaling == "log" else raw
    np.testing.assert_allclose(scaled, StandardScaler().fit_transform(raw), atol=1e-3)


def test_quantiles_are_close_to_the_pooled_ones():
    raw, scaled = raw_and_scaled(model_with("quantile"))
    expected = QuantileTransformer(output_distribution="normal").fit_transform(raw)
    inner = np.abs(expected) < 1.5
    np.testing.assert_allclose(scaled[inner], expected[inner], atol=0.12)
    assert (np.diff(scaled[np.argsort(raw[:, 0]), 0]) >= 0).all()


@pytest.mark.parametrize("scaling", ["quantile", "standard", "log", "none"])
def test_sites_agree_exactly_and_odd_values_stay_finite(scaling):
    model = model_with(scaling, clients=7, partition="dirichlet:0.2")
    assert model.scorer.scaling.digest == model_with(scaling, clients=1).scorer.scaling.digest
    odd = pd.DataFrame(dict.fromkeys(["amount", "dust", "gaps"], (1e38, -1e38, np.nan, 0)))
    assert np.isfinite(model.predict_proba(odd.assign(kind=["x", "new", None, "y"]))).all()


def test_categories_are_one_hot_and_gaps_are_marked():
    model = model_with("quantile")
    scaling = model.scorer.scaling
    inputs = scaling.inputs(scaling.scaled(model.transform(ROWS)), np.arange(3000), np.float32)
    assert scaling.widths == (1, 1, 2, 5)
    assert (inputs[:, 3] == ROWS.gaps.isna()).all() and not inputs[ROWS.gaps.isna(), 2].any()
    assert (inputs[:, 4:].sum(axis=1) == 1).all()
    assert len({*zip(ROWS.kind.fillna(""), inputs[:, 4:].argmax(axis=1), strict=True)}) == 4
