"""From features to a net's inputs, as `Scaling.scaled` and `Scaling.inputs`."""

import numpy as np

from fedfair.models.as_onnx.graph import Graph, Tensor
from fedfair.models.nets.scaling import LARGEST, OUTLIER, Scaling, centre_and_span
from fedfair.schema.edges import MAX_BINS


def net_inputs(graph: Graph, matrix: Tensor, scaling: Scaling) -> Tensor:
    """In float64. The net reads the matrix's first features."""
    matrix = graph.Gather(matrix, np.arange(len(scaling.edges)), axis=1)
    bins = graph.bins(matrix, scaling.edges)
    places = graph.cast(graph.Sub(bins, 1), np.float32)
    scaled = graph.Where(scaling.categories > 0, places, _numbers(graph, matrix, bins, scaling))

    owners = np.arange(len(scaling.widths)).repeat(scaling.widths)
    within = np.concatenate([np.arange(width) for width in scaling.widths])
    categories = scaling.categories[owners]
    values, gaps = (graph.Gather(one, owners, axis=1) for one in (scaled, graph.IsNaN(matrix)))
    hot = graph.cast(graph.Equal(values, within.astype(np.float32)), np.float32)
    present = graph.Where(gaps, np.float32(0), graph.Where(categories > 0, hot, values))
    marks = within == categories.clip(1)
    return graph.cast(graph.Where(marks, graph.cast(gaps, np.float32), present), np.float64)


def _numbers(graph: Graph, matrix: Tensor, bins: Tensor, scaling: Scaling) -> Tensor:
    if scaling.method == "none":
        return graph.clipped(matrix, np.float32(LARGEST))
    values = graph.cast(matrix, np.float64)
    if scaling.method == "quantile":
        tables = np.array(list(map(_pieces, scaling.edges, scaling.levels))).transpose(1, 0, 2)
        start, width, level, rise, tail = (graph.by_bin(table, bins) for table in tables)
        along = graph.Div(graph.Sub(values, start), width)
        beyond = graph.Mul(graph.signed_log(graph.clipped(along, OUTLIER)), tail)
        return graph.cast(graph.Add(graph.Add(level, graph.Mul(along, rise)), beyond), np.float32)
    centres, spans = np.array([centre_and_span(own, scaling.method) for own in scaling.edges]).T
    values = graph.signed_log(values) if scaling.method == "log" else values
    moved = graph.clipped(graph.Div(graph.Sub(values, centres), spans), OUTLIER)
    return graph.cast(graph.Div(graph.Sub(moved, scaling.means), scaling.deviations), np.float32)


def _pieces(edges: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """For each bin: its start, width and level, its rise, and whether it is a logarithmic tail."""
    edges = edges[edges < np.inf].astype(np.float64)
    start, level, rise, tail = np.zeros((4, MAX_BINS + 1))
    width, level[1:], inner = np.ones(MAX_BINS + 1), levels, np.arange(1, len(edges))
    start[inner + 1], width[inner + 1] = edges[:-1], np.diff(edges)
    rise[inner + 1] = np.diff(levels)[inner]
    if len(edges) > 1 and edges[-1] > edges[0]:
        outer = [1, len(edges) + 1]
        start[outer], width[outer], tail[outer] = edges[[0, -1]], edges[-1] - edges[0], 1
    return np.array([start, width, level, rise, tail])
