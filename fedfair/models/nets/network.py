"""What training needs of a network. Its weights are one flat float32 vector, held by the caller."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, cached_property, partial
from itertools import accumulate, pairwise
from typing import TypeAlias

import numpy as np
from threadpoolctl import ThreadpoolController

Slopes: TypeAlias = Callable[[np.ndarray], np.ndarray]
"""From a batch's outputs to the derivative of the loss by each of them."""
Gradient: TypeAlias = Callable[[np.ndarray, np.ndarray, Slopes], np.ndarray]
"""From weights, inputs and slopes to the gradient. The next call may reuse the array."""
NO_HEAD = "Your module has no last hidden layer: its output must come straight from a Linear."


class Network(ABC):
    shapes: dict[str, tuple[int, ...]]
    """The tensors in the flat vector, in order."""
    head: str | None
    """The weight matrix of the last linear layer."""
    chunk_rows: int
    """How many rows to put through at once."""

    @cached_property
    def size(self) -> int:
        return self._cuts[-1]

    @cached_property
    def decayed(self) -> np.ndarray:
        """Which weights are subject to weight decay: those of matrices."""
        shapes = self.shapes.values()
        return np.concatenate([np.full(math.prod(shape), len(shape) > 1) for shape in shapes])

    @cached_property
    def fan_ins(self) -> np.ndarray:
        """For each weight, how many values its unit reads. A bias goes with the matrix before."""
        fan_ins, fan_in = [], 1
        for shape in self.shapes.values():
            fan_in = math.prod(shape[1:]) if len(shape) > 1 else fan_in
            fan_ins.append(np.full(math.prod(shape), fan_in))
        return np.concatenate(fan_ins)

    def tensors(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Views of the flat vector, by name."""
        spans = zip(self.shapes.items(), pairwise(self._cuts), strict=True)
        return {name: weights[start:stop].reshape(shape) for (name, shape), (start, stop) in spans}

    @abstractmethod
    def initial(self, seed: int) -> np.ndarray: ...

    @abstractmethod
    def outputs(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Rows by outputs. In float64, so that a row's margin does not depend on its batch."""

    @abstractmethod
    def hidden(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """What the last linear layer reads, in float64."""

    @abstractmethod
    def training(self, seed: int, device: str) -> AbstractContextManager[Gradient]:
        """A gradient function whose results depend on neither threads nor earlier calls."""

    @cached_property
    def _cuts(self) -> list[int]:
        return [0, *accumulate(math.prod(shape) for shape in self.shapes.values())]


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

    def initial(self, seed: int, spread: bool = False) -> np.ndarray:
        rng, weights = np.random.default_rng(seed), np.zeros(self.size, np.float32)
        for matrix, _ in self._layers(weights)[:-1]:
            matrix[:] = rng.uniform(-1, 1, matrix.shape) * np.sqrt(3 / matrix.shape[1])
        # From the origin, the first layer's kinks would take long to reach the tails.
        for matrix, bias in self._layers(weights)[:-1][:1] if spread else []:
            bias[:] = rng.uniform(-3, 3, len(bias)) / np.sqrt(matrix.shape[1])
        return weights

    def outputs(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return _forward(self._layers(weights.astype(np.float64)), inputs)[-1]

    def hidden(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return _forward(self._layers(weights.astype(np.float64)), inputs)[-2]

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


def one_thread() -> AbstractContextManager:
    """BLAS adds in another order when it shares a product among threads."""
    return _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
