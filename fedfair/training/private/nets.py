"""Private logistic regression and MLP: one clipped gradient a round, over a fixed sample."""

import math

import numpy as np

from fedfair import progress
from fedfair.data.sites import Site
from fedfair.errors import refusal
from fedfair.evaluation.noisy.bands import PartLogOdds, count_bands
from fedfair.fairness.method import Job, LossTerm, Method
from fedfair.federation.questions import Exchange, together
from fedfair.models.nets.adam import Adam
from fedfair.models.nets.dense import Dense
from fedfair.models.nets.net import Net, network_of
from fedfair.models.nets.network import one_thread
from fedfair.privacy.accounting import Scope
from fedfair.privacy.bounds import Bounded, Contributions, Products, RowVectors
from fedfair.privacy.budget import Budget
from fedfair.training.nets.scaling import scaling_from
from fedfair.training.private.boosting import balanced_sample
from fedfair.training.private.preparation import Outline, Sample

_ROUNDS, _CLIP, _COMMON, _COMMON_EACH = 56, 0.7, 30_000, 6
_RATES, _DECAY, _SLOWING = {"logistic": 0.08, "mlp": 0.05}, {"logistic": 0.2, "mlp": 1.0}, 3
_WATCHING = 0.2
_RUNGS = (3, 2, 1.2, 0.5, 0, -0.6, -1.4)


class SumNetGradients(Bounded, family="nets"):
    """Each row's derivative is scaled to length 1, so that clipping cuts no kind of row more."""

    sample: Sample
    net: Net
    loss_term: LossTerm | None
    term_weights: tuple[float, float]
    """By label."""

    @property
    def scope(self) -> Scope:
        return self.sample.scope

    def contributions(self, site: Site) -> Contributions:
        net, (part, positions) = self.net, self.sample.at(site)
        if not isinstance(network := net.network, Dense):
            raise refusal("Only logistic and mlp have a bound for each row.")
        rows = np.arange(len(part))
        inputs = part.derived(
            "net inputs",
            net.scaling.digest,
            lambda: net.scaling.inputs(net.scaling.of_part(part), rows, np.float32),
        )
        with one_thread():
            outputs, factors = network.factors(net.weights, inputs)
        log_odds = outputs.astype(np.float64) + net.offset
        in_sample = log_odds + np.log(self.sample.chances[1] / self.sample.chances[0])
        slopes = (1 + np.tanh(in_sample / 2)) / 2 - part.labels
        if self.loss_term:
            weights = np.array(self.term_weights)[part.labels]
            slopes += weights * self.loss_term.slopes(log_odds, part, rows)
        slopes *= self.sample.weights(site)
        slopes /= np.sqrt(sum(Products(*one).squares() for one in factors))
        vectors: dict[str, RowVectors] = {
            str(layer): Products(back * slopes[:, None].astype(np.float32), read)
            for layer, (back, read) in enumerate(factors)
        }
        return Contributions(positions, vectors)


def train_net(outline: Outline, job: Job, method: Method, budget: Budget) -> Exchange[Net]:
    """A method that steers sees noisy bands of the training rows' scores in each round."""
    family, rounds = job.recipe.model, job.options.rounds or _ROUNDS
    sample = balanced_sample(outline, _COMMON, _COMMON_EACH)
    scaling = scaling_from(outline.dataset.encoding, outline.bins, "quantile")
    network, rows = network_of(family, scaling.widths, None), outline.rows * sample.chances
    net = Net.model_validate(
        {
            "family": family,
            "scaling": scaling,
            "weights": network.initial(job.options.seed),
            "offset": math.log(outline.rows[1] / outline.rows[0]),
        }
    )
    watched = type(method).steer is not Method.steer
    learning = budget.part((1 - _WATCHING * watched) / rounds)
    watching = budget.part(_WATCHING / rounds)
    rates, adam = _RATES[family] / np.sqrt((network.fan_ins / 64).clip(1)), Adam(network.size)
    clip, kept = _CLIP * outline.burst(rows.argmin()), []
    cuts = (net.offset + np.linspace(-1, 1, 7)).tolist()
    for done in range(rounds):
        progress.step(f"round {done + 1} of {rounds}")
        fields = {
            "sample": sample,
            "net": net,
            "loss_term": method.loss_term(),
            "term_weights": (2 * rows[::-1] / rows.sum()).tolist(),
        }
        asking: list[Exchange] = [learning.spend_on(SumNetGradients, clip, **fields)]
        if watched and done:
            scored = PartLogOdds(dataset=outline.dataset, part="train", scorer=net)
            asking.append(count_bands(scored, cuts, watching, range(len(job.constraints))))
        total, *counted = yield from together(*asking)
        for bands in counted:
            method.steer(snapshot := bands.snapshot())
            cuts = bands.ladder(snapshot.curve.fpr_at(job.options), _RUNGS)
        layers = [total[str(layer)] for layer in range(len(total))]
        gradient = np.concatenate(
            [part.ravel() for one in layers for part in (one[:, :-1], one[:, -1])]
        )
        step = adam.step(gradient) + _DECAY[family] * network.decayed * net.weights
        pace = method.pace() / (1 + _SLOWING * done / rounds)
        net = net.but(weights=(net.weights - rates * pace * step).astype(np.float32))
        kept.append(net.weights)
    return net.but(weights=np.mean(kept[2 * rounds // 3 :], axis=0))
