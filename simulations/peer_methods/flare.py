"""NVIDIA FLARE's histogram XGBoost, in FLARE's simulator, with the tuned XGBoost's settings.

FLARE listens on every interface, so it runs in a Linux network namespace that has loopback alone.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import xgboost
from nvflare.app_opt.xgboost.histogram_based_v2.csv_data_loader import CSVDataLoader
from nvflare.app_opt.xgboost.histogram_based_v2.fed_controller import XGBFedController
from nvflare.app_opt.xgboost.histogram_based_v2.fed_executor import FedXGBHistogramExecutor
from nvflare.job_config.api import FedJob

from simulations.peer_methods import pooled_xgboost

_ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
_LOOPBACK_UP = ["sh", "-c", 'ip link set lo up && "$@"', "sh"]
_SIMULATOR = [sys.executable, "-m", "nvflare.private.fed.app.simulator.simulator"]
_SECONDS = 1800


def run(rows):
    if not xgboost.build_info()["USE_FEDERATED"]:
        raise ImportError("this XGBoost has no federated plugin; install xgboost, not xgboost-cpu")
    tuned = pooled_xgboost.tuned(rows)
    names = [*pooled_xgboost.FIXED, *pooled_xgboost.SETTINGS[0], "objective", "random_state"]
    parameters = {name: tuned.get_params()[name] for name in names} | {"nthread": 1}
    trees = 5 if rows.quick else tuned.best_iteration + 1
    job = FedJob(name="histogram", min_clients=len(rows.sites))
    job.to_server(XGBFedController(trees, 0, False, parameters, {"enable_explainability": False}))

    with tempfile.TemporaryDirectory() as scratch:
        folder, sites = Path(scratch), [f"site-{n + 1}" for n in range(len(rows.sites))]
        for name, site in zip(sites, rows.sites, strict=True):
            (folder / name).mkdir()
            table = np.column_stack([site.labels, site.matrix])
            np.savetxt(folder / name / "train.csv", table, "%.9g", ",")
            # FLARE only logs its figures on these, as the number of trees is already chosen.
            np.savetxt(folder / name / "valid.csv", table[:100], "%.9g", ",")
            job.to(FedXGBHistogramExecutor(data_loader_id="rows"), name)
            job.to(CSVDataLoader(scratch), name, id="rows")
        job.export_job(scratch)
        arguments = ["histogram", "-w", "workspace", "-c", ",".join(sites), "-t", str(len(sites))]
        ended = subprocess.run(
            [*_ISOLATED, *_LOOPBACK_UP, *_SIMULATOR, *arguments],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=_SECONDS,
        )
        saved = next(folder.glob("workspace/**/model.json"), None)
        if saved is None:
            raise RuntimeError(f"it saved no model, and ended with: {ended.stdout[-300:]}")
        yield "tuned", xgboost.Booster(model_file=saved).inplace_predict(rows.test.matrix)
