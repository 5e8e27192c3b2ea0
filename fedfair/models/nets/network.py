"""What training needs of a network. Its weights are one flat float32 vector, held by the caller."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, cached_property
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


def one_thread() -> AbstractContextManager:
    """BLAS adds in another order when it shares a product among threads."""
    return _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
