"""What the coordinator does with the sites' mean change: FedAvg, FedProx or FedAdam."""

from collections.abc import Sequence

import numpy as np

from fedfair.models.nets.adam import Adam
from fedfair.models.nets.network import one_thread
from fedfair.options import Options

_AVERAGED_STEPS, _AVERAGED_RATE, _PROXIMAL = 16, 0.2, 0.5
_ADAM_REACH = 0.05
"""The local rate times the local steps. Adam sets the length, so a short reach only cuts drift."""
_MEMORY, _UNIT_FLOOR, _AXIS_FLOOR = 0.99, 0.1, 0.01


class Whitening:
    """Steps for one layer that are alike along each principal axis (one-sided Shampoo).

    Hidden units rise and fall together, and a small region shows only in their slight
    differences. Steps that are scaled weight by weight hardly move along those.
    There is no momentum, as an adversary would take longer to catch up.
    """

    def __init__(self, units: int, reads: int) -> None:
        self._by_unit, self._by_input = np.zeros((units, 1)), np.zeros((reads, reads))
        self._steps = 0

    def step(self, direction: np.ndarray) -> np.ndarray:
        """`direction` is units by what they read."""
        self._steps += 1
        seen = 1 - _MEMORY**self._steps
        # Units take alike steps too, or the weak ones would decay away.
        self._by_unit += (1 - _MEMORY) * (np.square(direction).mean(1)[:, None] - self._by_unit)
        sizes = np.sqrt(self._by_unit / seen)
        direction = direction * sizes.mean() / _floored(sizes, _UNIT_FLOOR)
        with one_thread():
            square = direction.T @ direction / len(direction)
            self._by_input += (1 - _MEMORY) * (square - self._by_input)
            variances, axes = np.linalg.eigh(self._by_input / seen)
            return direction @ axes / _floored(np.sqrt(variances.clip(0)), _AXIS_FLOOR) @ axes.T


def _floored(sizes: np.ndarray, share: float) -> np.ndarray:
    return sizes + share * sizes.mean() + 1e-30


class Aggregation:
    """How sites step, and how their mean change moves the weights. `pace` falls from 1."""

    def __init__(
        self,
        options: Options,
        adam_rates: np.ndarray,
        weight_decay: np.ndarray,
        whitened: Sequence[np.ndarray],
    ) -> None:
        """`whitened` has the places of each layer that takes whitened steps in place of Adam's."""
        self._layers = [(places, Whitening(*places.shape)) for places in whitened]
        self._rest = np.ones(len(weight_decay), bool)
        for places in whitened:
            self._rest[places] = False
        self._adam = Adam(int(self._rest.sum())) if options.aggregation == "fedadam" else None
        self._adam_rates, self._weight_decay = adam_rates, weight_decay
        self.local_steps = options.local_steps or (1 if self._adam else _AVERAGED_STEPS)
        self.proximal = _PROXIMAL if options.aggregation == "fedprox" else 0.0

    def local_rate(self, pace: float) -> float:
        return _ADAM_REACH / self.local_steps if self._adam else _AVERAGED_RATE * pace

    def moved(self, weights: np.ndarray, change: np.ndarray, pace: float) -> np.ndarray:
        if self._adam:
            step = np.empty(len(weights))
            step[self._rest] = self._adam.step(change[self._rest])
            for places, whitening in self._layers:
                step[places] = whitening.step(change[places])
            change = self._adam_rates * pace * (step - self._weight_decay * weights)
        return (weights + change).astype(np.float32)
