"""A hub's monitor, on sites in this process. Their noise is real, so the margins are wide."""

import json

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


def costs(consortium):
    return [[one.cost for one in Ledger(site.path).accounts()] for site in consortium.sites]


def test_a_private_models_card_and_its_monitor_stay_within_their_epsilon(tmp_path):
    consortium = Consortium(tmp_path)
    consortium.train("--epsilon", "4")
    saved = consortium.out / "model"
    card = fedfair.load(saved).card
    assert (card["epsilon"], card["data"]["roster"]) == (4, consortium.hub.roster.fingerprint)
    assert all(side["score"]["noise"] > 1 for side in card["reference"]["counts"]["rows"])
    (kept,) = consortium.sites[0].path.glob("runs/*")
    assert (kept / "model" / "card.html").read_bytes() == (saved / "card.html").read_bytes()
    own = json.loads((kept / "site-model" / "card.json").read_text())
    assert (own["epsilon"], own["for_sharing"], own["made_from"]["epsilon"]) == (None, False, 4)

    batches = [applicants(4000, seed) for seed in (5, 6, 7)]
    consortium.replace_rows([emptied(rows, "amount") for rows in batches])
    results = consortium.run("monitor", saved)
    assert results["epsilon"] == 2 and results["overall"]["labelled"]["fpr"]
    assert ("gaps", "amount") in [(one["kind"], one["column"]) for one in results["alerts"]]
    for training, monitoring in costs(consortium):
        assert training <= rho_of(4) and 0 < monitoring <= rho_of(2)
    with pytest.raises(fedfair.FedfairError, match="not consented"):
        consortium.run("monitor", saved, "--exact")


def test_exact_totals_are_the_pooled_ones_and_never_one_sites_own(tmp_path):
    model = federated(applicants(3000), clients=1).model
    model.save(saved := tmp_path / "model")
    frames = [applicants(900, seed).assign(week=np.arange(900) % 3) for seed in (1, 2, 3)]
    pooled = fedfair.monitor(model, pd.concat(frames), time="week")
    frames[0] = pd.concat([frames[0], applicants(300, 4).assign(week=3)])
    for rows in frames[1:]:
        rows["fraud"] = rows.fraud.mask(rows.week == 2)
    consortium = Consortium(tmp_path, frames, exact=True)
    results = consortium.run("monitor", saved, "--exact", "--time", "week")
    assert results["periods"][:2] == pooled["periods"][:2]
    assert results["overall"]["inputs"] == pooled["overall"]["inputs"]
    assert [one["name"] for one in results["periods"]] == ["0", "1", "2"]
    assert results["periods"][2]["labelled"] is None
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
