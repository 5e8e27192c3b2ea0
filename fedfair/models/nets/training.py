"""Train a net: in each round the sites take steps from the same weights, which then move."""

from typing import NamedTuple

import numpy as np

from fedfair.evaluation.snapshot import CountScores, Snapshot
from fedfair.fairness.method import Job, Method
from fedfair.federation.questions import Exchange, ask, together
from fedfair.models.monitor import Monitor
from fedfair.models.nets import own
from fedfair.models.nets.aggregation import Adam
from fedfair.models.nets.hooks import NetMethod
from fedfair.models.nets.local import TakeSteps
from fedfair.models.nets.net import Net, network_of
from fedfair.models.nets.scaling import agree_scaling
from fedfair.models.scorer import Scorer


class Tuning(NamedTuple):
    adam_rate: float
    decay: float
    sample: int
    """Rows in a round, over all sites."""


TUNINGS = {
    "logistic": Tuning(0.1, 0.0, 32_000),
    "mlp": Tuning(0.02, 0.5, 16_000),
    "resnet": Tuning(0.01, 0.5, 8_000),
    "ft-transformer": Tuning(0.02, 0.1, 4_000),
    "own": Tuning(0.02, 0.1, 16_000),
}
_ROUNDS, _PATIENCE = 150, 15
_STEPS, _RATE = 4, 0.05
_AVG_STEPS, _AVG_RATE, _PROXIMAL = 16, 0.2, 0.1
_SLOW = 20


def train(job: Job, method: Method) -> Exchange[Scorer]:
    options, family = job.options, job.recipe.model
    tuning, counts = TUNINGS[family], job.counts[0].sum(axis=0)
    hooks = method if isinstance(method, NetMethod) else NetMethod(job)
    prior = float(np.log(counts[1] / counts[0]))
    net = yield from _untrained(job, prior)
    network = net.network

    chances = np.minimum(np.maximum(tuning.sample / 2, tuning.sample - counts[::-1]) / counts, 1)
    adam = Adam(network.size) if options.aggregation == "fedadam" else None
    monitor = Monitor(job, method, options.rounds or _PATIENCE)
    for done in range(options.rounds or _ROUNDS):
        slowing = (1 + done / _SLOW) ** -1
        question = TakeSteps(
            dataset=job.dataset,
            net=net,
            weighting=method.weighting(),
            pressure=hooks.pressure(),
            standing=hooks.standing(),
            salt=options.seed << 24 | done,
            chances=chances.tolist(),
            label_weights=(0.5 / (chances * counts)).tolist(),
            prior=prior,
            steps=_STEPS if adam else _AVG_STEPS,
            rate=(_RATE if adam else _AVG_RATE) * slowing,
            proximal=_PROXIMAL if options.aggregation == "fedprox" else 0,
            device=options.device,
        )
        if done:
            total, _ = yield from together(ask(question), monitor.watch(net))
        else:
            total = yield from ask(question)
        if monitor.done:
            return monitor.best()
        hooks.hear(total)
        change = total["change"] / max(total["share"][0], 1)
        if adam:
            shrink = tuning.decay * network.decayed * net.weights
            change = tuning.adam_rate * slowing * (adam.step(change / question.rate) - shrink)
        net = net.but(weights=(net.weights + change).astype(np.float32))
    yield from monitor.watch(net)
    return monitor.best()


def _untrained(job: Job, prior: float) -> Exchange[Net]:
    options, family = job.options, job.recipe.model
    module = options.module if family == own.FAMILY else None
    wide = not (family == own.FAMILY and own.is_built(module))
    scaling = yield from agree_scaling(job.dataset, options.scaling, wide=wide)
    weights = network_of(family, scaling.widths, module).initial(options.seed)
    net = Net(family=family, module=module, scaling=scaling, weights=weights)
    if not module:
        return net.but(offset=prior)
    # The user's module may be pretrained, so the offset is whatever its scores still lack.
    total = yield from ask(CountScores(dataset=job.dataset, scorer=net, parts=("train",)))
    snapshot, offsets = Snapshot(total["train"]), np.arange(-16, 16, 0.125)
    return net.but(offset=min(offsets.tolist(), key=lambda offset: snapshot.loss(1, offset)))
