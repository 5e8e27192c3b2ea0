"""How soon the MLP reaches an AUC, beside a Flower app written the usual way.

    python -m simulations.nets_vs_flower [--rows 300000] [--auc 0.87] [--quick]

Both train a 64-32 MLP on the same rows at the same sites, on the in-process Grid, and are scored
on the same validation rows. The usual app has Flower's FedAvg, a DataLoader, one local epoch of
Adam, and a model that is rebuilt for each message. Its rows are scaled beforehand and scored
centrally, both off the clock. fedfair's clock runs from the raw rows, and includes agreeing the
schema and the scaling, and scoring every round. Both are warmed up first.
"""

import argparse
import logging
import time
from contextlib import suppress

import numpy as np
import torch
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import fedfair
from fedfair.api.simulated_sites import SimulatedSites
from fedfair.fairness.method import Job, Method
from fedfair.federation.in_process import InProcessGrid, federate
from fedfair.models.model import Recipe
from fedfair.models.nets.modules import sequential
from fedfair.options.simulation import SiteOptions
from fedfair.training.nets.scaling import agree_scaling
from fedfair.training.nets.trainer import train
from fedfair.training.setup import set_up

USUAL_ROUNDS = 20


class Reached(Exception):
    """Ends a run at the target."""


class Race:
    """Notes the time and the AUC of each round."""

    def __init__(self, target):
        self.target, self.laps, self.started = target, [], time.perf_counter()

    def lap(self, auc_of):
        stopped = time.perf_counter()
        self.laps.append((stopped - self.started, auc_of()))
        self.started += time.perf_counter() - stopped
        if self.reached:
            raise Reached

    @property
    def reached(self):
        return self.laps[-1][1] >= self.target

    def __str__(self):
        seconds, best = self.laps[-1][0], max(auc for _, auc in self.laps)
        ending = "" if self.reached else ", short of the target"
        return f"{seconds:7.2f} s, {len(self.laps):3} rounds, AUC {best:.4f}{ending}"


def prepared_sites(rows, args):
    options, how = fedfair.Options(), SiteOptions(clients=args.clients, partition=args.partition)
    sites = SimulatedSites(rows, None, options, how).sites
    return sites, federate(set_up(options), sites)[0].prepared


def with_fedfair(rows, args):
    race = Race(args.auc)

    class Timed(Method):
        def penalty(self, snapshot):
            race.lap(snapshot.curve.auc)
            return 0.0

    sites, prepared = prepared_sites(rows, args)
    recipe = Recipe(model="mlp", fairness="none")
    job = Job(recipe, prepared.dataset, fedfair.Options(), prepared.counts)
    with suppress(Reached):
        federate(train(job, Timed(job)), sites)
    return race


def with_usual_app(rows, args, rounds=USUAL_ROUNDS):
    sites, prepared = prepared_sites(rows, args)
    scaling = federate(agree_scaling(prepared.dataset, "quantile"), sites)

    def tensors(site, name):
        part = prepared.dataset.part(site, name)
        inputs = scaling.inputs(scaling.of_part(part), np.arange(len(part)), np.float32)
        return torch.from_numpy(inputs), torch.from_numpy(part.labels.astype(np.float32))

    shards = {node: tensors(site, "train") for node, site in enumerate(sites, start=2)}
    shards = {node: shard for node, shard in shards.items() if len(shard[1])}
    held_out = [tensors(site, "validation") for site in sites]
    inputs, labels = (torch.cat(parts) for parts in zip(*held_out, strict=True))
    app, sizes = ClientApp(), (sum(scaling.widths), 64, 32, 1)

    def built(arrays):
        model = sequential(sizes)
        model.load_state_dict(arrays.to_torch_state_dict())
        return model

    @app.train()
    def one_epoch(message, context):
        model, shard = built(message.content["arrays"]), TensorDataset(*shards[context.node_id])
        optimiser, loss = torch.optim.Adam(model.parameters()), nn.BCEWithLogitsLoss()
        for batch, wanted in DataLoader(shard, batch_size=args.batch, shuffle=True):
            optimiser.zero_grad()
            loss(model(batch)[:, 0], wanted).backward()
            optimiser.step()
        metrics = MetricRecord({"num-examples": len(shard)})
        content = RecordDict({"arrays": ArrayRecord(model.state_dict()), "metrics": metrics})
        return Message(content, reply_to=message)

    def evaluate(server_round, arrays):
        if server_round:
            race.lap(lambda: roc_auc_score(labels, built(arrays)(inputs).detach()[:, 0]))

    torch.manual_seed(0)
    first, race = ArrayRecord(sequential(sizes).state_dict()), Race(args.auc)
    with suppress(Reached):
        strategy = FedAvg(fraction_evaluate=0.0)
        strategy.start(InProcessGrid(app, shards), first, rounds, evaluate_fn=evaluate)
    return race


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--auc", type=float, default=0.87)
    parser.add_argument("--clients", type=int, default=10)
    parser.add_argument("--partition", default="iid", help="or, say, dirichlet:0.5")
    parser.add_argument("--batch", type=int, default=32, help="the usual app's")
    parser.add_argument("--quick", action="store_true", help="only check that the script runs")
    args = parser.parse_args()
    if args.quick:
        args.rows, args.auc = 20_000, 0.75
    logging.getLogger("flwr").setLevel(logging.ERROR)

    few = fedfair.generate(5000)
    with_fedfair(few, args), with_usual_app(few, args, rounds=1)
    rows = fedfair.generate(args.rows)
    ours, usual = with_fedfair(rows, args), with_usual_app(rows, args)
    print(f"{args.rows:,} rows at {args.clients} sites ({args.partition}), to AUC {args.auc}")
    print(f"fedfair    {ours}\nusual app  {usual}")
    if ours.reached:
        times = usual.laps[-1][0] / ours.laps[-1][0]
        print(f"fedfair is {'' if usual.reached else 'over '}{times:.1f} times sooner")


if __name__ == "__main__":
    main()
