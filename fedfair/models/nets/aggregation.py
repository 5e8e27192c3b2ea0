"""What the coordinator does with the sites' mean change: FedAvg, FedProx or FedAdam."""

import numpy as np

from fedfair.options import Options

_MOMENTUM, _MEMORY = 0.7, 0.99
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


class Adam:
    """Adam's steps along a series of directions. On sites' changes it is FedAdam (Reddi 2021)."""

    def __init__(self, size: int) -> None:
        self._mean, self._square, self._steps = np.zeros(size), np.zeros(size), 0

    def step(self, direction: np.ndarray) -> np.ndarray:
        """A step of the order of 1 in each weight."""
        self._steps += 1
        self._mean += (1 - _MOMENTUM) * (direction - self._mean)
        self._square += (1 - _MEMORY) * (np.square(direction, dtype=np.float64) - self._square)
        size = np.sqrt(self._square / (1 - _MEMORY**self._steps))
        floor = 0.1 * size.mean() + 1e-30
        return self._mean / (1 - _MOMENTUM**self._steps) / (size + floor)
