"""From encoded inputs to scores, for each kind of transform and scorer."""

import numpy as np

from fedfair.models.as_onnx.graph import ML, Graph, Tensor, inexact
from fedfair.models.as_onnx.networks import network_output
from fedfair.models.as_onnx.scaling import net_inputs
from fedfair.models.model import Model
from fedfair.models.nets.net import Net
from fedfair.models.projection import Projection
from fedfair.models.scorer import MARGIN_LIMIT, MARGIN_UNIT, SCORES, Scorer, step_at, steps_of
from fedfair.models.sums import NetAndTrees
from fedfair.models.trees.booster import Booster
from fedfair.models.trees.nodes import LEAF, TreeNodes
from fedfair.models.vote import Vote
from fedfair.schema.edges import MAX_BINS, no_edges
from fedfair.schema.encoding import Encoding, Transform


def scores(graph: Graph, inputs: Tensor, model: Model) -> Tensor:
    """As `Model.score_inputs`, rows by 1, and rounded as `SCORES` is."""
    margins = _model_margins(graph, inputs, model)
    if model.scorer.kind != Booster.kind:  # XGBoost's scores go on beyond the grid.
        margins = _on_grid(graph, margins)
    against = graph.cast(graph.Exp(graph.Div(margins, -float(MARGIN_UNIT))), np.float32)
    return graph.Div(np.float32(1), graph.Add(against, np.float32(1)))


def _model_margins(graph: Graph, inputs: Tensor, model: Model) -> Tensor:
    transform = model.encoding.transform
    matrix = _transformed(graph, inputs, transform) if transform else inputs
    return _margins(graph, matrix, model.scorer, model.encoding)


def _margins(graph: Graph, matrix: Tensor, scorer: Scorer, encoding: Encoding) -> Tensor:
    """Whole numbers in float64."""
    if scorer.kind == Booster.kind:
        return _trees(graph, matrix, Booster.saved_from(scorer, encoding).predictor.nodes)
    if isinstance(scorer, Net):
        output = network_output(graph, net_inputs(graph, matrix, scorer.scaling), scorer)
        log_odds = graph.Add(graph.Mul(output, scorer.slope), scorer.offset)
        margins = graph.Mul(log_odds, float(MARGIN_UNIT))
        return graph.Round(graph.clipped(margins, float(MARGIN_LIMIT)))
    if isinstance(scorer, NetAndTrees):
        parts = scorer.net, scorer.trees
        return graph.Add(*(_margins(graph, matrix, part, encoding) for part in parts))
    if isinstance(scorer, Vote):
        distances = graph.Concat(*(_distance(graph, matrix, one) for one in scorer.members), axis=1)
        highest, _ = graph.node("TopK", distances, [scorer.needed], outputs=2)
        return graph.cast(graph.Gather(highest, [scorer.needed - 1], axis=1), np.float64)
    raise inexact(f"its scorer {scorer.kind!r} is none of fedfair's own")


def _on_grid(graph: Graph, margins: Tensor) -> Tensor:
    return graph.Clip(margins, -float(MARGIN_LIMIT), MARGIN_LIMIT - 1.0)


def _distance(graph: Graph, inputs: Tensor, member: Model) -> Tensor:
    """Of a vote's member from its threshold. Near a score of 1, several steps share a score."""
    margins = _on_grid(graph, _model_margins(graph, inputs, member))
    steps, first = graph.Add(graph.cast(margins, np.int64), MARGIN_LIMIT), step_at(member.threshold)
    nearest = graph.cast(graph.Gather(steps_of(SCORES).astype(np.int32), steps), np.int64)
    distance = graph.Sub(nearest, first)
    flagged = graph.GreaterOrEqual(steps, first)
    return graph.Where(flagged, graph.Max(distance, 0), graph.Min(distance, -1))


def _trees(graph: Graph, matrix: Tensor, nodes: TreeNodes) -> Tensor:
    """The leaves are whole numbers, so their float32 sum is exact in any order."""
    leaf, every = nodes.children[:, 0] == LEAF, np.arange(len(nodes.cuts))
    trees = np.searchsorted(nodes.roots, every, "right") - 1
    places = every - nodes.roots[trees]
    left, right = np.where(leaf[:, None], 0, places[nodes.children]).T
    lists = {
        "nodes_treeids": trees,
        "nodes_nodeids": places,
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LT"),
        "nodes_featureids": nodes.features,
        "nodes_values": nodes.cuts,
        "nodes_truenodeids": left,
        "nodes_falsenodeids": right,
        "nodes_missing_value_tracks_true": nodes.missing_left.astype(int),
        "target_treeids": trees[leaf],
        "target_nodeids": places[leaf],
        "target_ids": np.zeros(leaf.sum(), int),
        "target_weights": nodes.margins[leaf].astype(float),
    }
    attributes = {name: values.tolist() for name, values in lists.items()}
    total = graph.TreeEnsembleRegressor(matrix, domain=ML, n_targets=1, **attributes)
    return graph.cast(total, np.float64)


def _transformed(graph: Graph, inputs: Tensor, transform: Transform) -> Tensor:
    if not isinstance(transform, Projection):
        raise inexact(f"its transform {transform.kind!r} is none of fedfair's own")
    edges = no_edges(len(transform.quantiles))
    levels = np.zeros((len(edges), MAX_BINS + 1), np.float32)
    for at, one in enumerate(transform.quantiles):
        edges[at, : len(one.edges)], levels[at, : len(one.levels)] = one.edges, one.levels
    vectors = graph.cast(graph.by_bin(levels, graph.bins(inputs, edges)), np.float64)
    mean, reads, removes = transform.eraser.arrays
    if len(reads):
        change = graph.MatMul(graph.MatMul(graph.Sub(vectors, mean), reads.T), removes)
        vectors = graph.Sub(vectors, change)
    return graph.cast(vectors, np.float32)
