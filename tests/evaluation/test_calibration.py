import numpy as np
import pytest

from fedfair.data.sites import open_site
from fedfair.evaluation.calibration import calibration
from fedfair.federation.in_process import federate
from fedfair.federation.questions import alone
from tests.samples import applicants, federated


def with_chances(rows):
    return rows.assign(p_old=(rows.age / 100).round(2), p_young=1 - (rows.age / 100).round(2))


TRAIN, TEST = with_chances(applicants(3000)), with_chances(applicants(3000, seed=1))


@pytest.fixture(scope="module")
def model():
    return federated(TRAIN, test=TEST, watch="aged~p_old,p_young").model


def checked(model, rows):
    return alone(calibration(model), open_site("site", TRAIN[:50], test=rows))


def test_the_figures_are_those_of_the_scored_rows(model):
    found, rows = checked(model, TEST), TEST.join(model.score(TEST))
    groups = {
        "all": (found["overall"], np.ones(len(rows))),
        "F": (found["groupings"]["sex"]["F"], rows.sex == "F"),
        "p_old": (found["groupings"]["aged~p_old,p_young"]["p_old"], rows.p_old),
    }
    for figures, weights in groups.values():
        for check, shares in (figures["all"], weights), (figures["flagged"], weights * rows.flag):
            assert check["expected"] == pytest.approx((shares * rows.score).sum(), abs=0.01)
            assert check["positives"] == pytest.approx((shares * rows.fraud).sum(), abs=0.51)
            assert check["rows"] == pytest.approx(shares.sum(), abs=0.51)


def test_sites_together_give_the_pooled_figures(model):
    sites = [open_site(str(n), TRAIN[:50], test=TEST[n::3]) for n in range(3)]
    assert federate(calibration(model), sites) == checked(model, TEST)


def test_scores_are_called_wrong_only_where_they_are(model):
    chances = model.score(TEST).score * TEST.sex.map({"F": 1, "M": 0.5})
    rows = TEST.assign(fraud=(np.random.default_rng(0).random(len(TEST)) < chances) * 1)
    groups = checked(model, rows)["groupings"]["sex"]
    assert [groups[sex]["all"]["scores"] for sex in "FM"] == ["within chance", "too high"]


def test_a_handful_of_rows_is_not_described(model):
    rows = TEST.drop(TEST.query("sex == 'F'").index[9:])
    assert checked(model, rows)["groupings"]["sex"]["F"] == {"all": None, "flagged": None}


def test_a_customers_copies_do_not_narrow_the_interval(model):
    rows = TEST.assign(customer_id=np.arange(len(TEST)) + 1)
    split = model.schema.split.but(by_customer=True)
    by_customer = model.but(schema=model.schema.but(split=split))
    once = checked(model, rows)["overall"]["all"]
    rows = rows.loc[rows.index.repeat(4)]
    repeated = alone(calibration(by_customer), open_site("site", rows, test=rows))["overall"]["all"]
    assert repeated["positives_interval"] == pytest.approx(
        4 * np.array(once["positives_interval"]), rel=1e-3
    )


def test_copied_rows_do_not_narrow_the_interval(model):
    split = model.schema.split.but(by_customer=True, copies_are_one=True)
    as_one = model.but(schema=model.schema.but(split=split))
    once = checked(as_one, TEST)["overall"]["all"]
    repeated = checked(as_one, TEST.loc[TEST.index.repeat(4)])["overall"]["all"]
    assert repeated["positives_interval"] == pytest.approx(
        4 * np.array(once["positives_interval"]), rel=1e-3
    )
