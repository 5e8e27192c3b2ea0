"""The graph's inputs, one for each column, and the features and groups that they make."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from fedfair import progress
from fedfair.data.spellings import number_label
from fedfair.models.as_onnx.dates import seconds
from fedfair.models.as_onnx.graph import Graph, Tensor, inexact
from fedfair.models.as_onnx.text import places
from fedfair.schema.columns import Column
from fedfair.schema.groups import Factor, Grouping
from fedfair.schema.inputs import Input

OUTPUTS = "score", "flag"
_COMPARISONS = {"bands": "GreaterOrEqual", ">=": "GreaterOrEqual", ">": "Greater"}
_COMPARISONS |= {"<=": "LessOrEqual", "<": "Less"}


class GraphColumns:
    def __init__(self, graph: Graph, columns: Sequence[Column]) -> None:
        self._graph, self.declared = graph, []
        self._names: dict[str, Tensor] = {}
        self._dates: dict[str, Tensor] = {}
        kinds: dict[str, Any] = {}
        for column in columns:
            kind = (
                TensorProto.STRING if column.kind == "text" or column.dates else TensorProto.FLOAT
            )
            if kinds.setdefault(column.name, kind) != kind:
                raise inexact(f"it reads {column.name!r} both as text and as a number")
        for name, kind in kinds.items():
            own = name
            while own in OUTPUTS or (own != name and own in kinds):
                own += "_input"
            if own != name:
                progress.note(
                    f"The column {name!r} is the input {own!r}, as an output has its name."
                )
            self._names[name] = own
            self.declared.append(helper.make_tensor_value_info(own, kind, ["rows", 1]))

    def encoded(self, inputs: Sequence[Input]) -> Tensor:
        """As `Encoding.encoded_inputs`."""
        features = [
            places(self._graph, self._names[one.column.name], one)
            if one.column.kind == "text"
            else self._graph.cast(self._read(one.column), np.float32)
            for one in inputs
        ]
        return self._graph.Concat(*features, axis=1)

    def groups(self, grouping: Grouping) -> Tensor:
        """As `Grouping.codes`."""
        if grouping.estimated:
            raise inexact(f"its thresholds go by the estimated groups {grouping.spec!r}")
        graph, (first, *rest) = self._graph, grouping.factors
        codes = self._codes(first)
        for factor in rest:
            codes = graph.Add(graph.Mul(codes, len(factor.names)), self._codes(factor))
        return codes

    def _read(self, column: Column) -> Tensor:
        """As `Column.numbers`: float64 for dates, and else float32."""
        graph, raw = self._graph, self._names[column.name]
        if column.dates:
            if column.name not in self._dates:
                self._dates[column.name] = seconds(graph, raw, column)
            return self._dates[column.name]
        values = graph.clipped(raw, np.finfo(np.float32).max)
        if column.missing == "-1":
            return graph.Where(graph.Equal(values, np.float32(-1)), np.float32("nan"), values)
        if column.missing == "negative":
            return graph.Where(graph.Less(values, np.float32(0)), np.float32("nan"), values)
        return values

    def _codes(self, factor: Factor) -> Tensor:
        graph, column, missing = self._graph, factor.column, len(factor.names) - 1
        if column.kind == "text":
            values = places(graph, self._names[column.name], factor.as_input)
            return graph.cast(
                graph.Where(graph.IsNaN(values), np.float32(missing), values), np.int64
            )
        values = self._read(column)
        if factor.rule in _COMPARISONS:
            cuts = np.array(factor.cuts, np.float64 if column.dates else np.float32)
            beyond = [graph.node(_COMPARISONS[factor.rule], values, cut) for cut in cuts]
            codes: Tensor | int = reduce(graph.Add, (graph.cast(one, np.int64) for one in beyond))
        else:
            codes = len(factor.values)
            for place, label in enumerate(factor.values):
                if number_label(np.float32(label)) != label:
                    raise inexact(
                        f"its group {label} of {column.name!r} has more digits than a float32",
                        f"retrain with --category {column.name!r}",
                    )
                codes = graph.Where(graph.Equal(values, np.float32(label)), place, codes)
        return graph.Where(graph.IsNaN(values), missing, codes)
