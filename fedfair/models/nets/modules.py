"""Torch modules. ResNet and FT-Transformer follow Gorishniy et al. (2021), sized for a CPU.

Both normalise each row on its own, with LayerNorm: batch statistics would differ by site.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def sequential(sizes: tuple[int, ...]) -> nn.Module:
    """`dense.Dense`, for devices that NumPy cannot reach."""
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class ResNet(nn.Module):
    def __init__(self, inputs: int, size: int = 64, blocks: int = 2) -> None:
        super().__init__()
        self.stem = nn.Linear(inputs, size)
        self.blocks = nn.ModuleList(_feed_forward(size) for _ in range(blocks))
        self.norm, self.head = nn.LayerNorm(size), nn.Linear(size, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        state = self.stem(inputs)
        for block in self.blocks:
            state = state + block(state)
        return self.head(self.norm(state).relu())


class FTTransformer(nn.Module):
    """Each feature is a token. `widths` says how many of the inputs belong to each."""

    owners: Tensor

    def __init__(self, widths: tuple[int, ...], size: int = 16, blocks: int = 2) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.randn(sum(widths), 1, size) / size**0.5)
        self.biases = nn.Parameter(torch.randn(1 + len(widths), size) / size**0.5)
        # Token 0 owns no input: it gathers the others for the head.
        owners = torch.arange(1, 1 + len(widths)).repeat_interleave(torch.tensor(widths))
        self.register_buffer("owners", functional.one_hot(owners).bool(), persistent=False)
        self.blocks = nn.ModuleList(_Attention(size) for _ in range(blocks))
        self.norm, self.head = nn.LayerNorm(size), nn.Linear(size, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        embeddings = (self.owners[:, :, None] * self.embeddings).flatten(1)
        tokens = (inputs @ embeddings).unflatten(1, self.biases.shape) + self.biases
        for depth, block in enumerate(self.blocks, start=1):
            tokens = block(tokens, 1 if depth == len(self.blocks) else len(self.biases))
        return self.head(self.norm(tokens[:, 0]).relu())


class _Attention(nn.Module):
    def __init__(self, size: int, heads: int = 2) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(size)
        self.query, self.key, self.value, self.out = (nn.Linear(size, size) for _ in range(4))
        self.feed_forward = _feed_forward(size)

    def forward(self, tokens: Tensor, wanted: int) -> Tensor:
        """The first `wanted` tokens, after they have attended to all."""
        normed = self.norm(tokens)
        parts = self.query(normed[:, :wanted]), self.key(normed), self.value(normed)
        query, key, value = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens[:, :wanted] + self.out(attended.transpose(1, 2).flatten(2))
        return tokens + self.feed_forward(tokens)


def _feed_forward(size: int) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(size), nn.Linear(size, 2 * size), nn.ReLU(), nn.Linear(2 * size, size)
    )
