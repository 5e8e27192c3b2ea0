"""The same apps under `flwr run`, on Flower's own SuperLink and SuperNodes."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import fedfair
from simulations.processes import Programs, wait_until
from tests.deployment.folders import model_files, new_consortium

APP = Path(__file__).parents[2] / "server" / "flower-app"
SHORT_PAUSES = {
    "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent / "impatient"), *sys.path]),
    "FLWR_SUPEREXEC_TASK_POLL_INTERVAL": "0.2",
}
OPTIONS = {"label": "fraud", "model": "logistic", "fairness": "none", "rounds": 1}


def rows(count, seed):
    """Amounts so far apart that one round finds their bins: a stock round takes seconds."""
    rng = np.random.default_rng(seed)
    fraud = rng.integers(2, size=count)
    amount = 10 ** (4 * rng.normal(size=count) + 8 * fraud)
    return pd.DataFrame({"amount": amount, "noise": rng.normal(size=count), "fraud": fraud})


def figures(out):
    (run,) = json.loads((out / "results.json").read_text())["runs"]
    return run["test"]


def test_stock_flower_trains_the_simulated_model(tmp_path):
    # A stock node starts Python anew for every message, so each further site costs a minute.
    hub, sites = new_consortium(tmp_path, [rows(210, seed=1)], min_sites=1)
    out, simulated = tmp_path / "out", tmp_path / "simulated"
    flags = " ".join(f"--{name} {value}" for name, value in OPTIONS.items())
    command = f'command="train {hub.folder} --exact {flags} --no-report --out {out}"'
    with Programs(tmp_path, **SHORT_PAUSES) as programs:
        stock = programs.stock_flower(hub, sites)
        run = programs.start("flwr", "run", APP, "stock", "--stream", "--run-config", command)
        files = [site.files[0] for site in sites]
        fedfair.simulate(files, **OPTIONS, clients=1, arms="federated", report=False, out=simulated)
        wait_until((out / "results.json").exists, run, *stock)

    assert model_files(out) == model_files(simulated)
    assert figures(out) == figures(simulated)
    new = rows(2000, seed=3)
    auc = roc_auc_score(new.fraud, fedfair.load(out).predict_proba(new)[:, 1])
    assert auc > roc_auc_score(new.fraud, new.amount) - 0.12  # One step gets most of the way.
    for site in sites:
        (kept,) = site.path.glob("runs/*")
        assert model_files(kept).items() <= model_files(out).items()
        assert site.roster() == hub.roster
        assert "masked_sums" in (site.path / "audit.jsonl").read_text()
