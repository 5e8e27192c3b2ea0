from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from fedfair import FedfairError, Options
from fedfair.data.sites import open_site
from fedfair.federation.questions import alone
from fedfair.resampling import RESAMPLERS, smote, svm_smote
from fedfair.resampling.space import Space
from fedfair.schema.agreement import agree_schema
from fedfair.schema.preparation import prepare
from tests.oracles import logistic_auc
from tests.samples import applicants, federated, scores

SYNTHETIC = ["smote", "svm-smote", "vae", "gan"]
ROWS = applicants(3000)


def resampled(name, rows=ROWS, site_name="a", **options):
    """A site, its plain dataset, and the same with the resampler."""
    options = Options.of(label="fraud", group="sex", resample=name, **options)
    site = open_site(site_name, rows, options)
    plain = alone(prepare(alone(agree_schema(options), site).schema), site).dataset
    resampler = alone(resolve_name(RESAMPLERS[name]).plan(plain, options), site)
    return site, plain, plain.but(resampler=resampler)


def content(part):
    return sorted(
        row.tobytes() for row in np.column_stack([part.matrix, part.labels, part.group(0)])
    )


@pytest.fixture(scope="module", params=list(RESAMPLERS))
def case(request):
    site, plain, dataset = resampled(request.param)
    return request.param, site, plain, dataset, dataset.part(site, "train")


def test_the_label_is_balanced_and_real_rows_are_kept(case):
    name, site, plain, _, after = case
    before = plain.part(site, "train")
    assert before.labels.mean() < 0.3
    assert after.labels.mean() == 0.5
    small, large = (after, before) if name == "undersample" else (before, after)
    assert set(content(small)) <= set(content(large))
    assert len(set(after.hashes)) == len(after)
    new = len(set(content(after)) - set(content(before)))
    assert new > 0.9 * (len(after) - len(before)) if name in SYNTHETIC else new == 0


def test_no_new_or_repeated_row_reaches_validation_or_test(case):
    _, site, plain, dataset, train = case
    fresh = open_site("b", ROWS)
    for name in ("validation", "test"):
        held_out = content(dataset.part(site, name))
        assert held_out == content(plain.part(fresh, name))
        assert not set(held_out) & set(content(train))
    assert content(train) != content(plain.part(fresh, "train"))


def test_every_value_is_one_that_its_column_has(case):
    _, site, plain, _, after = case
    before = plain.part(site, "train")
    for real, made in zip(before.matrix.T, after.matrix.T, strict=True):
        assert np.isin(made[~np.isnan(made)], real).all()
        assert abs(np.isnan(made).mean() - np.isnan(real).mean()) < 0.03
        assert np.isnan(made).any() == np.isnan(real).any()


def test_the_result_ignores_row_order_site_name_and_threads(case):
    name, *_, after = case
    site, _, dataset = resampled(name, ROWS.sample(frac=1, random_state=1), "another name")
    with threadpool_limits(2):
        assert content(dataset.part(site, "train")) == content(after)


@pytest.mark.parametrize("name", ["undersample", "oversample", "smote"])
def test_balancing_within_groups_evens_each_groups_rate(name):
    rates = {}
    for balance in ("label", "group"):
        site, _, dataset = resampled(name, balance=balance, resample_ratio=0.5)
        part = dataset.part(site, "train")
        rates[balance] = [part.labels[part.group(0) == group].mean() for group in (0, 1)]
    assert rates["group"] == pytest.approx([1 / 3, 1 / 3], abs=0.002)
    assert np.ptp(rates["label"]) > 0.1


def test_a_very_rare_label_is_raised_tenfold_unless_more_is_asked():
    rows = ROWS[(ROWS.fraud == 0) | (ROWS.index % 12 == 0)]
    site, plain, dataset = resampled("oversample", rows)
    positives = plain.part(site, "train").labels.sum()
    assert dataset.part(site, "train").labels.sum() == 10 * positives
    site, _, dataset = resampled("oversample", rows, resample_ratio=1)
    assert dataset.part(site, "train").labels.mean() == 0.5


@pytest.mark.parametrize("name", ["vae", "gan"])
def test_a_network_learns_how_columns_depend_on_each_other(name):
    rows = applicants(6000).assign(twin=lambda rows: rows.tenure + 0.02 * rows.age)
    site, plain, dataset = resampled(name, rows)
    real = len(plain.part(site, "train"))
    names = plain.encoding.input_names
    made = pd.DataFrame(dataset.part(site, "train").matrix[real:], columns=names).corr()
    assert made.tenure.twin > 0.7
    assert abs(made.tenure.risk) < 0.35


def test_scores_are_calibrated_to_the_real_rate():
    rows = applicants(8000)
    study = federated(rows, resample="oversample")
    assert scores(study, rows).mean() == pytest.approx(rows.fraud.mean(), abs=0.02)
    assert study.runs[0].test["rows"] == federated(rows).runs[0].test["rows"]


@pytest.mark.parametrize("name", list(RESAMPLERS))
def test_sites_with_three_positives_or_none_take_part_and_are_reported(name):
    negatives, positives = (applicants(900, seed=1).query(f"fraud == {y}") for y in (0, 1))
    sites = [ROWS[:1200], pd.concat([negatives[:300], positives[:3]]), negatives[300:]]
    study, new = federated(sites, resample=name, model="logistic"), applicants(4000, seed=2)
    (run,) = study.runs
    pooled = logistic_auc(pd.concat(sites), new, "fraud", study.model.features)
    assert roc_auc_score(new.fraud, scores(study, new)) > pooled - 0.03
    assert sum(part["rows"] for part in study.data["parts"].values()) == sum(map(len, sites))
    assert "2 of 3 sites had fewer than 6 positives or negatives (1 with no pos" in run.notes[1]


def test_a_small_group_is_left_alone_and_reported():
    rows = ROWS.assign(sex=ROWS.sex.where(ROWS.index >= 12, "X"))
    (run,) = federated(rows, resample="smote", balance="group", clients=1).runs
    assert run.notes[1].startswith("Resampled in part: 1 of 1 sites")


def test_balancing_groups_needs_a_group():
    with pytest.raises(FedfairError, match="--balance group needs a group"):
        federated(ROWS, group=None, resample="smote", balance="group")


def test_svm_smote_without_a_usable_support_vector_falls_back_to_smote():
    points = np.eye(36, 6, dtype=np.float32)  # The six are nearer to the rest than to each other.
    resampler = svm_smote.SvmSmote(balance="label", odds=1, seed=0)
    is_short = np.arange(36) < 6
    expected = SMOTE(random_state=0).fit_resample(points, is_short)[0][36:]
    np.testing.assert_array_equal(resampler.interpolate(points, is_short, 24, 0), expected)


def test_what_the_svm_and_the_neighbour_search_see_is_bounded(monkeypatch):
    sizes, fit = [], svm_smote.SVMSMOTE.fit_resample
    monkeypatch.setattr(smote, "BLOCK_ROWS", 100)
    monkeypatch.setattr(
        svm_smote.SVMSMOTE, "fit_resample", lambda s, X, y: sizes.append(len(X)) or fit(s, X, y)
    )
    site, _, dataset = resampled("svm-smote")
    assert dataset.part(site, "train").labels.mean() == 0.5
    assert len(sizes) > 2
    assert max(sizes) <= 200


def test_a_point_between_two_rows_takes_the_nearer_ones_category_and_gap():
    rows = np.array([[0, np.nan, 10], [5, 7, 1e30], [np.nan, 1, 30]], np.float32)
    space, rng = Space(rows, np.array([True, False, False])), np.random.default_rng(0)
    points = space.encode(rows)
    np.testing.assert_array_equal(space.decode(points, rng), rows)
    between = np.array([[0.7, 0.3, 0], [0.3, 0.7, 0]]) @ points
    np.testing.assert_array_equal(space.decode(between, rng), [[0, np.nan, 30], [5, 7, 30]])


def test_many_categories_stay_valid():
    rows = ROWS.assign(shop=[f"shop {n}" for n in np.random.default_rng(0).integers(60, size=3000)])
    site, plain, dataset = resampled("smote", rows)
    before = plain.part(site, "train")
    shop = plain.encoding.input_names.index("shop")
    made = set(dataset.part(site, "train").matrix[len(before) :, shop])
    assert len(made) > 40
    assert made <= set(before.matrix[:, shop])


def test_no_resampler_costs_the_trees_much_on_real_data(real_data):
    options = {"label": "SeriousDlqin2yrs", "group": "age>=50", "resample": ["none", *RESAMPLERS]}
    plain, *others = federated(real_data / "credit.csv.gz", **options).table().auc
    assert min(others) > plain - 0.03
