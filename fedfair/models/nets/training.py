"""Train a net: in each round the sites take steps from the same weights, which then move."""

from typing import NamedTuple

import numpy as np

from fedfair.fairness.method import Job, Method
from fedfair.federation.questions import Exchange, Sums, ask, together
from fedfair.models.monitor import Monitor
from fedfair.models.nets.aggregation import Adam
from fedfair.models.nets.local import Pressure, Standing, TakeSteps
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


class NetMethod(Method):
    """A fairness method that reaches into the sites' steps."""

    def pressure(self) -> Pressure | None:
        """What to add to the loss in the next round."""
        return None

    def standing(self) -> Standing | None:
        """How sites weigh themselves in the next round."""
        return None

    def hear(self, total: Sums) -> None:
        """Learn from the sums that `standing` added to the round's total."""


def train(job: Job, method: Method) -> Exchange[Scorer]:
    options, family = job.options, job.recipe.model
    tuning, counts = TUNINGS[family], job.counts[0].sum(axis=0)
    hooks = method if isinstance(method, NetMethod) else NetMethod(job)
    prior = float(np.log(counts[1] / counts[0]))
    scaling = yield from agree_scaling(job.dataset, options.scaling)
    network = network_of(family, scaling.widths, None)
    net = Net(family=family, scaling=scaling, weights=network.initial(options.seed), offset=prior)

    chances = np.minimum(np.maximum(tuning.sample / 2, tuning.sample - counts[::-1]) / counts, 1)
    adam = Adam(network.size) if options.aggregation == "fedadam" else None
    monitor = Monitor(job, method, _PATIENCE)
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
