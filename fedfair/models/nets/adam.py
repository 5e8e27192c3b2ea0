"""The optimizer of the coordinator's steps and of the adversary's."""

import numpy as np

_MOMENTUM, _MEMORY = 0.7, 0.99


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
