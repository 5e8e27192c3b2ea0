"""What the VAE and the GAN share: a network learns how the columns depend on each other.

It sees each column as normal scores. What it draws is mapped back by rank onto the values that the
real rows have, so every value is valid, and each column keeps its distribution, gaps included.
Without that, a classifier learns to tell drawn rows from real ones, and nothing about the label.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from fedfair.models.nets.repeatable import repeatable
from fedfair.resampling.adding import Adder
from fedfair.resampling.balance import Stratum

Draw = Callable[[int], torch.Tensor]
_STEPS = 400
_MAX_EPOCHS = 60
_BATCH_ROWS = 128
_DRAWN_AT_ONCE = 32_768


class Generative(Adder):
    @abstractmethod
    def learn(self, batches: Iterator[torch.Tensor], width: int) -> Draw:
        """Train on batches of normal scores, and return a function that draws so many rows."""

    def new_rows(
        self, matrix: np.ndarray, is_text: np.ndarray, stratum: Stratum, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        rng, real = np.random.default_rng(stratum.seed), matrix[stratum.short].T
        made = np.empty((len(real), count), np.float32)
        with repeatable(stratum.seed):
            draw = self.learn(_batches(_normal_scores(real, rng)), len(real))
            for start in range(0, count, _DRAWN_AT_ONCE):
                block = made[:, start : start + _DRAWN_AT_ONCE]
                with torch.no_grad():
                    order = draw(block.shape[1]).numpy().T.argsort(axis=1)
                picked = np.resize(rng.permutation(real.shape[1]), block.shape[1])
                np.put_along_axis(block, order, np.sort(real[:, picked]), axis=1)
        return made.T, np.resize(stratum.short, count)


def perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.LeakyReLU(0.2))]
    return nn.Sequential(*layers[:-1])


def _normal_scores(columns: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
    """Rows by columns. Ties are broken at random, and a missing value ranks highest."""
    ranks = np.lexsort((rng.random(columns.shape), columns)).argsort(axis=1)
    return torch.special.ndtri(torch.from_numpy((ranks.T + 0.5) / columns.shape[1])).float()


def _batches(scores: torch.Tensor) -> Iterator[torch.Tensor]:
    """A bounded number of them, whatever the number of rows."""
    for _ in range(min(_STEPS, _MAX_EPOCHS * (1 + len(scores) // _BATCH_ROWS))):
        yield scores[torch.randint(len(scores), (_BATCH_ROWS,))]
