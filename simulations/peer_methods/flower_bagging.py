"""Flower's FedXgbBagging: the best of four settings, at its best round."""

import xgboost
from flwr.clientapp import ClientApp

from fedfair.federation.in_process import InProcessGrid
from simulations.bagging_app.bagging import add_tree, grow

SETTINGS = [(4, 0.1), (4, 0.2), (3, 0.2), (6, 0.1)]
"""Depth and rate."""
_ROUNDS, _CHECK_EVERY = 30, 5


def run(rows):
    models = (model for setting in rows.budget(SETTINGS) for model in _models(rows, *setting))
    yield "tuned", rows.best(models, _score).inplace_predict(rows.test.matrix)


def _score(model, matrix):
    return model.inplace_predict(matrix)


def _models(rows, depth, eta):
    sites = {
        node: xgboost.DMatrix(site.matrix, site.labels) for node, site in enumerate(rows.sites, 2)
    }
    app, models = ClientApp(), []

    @app.train()
    def train(message, context):
        return add_tree(message, sites[context.node_id], depth, eta)

    def keep(number, arrays):
        if number and number % _CHECK_EVERY == 0:
            models.append(xgboost.Booster(model_file=bytearray(arrays["0"].numpy().tobytes())))

    grow(InProcessGrid(app, sites), 10 if rows.quick else _ROUNDS, len(sites), keep)
    return models
