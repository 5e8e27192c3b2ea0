"""What each input adds to a row's log-odds: SHAP for trees, and replacement for any other model."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fedfair.data.sites import Site
from fedfair.federation.questions import Exchange, Question, Sums, ask, together
from fedfair.models.model import Model
from fedfair.models.scorer import SCORES
from fedfair.models.trees.booster import Booster
from fedfair.schema.buckets import Buckets, Keys, descend, float_keys, key_floats
from fedfair.schema.edges import MAX_BINS, number_edges
from fedfair.schema.encoding import Encoding
from fedfair.schema.inputs import Input

TYPICAL_RANKS = (np.arange(8) + 0.5) / 8
"""Of the quantiles that stand for an input's typical values."""


class Background(NamedTuple):
    typical: np.ndarray
    """Evenly spaced quantiles by inputs. Missing values take their share of the places."""
    encoding: Encoding
    """The inputs with their own bin edges, and no transform."""


class InputKeys(Keys, family="evaluation"):
    inputs: tuple[Input, ...]

    def sorted_keys(self, site: Site) -> list[np.ndarray]:
        customers = site.customer_numbers
        return [
            float_keys(one.encode(one.column.read(site.table)), customers) for one in self.inputs
        ]


class CountMissing(Question, family="evaluation"):
    inputs: tuple[Input, ...]

    def answer(self, site: Site) -> Sums:
        missing = [np.isnan(one.encode(one.column.read(site.table))).sum() for one in self.inputs]
        return {"missing": np.array(missing), "rows": np.array([site.table.rows])}


def has_shap(model: Model) -> bool:
    """After a transform the trees' features are no longer the user's inputs."""
    return model.scorer.kind == Booster.kind and not model.encoding.transform


def agree_background(inputs: tuple[Input, ...]) -> Exchange[Background]:
    def crowded(buckets: Buckets) -> np.ndarray:
        return buckets.counts > buckets.counts.sum() / (2 * MAX_BINS)

    found, total = yield from together(
        descend(InputKeys(inputs=inputs), len(inputs), (12, 5, 5, 5, 5), partial(map, crowded)),
        ask(CountMissing(inputs=inputs)),
    )
    typical, edges = [], []
    for buckets, missing in zip(found, total["missing"] / total["rows"], strict=True):
        reached = np.cumsum(buckets.counts) / max(buckets.counts.sum(), 1) * (1 - missing)
        values = key_floats(buckets.starts, np.float32)
        typical.append(np.append(values, np.nan)[np.searchsorted(reached, TYPICAL_RANKS)])
        edges.append(number_edges(buckets))
    return Background(
        np.array(typical, np.float32).T.copy(), Encoding(inputs=inputs, edges=np.array(edges))
    )


def as_booster(model: Model) -> Model:
    """The model as it is saved. Its trees are then exported once, not once for each use."""
    if model.scorer.kind != Booster.kind or isinstance(model.scorer, Booster):
        return model
    return model.but(scorer=Booster.saved_from(model.scorer, model.encoding))


def shap_values(model: Model, inputs: np.ndarray) -> np.ndarray:
    booster = as_booster(model).scorer
    assert isinstance(booster, Booster)
    return booster.shap_values(inputs)


def replacement_effects(model: Model, inputs: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The fall in each row's log-odds when one input at a time takes its value in `others`."""
    others = np.broadcast_to(others, inputs.shape)
    own, effects = _log_odds(model, inputs), np.zeros(inputs.shape)
    differs = (inputs != others) & ~(np.isnan(inputs) & np.isnan(others))
    for index in np.flatnonzero(differs.any(axis=0)):
        rows = differs[:, index]
        changed = inputs[rows]
        changed[:, index] = others[rows, index]
        effects[rows, index] = own[rows] - _log_odds(model, changed)
    return effects


def _log_odds(model: Model, inputs: np.ndarray) -> np.ndarray:
    scores = model.score_inputs(inputs).astype(np.float64).clip(SCORES[0], SCORES[-1])
    return np.log(scores / (1 - scores))
