"""The built-in networks, in float64 as fedfair runs them, so that margins round to the same step.

They are spelled out because torch's exporter writes some of their constants as float32.
"""

import numpy as np

from fedfair.models.as_onnx.graph import Graph, Tensor, inexact
from fedfair.models.nets.net import Net

_EPSILON = 1e-5
"""That of torch's LayerNorm."""
_HEADS = 2


def network_output(graph: Graph, inputs: Tensor, net: Net) -> Tensor:
    """Rows by 1."""
    if net.family == "own":
        raise inexact("it holds your own torch module", "train a built-in net")
    layers = _Layers(graph, net.network.tensors(net.weights.astype(np.float64)))
    if net.family == "resnet":
        return layers.resnet(inputs)
    if net.family == "ft-transformer":
        return layers.transformer(inputs, net.scaling.widths)
    return layers.dense(inputs)


class _Layers:
    """See `nets/dense.py` and `nets/modules.py`, whose names the tensors bear."""

    def __init__(self, graph: Graph, tensors: dict[str, np.ndarray]) -> None:
        self._graph, self._tensors = graph, tensors
        blocks = {name.split(".")[1] for name in tensors if name.startswith("blocks.")}
        self._blocks = [f"blocks.{block}" for block in range(len(blocks))]

    def dense(self, state: Tensor) -> Tensor:
        for layer in range(0, len(self._tensors), 2):
            state = self._linear(self._graph.Relu(state) if layer else state, str(layer))
        return state

    def resnet(self, inputs: Tensor) -> Tensor:
        state = self._linear(inputs, "stem")
        for block in self._blocks:
            state = self._plus_feed_forward(state, block)
        return self._head(state)

    def transformer(self, inputs: Tensor, widths: tuple[int, ...]) -> Tensor:
        graph, biases = self._graph, self._tensors["biases"]
        owners = np.arange(len(biases))[:, None] == np.arange(1, len(biases)).repeat(widths)
        weighted = graph.Mul(graph.Unsqueeze(inputs, [2]), self._tensors["embeddings"][:, 0])
        tokens = graph.Add(graph.MatMul(owners.astype(np.float64), weighted), biases)
        for block in self._blocks:
            tokens = graph.Add(tokens, self._attention(tokens, block, *biases.shape))
            tokens = self._plus_feed_forward(tokens, f"{block}.feed_forward")
        return self._head(graph.Gather(tokens, 0, axis=1))

    def _attention(self, tokens: Tensor, block: str, count: int, size: int) -> Tensor:
        graph, normed, each = self._graph, self._norm(tokens, f"{block}.norm"), size // _HEADS

        def heads(name: str, order: list[int], scale: float = 1) -> Tensor:
            whole = self._linear(normed, f"{block}.{name}", scale)
            return graph.Transpose(graph.Reshape(whole, [-1, count, _HEADS, each]), perm=order)

        logits = graph.MatMul(heads("query", [0, 2, 1, 3], each**-0.5), heads("key", [0, 2, 3, 1]))
        attended = graph.MatMul(graph.Softmax(logits), heads("value", [0, 2, 1, 3]))
        joined = graph.Reshape(graph.Transpose(attended, perm=[0, 2, 1, 3]), [-1, count, size])
        return self._linear(joined, f"{block}.out")

    def _plus_feed_forward(self, state: Tensor, name: str) -> Tensor:
        hidden = self._graph.Relu(self._linear(self._norm(state, f"{name}.0"), f"{name}.1"))
        return self._graph.Add(state, self._linear(hidden, f"{name}.3"))

    def _head(self, state: Tensor) -> Tensor:
        return self._linear(self._graph.Relu(self._norm(state, "norm")), "head")

    def _linear(self, state: Tensor, name: str, scale: float = 1) -> Tensor:
        weight, bias = (scale * self._tensors[f"{name}.{part}"] for part in ("weight", "bias"))
        return self._graph.Add(self._graph.MatMul(state, weight.T), bias)

    def _norm(self, state: Tensor, name: str) -> Tensor:
        graph, weight = self._graph, self._tensors[f"{name}.weight"]
        mean = np.full((len(weight), 1), 1 / len(weight))
        centred = graph.Sub(state, graph.MatMul(state, mean))
        spread = graph.Sqrt(graph.Add(graph.MatMul(graph.Mul(centred, centred), mean), _EPSILON))
        scaled = graph.Mul(graph.Div(centred, spread), weight)
        return graph.Add(scaled, self._tensors[f"{name}.bias"])
