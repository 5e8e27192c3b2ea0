"""Train a net: in each round the sites take steps from the same weights, which then move."""

from typing import NamedTuple, cast

import numpy as np

from fedfair.evaluation.snapshot import take_snapshots
from fedfair.fairness.method import Job, Method
from fedfair.federation.questions import Exchange, ask, together
from fedfair.models.nets import own
from fedfair.models.nets.dense import Dense
from fedfair.models.nets.net import Family, Net, network_of
from fedfair.models.scorer import Scorer
from fedfair.options import Options
from fedfair.training.nets.aggregation import Aggregation
from fedfair.training.nets.local import TakeSteps
from fedfair.training.nets.scaling import agree_scaling
from fedfair.training.stopping import EarlyStopping


class Tuning(NamedTuple):
    adam_rate: float
    """For a layer that reads up to `fan_in` values. A wider one takes shorter steps."""
    fan_in: int
    weight_decay: float
    sample: int
    """Rows in a round, over all sites."""
    slowing: float = 8
    """The last round's step is 1 / (1 + this) of the first's."""
    inputs: int = 1
    """With fewer, there is less noise to fit, and the decay shrinks in proportion."""


TUNINGS = {
    "logistic": Tuning(0.15, 64, 0.0, 32_000),
    "mlp": Tuning(0.035, 64, 1.0, 16_000, slowing=3, inputs=12),
    "resnet": Tuning(0.015, 128, 1.0, 8_000),
    "ft-transformer": Tuning(0.025, 64, 0.1, 3_000),
    "own": Tuning(0.1, 4, 0.1, 16_000),
}
_ROUNDS, _PATIENCE, _LAG = 160, 20, 3


def train(job: Job, method: Method) -> Exchange[Scorer]:
    options, tuning, counts = job.options, TUNINGS[job.recipe.model], job.labels[0]
    prior, rounds = float(np.log(job.masses[1] / job.masses[0])), options.rounds or _ROUNDS
    job.lag = _LAG
    net = yield from _untrained(job, prior)
    # Half of the sample for each label, and what the rarer cannot fill goes to the other.
    chances = np.minimum(np.maximum(tuning.sample / 2, tuning.sample - counts[::-1]) / counts, 1)
    aggregation = _aggregation(options, tuning, net)
    stopping = EarlyStopping(job, method, options.rounds or _PATIENCE)

    for done in range(rounds):
        pace = method.pace() / (1 + tuning.slowing * done / rounds)
        question = TakeSteps(
            dataset=job.dataset,
            net=net,
            weighting=method.weighting(),
            loss_term=method.loss_term(),
            site_weight=method.site_weight(),
            salt=options.seed << 24 | done,
            chances=chances.tolist(),
            label_weights=(0.5 / (chances * counts)).tolist(),
            prior=prior,
            steps=aggregation.local_steps,
            rate=aggregation.local_rate(pace),
            proximal=aggregation.proximal,
            device=options.device,
        )
        if done or net.module:  # The user's module may be at its best as it came.
            total, _ = yield from together(ask(question), stopping.watch(net))
        else:
            total = yield from ask(question)
        if stopping.done:
            return stopping.best()
        method.read_totals(total)
        change = total["change"] / max(total["share"][0], 1)
        net = net.but(weights=aggregation.moved(net.weights, change, pace))
    yield from stopping.watch(net)
    return stopping.best()


def _aggregation(options: Options, tuning: Tuning, net: Net) -> Aggregation:
    network = net.network
    rates = tuning.adam_rate / np.sqrt((network.fan_ins / tuning.fan_in).clip(1))
    decay = tuning.weight_decay * min(1, sum(net.scaling.widths) / tuning.inputs)
    # A longer run is asked for to fit finer structure, which the usual decay would smooth away.
    decay *= min(1, _ROUNDS / (options.rounds or _ROUNDS)) ** 2
    # Whitening the first layer too would magnify the noise in rare or redundant columns.
    whitened = network.later_layers() if isinstance(network, Dense) else []
    return Aggregation(options, rates, decay * network.decayed, whitened)


def _untrained(job: Job, prior: float) -> Exchange[Net]:
    options, family = job.options, job.recipe.model
    module = options.module if family == own.FAMILY else None
    wide = not (family == own.FAMILY and own.is_built(module))
    scaling = yield from agree_scaling(job.dataset, options.scaling, wide=wide)
    network = network_of(family, scaling.widths, module)
    initial = network.initial_for_rows if isinstance(network, Dense) else network.initial
    weights = initial(options.seed)
    net = Net(family=cast(Family, family), module=module, scaling=scaling, weights=weights)
    if not module:
        return net.but(offset=prior)
    # The user's module may be pretrained, so the offset is whatever its scores still lack.
    (snapshot,) = yield from take_snapshots(job.dataset, net, "train")
    offsets = np.arange(-16, 16, 0.125)
    return net.but(offset=min(offsets.tolist(), key=lambda offset: snapshot.loss(1, offset)))
