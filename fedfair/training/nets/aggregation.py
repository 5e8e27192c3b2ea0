"""What the coordinator does with the sites' mean change: FedAvg, FedProx or FedAdam."""

import numpy as np

from fedfair.models.nets.adam import Adam
from fedfair.options import Options

_AVERAGED_STEPS, _AVERAGED_RATE, _PROXIMAL = 16, 0.2, 0.5
_ADAM_REACH = 0.05
"""The local rate times the local steps. Adam sets the length, so a short reach only cuts drift."""


class Aggregation:
    """How sites step, and how their mean change moves the weights. `pace` falls from 1."""

    def __init__(self, options: Options, adam_rates: np.ndarray, weight_decay: np.ndarray) -> None:
        self._adam = Adam(len(weight_decay)) if options.aggregation == "fedadam" else None
        self._adam_rates, self._weight_decay = adam_rates, weight_decay
        self.local_steps = options.local_steps or (1 if self._adam else _AVERAGED_STEPS)
        self.proximal = _PROXIMAL if options.aggregation == "fedprox" else 0.0

    def local_rate(self, pace: float) -> float:
        return _ADAM_REACH / self.local_steps if self._adam else _AVERAGED_RATE * pace

    def moved(self, weights: np.ndarray, change: np.ndarray, pace: float) -> np.ndarray:
        if self._adam:
            step = self._adam.step(change) - self._weight_decay * weights
            change = self._adam_rates * pace * step
        return (weights + change).astype(np.float32)
