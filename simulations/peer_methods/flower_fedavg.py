"""Flower's FedAvg around a 64-32 MLP: the best of three learning rates, at its best round.

Its inputs are scaled by the pooled rows' quantiles, which real sites could not do unaided.
"""

from copy import deepcopy

import numpy as np
import torch
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler
from torch import nn

from fedfair.federation.in_process import InProcessGrid

RATES = [0.003, 0.001, 0.01]
_ROUNDS, _STEPS_AN_EPOCH = 15, 20


def run(rows):
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), rows.categorical),
        remainder=make_pipeline(
            SimpleImputer(strategy="median", add_indicator=True),
            QuantileTransformer(n_quantiles=200, random_state=rows.seed),
            StandardScaler(),
        ),
    ).fit(rows.train.matrix)

    def encoded(part):
        return torch.from_numpy(encoder.transform(part.matrix).astype(np.float32))

    sites = {
        node: (encoded(site), torch.tensor(site.labels, dtype=torch.float32))
        for node, site in enumerate(rows.sites, 2)
    }
    validation = encoded(rows.validation)
    torch.manual_seed(rows.seed)
    rounds = 3 if rows.quick else _ROUNDS
    nets = (net for rate in rows.budget(RATES) for net in _nets(sites, rate, rounds))
    best = rows.best(nets, lambda net, _: _score(net, validation))
    yield "tuned", _score(best, encoded(rows.test))


def _score(net, inputs):
    return net(inputs).detach().numpy()[:, 0]


def _nets(sites, rate, rounds):
    """The averaged net after each round of one local epoch."""
    width = next(iter(sites.values()))[0].shape[1]
    layers = nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 1)
    net, app, nets = nn.Sequential(*layers), ClientApp(), []

    @app.train()
    def train(message, context):
        inputs, labels = sites[context.node_id]
        net.load_state_dict(message.content["arrays"].to_torch_state_dict())
        optimizer = torch.optim.Adam(net.parameters(), rate, fused=True)
        for batch in torch.randperm(len(labels)).chunk(_STEPS_AN_EPOCH):
            optimizer.zero_grad()
            margins = net(inputs[batch])[:, 0]
            nn.functional.binary_cross_entropy_with_logits(margins, labels[batch]).backward()
            optimizer.step()
        metrics = MetricRecord({"num-examples": len(labels)})
        content = RecordDict({"arrays": ArrayRecord(net.state_dict()), "metrics": metrics})
        return Message(content, reply_to=message)

    def keep(_, arrays):
        nets.append(deepcopy(net))
        nets[-1].load_state_dict(arrays.to_torch_state_dict())

    grid, start = InProcessGrid(app, sites), ArrayRecord(net.state_dict())
    FedAvg(fraction_evaluate=0).start(grid, start, num_rounds=rounds, evaluate_fn=keep)
    return nets
