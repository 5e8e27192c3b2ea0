"""The whole file: raw columns in, and `score` and `flag` out."""

import numpy as np
from onnx import TensorProto, helper

from fedfair import __version__
from fedfair.models.as_onnx.columns import OUTPUTS, GraphColumns
from fedfair.models.as_onnx.graph import ML, Graph
from fedfair.models.as_onnx.scores import scores
from fedfair.models.model import Model

_OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid(ML, 3)]
"""The oldest with RegexFullMatch."""


def onnx_document(model: Model) -> bytes:
    graph = Graph()
    columns = GraphColumns(graph, model.columns(with_group=True))
    score = scores(graph, columns.encoded(model.encoding.inputs), model)
    threshold: float | str = model.threshold
    if model.group_thresholds:
        threshold = graph.Gather(model.group_thresholds, columns.groups(model.schema.groupings[0]))
    flag = graph.cast(graph.GreaterOrEqual(graph.cast(score, np.float64), threshold), np.int64)

    outputs = []
    kinds = TensorProto.FLOAT, TensorProto.INT64
    for name, values, kind in zip(OUTPUTS, (score, flag), kinds, strict=True):
        graph.Squeeze(values, [1])
        graph.nodes[-1].output[0] = name
        outputs.append(helper.make_tensor_value_info(name, kind, ["rows"]))
    document = helper.make_model_gen_version(
        helper.make_graph(
            graph.nodes, model.recipe.name, columns.declared, outputs, [*graph.constants.values()]
        ),
        opset_imports=_OPSETS,
        producer_name="fedfair",
        producer_version=__version__,
    )
    return document.SerializeToString()
