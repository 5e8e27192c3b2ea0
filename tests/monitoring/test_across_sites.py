"""A hub's monitor, on sites in this process. Their noise is real, so the margins are wide."""

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair.data.sites import open_site
from fedfair.evaluation.monitoring.exchange import federated_monitoring
from fedfair.evaluation.noisy.calibration import noisy_calibration
from fedfair.federation.questions import alone
from fedfair.options import Options
from fedfair.options.monitoring import MonitorOptions
from fedfair.privacy.accounting import rho_of
from fedfair.privacy.budget import Budget
from fedfair_client.ledger import Ledger
from simulations.monitoring import emptied, shifted
from tests.privacy.consortium import Consortium
from tests.samples import applicants, federated, transactions


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    federated(applicants(3000), clients=1).model.save(saved := tmp_path_factory.mktemp("model"))
    return saved


def test_by_default_it_passes_each_sites_gate_within_its_epsilon(saved, tmp_path):
    frames = [emptied(applicants(2000, seed), "amount") for seed in (5, 6, 7)]
    consortium = Consortium(tmp_path, frames)
    results = consortium.run("monitor", saved)
    assert results["epsilon"] == 2 and results["overall"]["labelled"]["fpr"]
    assert ("gaps", "amount") in [(one["kind"], one["column"]) for one in results["alerts"]]
    assert results["overall"]["selection_rate"] * 6000 % 1 > 0
    for site in consortium.sites:
        (account,) = Ledger(site.path).accounts()
        assert 0.8 * rho_of(2) < account.cost <= rho_of(2)
    with pytest.raises(fedfair.FedfairError, match="not consented"):
        consortium.run("monitor", saved, "--exact")


def test_exact_totals_are_the_pooled_ones_and_never_one_sites_own(saved, tmp_path):
    frames = [applicants(900, seed).assign(week=np.arange(900) % 3) for seed in (1, 2, 3)]
    pooled = fedfair.monitor(saved, pd.concat(frames), time="week")
    frames[0] = pd.concat([frames[0], applicants(300, 4).assign(week=3)])
    for rows in frames[1:]:
        rows["fraud"] = rows.fraud.mask(rows.week == 2)
        rows["age"] = None
    consortium = Consortium(tmp_path, frames, exact=True)
    results = consortium.run("monitor", saved, "--exact", "--time", "week")
    ours, theirs = (one["overall"]["inputs"] for one in (results, pooled))
    assert ours.pop("age") == {"psi": None, "gaps": 2 / 3, "unseen": 0}
    assert ours.items() <= theirs.items()
    assert [one["name"] for one in results["periods"]] == ["0", "1", "2"]
    assert [bool(one["labelled"]) for one in results["periods"]] == [True, True, False]
    assert results["overall"]["labelled"]["rows"] == 1800


def test_noise_raises_no_alert_and_hides_no_large_shift():
    roles = {"label": "fraud", "group": "sex", "customer": "customer_id"}
    model = federated(transactions(4000, 2), clients=1, **roles).model

    def alerts(rows, seed):
        site = open_site("all", rows.assign(week=rows.index % 2), Options.of(**roles))
        asking = federated_monitoring(MonitorOptions(time="week"), model, 10, Budget.of(2, 1, seed))
        return [(one["kind"], one["column"]) for one in alone(asking, site)["alerts"]]

    assert sum(bool(alerts(transactions(3000, 2, seed), seed)) for seed in range(1, 9)) <= 2
    assert ("drift", "age") in alerts(shifted(transactions(6000, 2, 9), "age"), 0)


def test_with_little_noise_the_calibration_is_the_exact_one():
    rows = applicants(3000)
    model = federated(rows, clients=1).model
    site = open_site("all", rows, Options.of(label="fraud", group="sex"))
    noisy = alone(noisy_calibration(model, Budget.of(1000, 1e-4, 0)), site)["groupings"]["sex"]
    for name, exact in model.card["calibration"]["groupings"]["sex"].items():
        for part, key in ((p, k) for p in exact for k in ("rows", "positives", "expected")):
            assert noisy[name][part][key] == pytest.approx(exact[part][key], abs=0.05)
