"""The same apps under `flwr run`, on Flower's own SuperLink and SuperNodes."""

from pathlib import Path

import pandas as pd

from simulations.processes import Programs, wait_until
from tests.deployment.folders import new_consortium

APP = Path(__file__).parents[2] / "server" / "flower-app"


def test_stock_flower_carries_the_roll_call_the_check_and_a_masked_sum(tmp_path):
    """A stock round takes seconds, so the run is one that its first total brings to an end."""
    frames = [pd.DataFrame({"amount": range(rows), "fraud": 0}) for rows in (20, 17)]
    hub, sites = new_consortium(tmp_path, frames, min_sites=2)
    command = f'command="train {hub.folder} --label fraud --out {tmp_path / "out"}"'
    with Programs(tmp_path) as programs:
        stock = programs.stock_flower(hub, sites)
        run = programs.start("flwr", "run", APP, "stock", "--stream", "--run-config", command)
        wait_until(lambda: "0 rows are positive and 37 negative" in run.output, run, *stock)
    for site in sites:
        assert site.roster() == hub.roster
        assert "masked_sums" in (site.path / "audit.jsonl").read_text()
