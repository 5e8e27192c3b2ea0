"""Logistic regression and the MLP."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from fedfair.models.nets.network import Gradient, Network, Slopes, one_thread

_REACH, _STEEPNESS = 2.5, 6
"""Both over the root of the number of inputs: the furthest kink, and the slope beyond a kink."""


class Dense(Network):
    """Linear layers with ReLU between them.

    On a CPU it is in NumPy, as at these sizes a step costs less than torch's bookkeeping for it.
    The tensors are named as in the matching `torch.nn.Sequential`.
    """

    def __init__(self, *sizes: int) -> None:
        self._sizes, self.shapes = sizes, {}
        for layer, (reads, writes) in enumerate(pairwise(sizes)):
            self.head = f"{2 * layer}.weight"
            self.shapes |= {self.head: (writes, reads), f"{2 * layer}.bias": (writes,)}
        self.chunk_rows = max(16, min(1024, (1 << 22) // sizes[0]))

    def initial(self, seed: int) -> np.ndarray:
        rng, weights = np.random.default_rng(seed), np.zeros(self.size, np.float32)
        for matrix, _ in self._layers(weights)[:-1]:
            matrix[:] = rng.uniform(-1, 1, matrix.shape) * np.sqrt(3 / matrix.shape[1])
        return weights

    def initial_for_rows(self, seed: int) -> np.ndarray:
        """For inputs of about a standard normal, each first unit starts on a tail of its own.

        From the origin, kinks take hundreds of rounds to reach a small region. Among many inputs
        a random direction meets no such region, so there the start is near that of `initial`.
        """
        weights = self.initial(seed)
        for matrix, bias in self._layers(weights)[:-1][:1]:
            root = np.sqrt(matrix.shape[1])
            slope = max(_STEEPNESS / root, 1)
            matrix *= slope / np.linalg.norm(matrix, axis=1, keepdims=True)
            bias[:] = -slope * np.linspace(0, _REACH / root, len(bias))
        return weights

    def later_layers(self) -> list[np.ndarray]:
        """For each layer but the first, its places in the flat vector: units by inputs and bias."""
        return [np.column_stack(layer) for layer in self._layers(np.arange(self.size))[1:]]

    def outputs(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return _forward(self._layers(weights.astype(np.float64)), inputs)[-1]

    def hidden(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return _forward(self._layers(weights.astype(np.float64)), inputs)[-2]

    def factors(
        self, weights: np.ndarray, inputs: np.ndarray
    ) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
        """The outputs, and for each layer the two factors of their derivative by its weights.

        The second ends in a 1, for the bias.
        """
        layers, ones = self._layers(weights), np.ones((len(inputs), 1), np.float32)
        *read, outputs = _forward(layers, inputs)
        backs = [ones]
        for layer in range(len(layers) - 1, 0, -1):
            backs.insert(0, np.dot(backs[0], layers[layer][0]) * (read[layer] > 0))
        return outputs[:, 0], [
            (back, np.hstack([own, ones])) for back, own in zip(backs, read, strict=True)
        ]

    def training(self, seed: int, device: str) -> AbstractContextManager[Gradient]:
        return self._in_numpy() if device == "cpu" else self._in_torch.training(seed, device)

    @cached_property
    def _in_torch(self) -> Network:
        from fedfair.models.nets.modules import sequential
        from fedfair.models.nets.torch_network import TorchNetwork

        return TorchNetwork(partial(sequential, self._sizes), self._sizes[0])

    @contextmanager
    def _in_numpy(self) -> Iterator[Gradient]:
        total = np.empty(self.size, np.float32)
        into = self._layers(total)

        def gradient(weights: np.ndarray, inputs: np.ndarray, slopes: Slopes) -> np.ndarray:
            layers = self._layers(weights)
            *read, outputs = _forward(layers, inputs)
            back = slopes(outputs)
            for layer in reversed(range(len(layers))):
                np.dot(back.T, read[layer], out=into[layer][0])
                np.dot(np.ones(len(back), np.float32), back, out=into[layer][1])
                if layer:
                    back = np.dot(back, layers[layer][0])
                    back *= read[layer] > 0
            return total

        with one_thread():
            yield gradient

    def _layers(self, weights: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        tensors = list(self.tensors(weights).values())
        return list(zip(tensors[::2], tensors[1::2], strict=True))


def _forward(layers: list[tuple[np.ndarray, np.ndarray]], inputs: np.ndarray) -> list[np.ndarray]:
    values = [inputs]
    for matrix, bias in layers:
        if len(values) > 1:
            np.maximum(values[-1], 0, out=values[-1])
        values.append(np.dot(values[-1], matrix.T))
        values[-1] += bias
    return values
