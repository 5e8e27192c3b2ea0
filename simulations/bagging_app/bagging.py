"""Flower's XGBoost bagging: each round, each site grows one tree on its own rows.

It is given every advantage: rows that are already encoded, and no evaluation round.
"""

import json
import time
from pathlib import Path

import numpy as np
import xgboost
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedXgbBagging

server = ServerApp()
client = ClientApp()


def grow(grid: Grid, rounds: int, sites: int, after_round=None) -> xgboost.Booster:
    strategy = FedXgbBagging(fraction_evaluate=0, min_train_nodes=sites, min_available_nodes=sites)
    empty = ArrayRecord([np.empty(0, np.uint8)])
    result = strategy.start(grid, empty, num_rounds=rounds, evaluate_fn=after_round)
    return xgboost.Booster(model_file=bytearray(result.arrays["0"].numpy().tobytes()))


def add_tree(message: Message, rows: xgboost.DMatrix, depth: int, eta: float) -> Message:
    so_far = bytearray(message.content["arrays"]["0"].numpy().tobytes())
    parameters = {"objective": "binary:logistic", "max_depth": depth, "eta": eta}
    grown = xgboost.train(parameters, rows, num_boost_round=1, xgb_model=so_far or None)
    tree = grown[grown.num_boosted_rounds() - 1 :].save_raw("json")
    content = {
        "arrays": ArrayRecord([np.frombuffer(tree, np.uint8)]),
        "metrics": MetricRecord({"num-examples": rows.num_row()}),
    }
    return Message(RecordDict(content), reply_to=message)


@server.main()
def main(grid: Grid, context: Context) -> None:
    config, ends = context.run_config, []
    grow(grid, config["rounds"], config["sites"], lambda *_: ends.append(time.monotonic()))
    Path(config["timings"]).write_text(json.dumps(np.diff(ends).tolist()))


@client.train()
def train(message: Message, context: Context) -> Message:
    rows = np.load(Path(context.node_config["site"]) / "encoded.npz")
    return add_tree(message, xgboost.DMatrix(rows["inputs"], rows["labels"]), depth=4, eta=0.1)
