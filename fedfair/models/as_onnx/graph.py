"""Build an ONNX graph by calling its operators: `graph.Add(x, 1)` gives the name of the sum."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from fedfair.errors import FedfairError

Tensor: TypeAlias = str
ML = "ai.onnx.ml"
_OWN = "fedfair/"
"""It keeps the inner names apart from the columns'."""


class Graph:
    """An operand that is no name is a constant: float64 from a float, and int64 from an int."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[tuple, TensorProto] = {}

    def __getattr__(self, operator: str) -> Callable[..., Tensor]:
        return partial(self.node, operator)

    def node(self, operator: str, *operands: Any, outputs: int = 1, **attributes: Any) -> Any:
        names = [f"{_OWN}{len(self.nodes)}.{output}" for output in range(outputs)]
        inputs = [one if isinstance(one, str) else self._constant(one) for one in operands]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def cast(self, values: Tensor, dtype: type) -> Tensor:
        return self.Cast(values, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def clipped(self, values: Tensor, limit: float | np.floating) -> Tensor:
        """NaN stays NaN, which `Clip` does not promise."""
        values = self.Where(self.Greater(values, limit), limit, values)
        return self.Where(self.Less(values, -limit), -limit, values)

    def signed_log(self, values: Tensor) -> Tensor:
        """sign(x) × log1p(|x|) in float64. The second term puts back what adding 1 rounds off."""
        size = self.Abs(values)
        above = self.Add(size, 1.0)
        log = self.Sub(self.Log(above), self.Div(self.Sub(self.Sub(above, 1.0), size), above))
        return self.Where(self.Less(values, 0.0), self.Neg(log), log)

    def bins(self, matrix: Tensor, edges: np.ndarray) -> Tensor:
        """As `bin_column` for each column, by halving, since comparing all edges takes memory."""
        width = edges.shape[1] + 1
        starts = np.arange(len(edges)) * width
        flat, places = np.pad(edges, ((0, 0), (1, 0))).ravel(), starts
        for step in width >> np.arange(1, width.bit_length()):
            further = self.Add(places, step)
            above = self.GreaterOrEqual(matrix, self.Gather(flat, further))
            places = self.Where(above, further, places)
        return self.Where(self.IsNaN(matrix), 0, self.Sub(places, starts - 1))

    def by_bin(self, table: np.ndarray, bins: Tensor) -> Tensor:
        """`table` is columns by bins."""
        return self.Gather(table.ravel(), self.Add(bins, np.arange(len(table)) * table.shape[1]))

    def _constant(self, value: Any) -> Tensor:
        array = np.asarray(value)
        key = array.dtype.str, array.shape, array.tobytes()
        if key not in self.constants:
            name = f"{_OWN}constant {len(self.constants)}"
            self.constants[key] = numpy_helper.from_array(array, name)
        return self.constants[key].name


def inexact(cause: str, remedy: str = "") -> FedfairError:
    """The refusal of what a graph could not score as fedfair does."""
    return FedfairError(
        f"This model cannot be written as ONNX: {cause}. "
        f"Serve it with Model.score_one{remedy and f', or {remedy}'}."
    )
