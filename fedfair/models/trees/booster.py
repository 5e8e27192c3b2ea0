"""Trees as a native XGBoost model, which is how they are saved.

The export holds no gains, and node weights only to two digits, which SHAP needs: both could
otherwise help to reconstruct training rows.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from fedfair.models.scorer import MARGIN_UNIT, Scorer
from fedfair.models.trees.kernels import NO_SPLIT
from fedfair.models.trees.nodes import nodes_of
from fedfair.models.trees.predictor import Predictor
from fedfair.models.trees.predictor_kernels import logistic
from fedfair.models.trees.shap import tree_shap
from fedfair.schema.encoding import Encoding
from fedfair.schema.part import Part

FILE = "xgboost.json"
_LOWEST = float(np.finfo(np.float32).min)
_NO_PARENT = 2**31 - 1
_NODE_FIELDS = (
    "parents",
    "left_children",
    "right_children",
    "split_indices",
    "split_conditions",
    "default_left",
    "sum_hessian",
)


class Booster(Scorer):
    kind: ClassVar[str] = "xgboost"

    text: str

    @classmethod
    def of(cls, trees: list[dict[str, list]], features: int, base: int) -> Self:
        """From each tree's nodes. The base margin goes into the first tree's leaves."""
        trees = [
            _finished(tree, index, features, base * (index == 0))
            for index, tree in enumerate(trees)
        ]
        model = {
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
            "iteration_indptr": list(range(len(trees) + 1)),
            "tree_info": [0] * len(trees),
            "trees": trees,
        }
        learner = {
            "attributes": {},
            "feature_names": [],
            "feature_types": [],
            "gradient_booster": {"model": model, "name": "gbtree"},
            "learner_model_param": {
                "base_score": "5E-1",
                "boost_from_average": "0",
                "num_class": "0",
                "num_feature": str(features),
                "num_target": "1",
            },
            "objective": {"name": "binary:logistic", "reg_loss_param": {"scale_pos_weight": "1"}},
        }
        document = {"learner": learner, "version": [3, 0, 0]}
        return cls(text=json.dumps(document, separators=(",", ":")))

    @classmethod
    def from_files(cls, files: dict[str, bytes], folder: Path, module: object) -> Self:
        booster = cls(text=files[FILE].decode())
        _ = booster.predictor  # Damage is reported on loading, and not at the first row.
        return booster

    @classmethod
    def saved_from(cls, trees: Scorer, encoding: Encoding) -> Self:
        """From any scorer of this kind."""
        return trees if isinstance(trees, cls) else cls(text=trees.files(encoding)[FILE].decode())

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(nodes_of(self.trees, self.features), self.features)

    @cached_property
    def xgboost(self) -> Any:
        """The stock `xgboost.Booster`."""
        import xgboost

        return xgboost.Booster(model_file=bytearray(self.text.encode()))

    def margins(self, part: Part) -> np.ndarray:
        def build() -> np.ndarray:
            read = (np.array([*map(own.column, range(self.features))]) for _, own in part.spans())
            return np.concatenate([self.predictor.margins(columns.T) for columns in read])

        return part.derived(f"booster {len(self.text)}", self.text, build)

    def scores(self, matrix: np.ndarray, encoding: Encoding) -> np.ndarray:
        return logistic(self.predictor.margins(matrix))

    def shap_values(self, matrix: np.ndarray) -> np.ndarray:
        """What each feature adds to each row's log-odds."""
        return tree_shap(self.predictor.nodes, self._covers, matrix) / MARGIN_UNIT

    @cached_property
    def _covers(self) -> np.ndarray:
        return np.concatenate([tree["sum_hessian"] for tree in self.trees]).astype(np.float64)

    @property
    def trees(self) -> list[dict[str, list]]:
        return [dict(tree) for tree in self._learner["gradient_booster"]["model"]["trees"]]

    @property
    def features(self) -> int:
        return int(self._learner["learner_model_param"]["num_feature"])

    @cached_property
    def _learner(self) -> dict[str, Any]:
        return json.loads(self.text)["learner"]

    def cut(self, trees: int) -> tuple[Self, Self]:
        """The first trees, and the rest."""
        every = self.trees
        return self.of(every[:trees], self.features, 0), self.of(every[trees:], self.features, 0)

    def rescaled(self, slope: float, offset: float) -> Self:
        trees = self.trees
        for tree in trees:
            tree["split_conditions"] = [
                value if left >= 0 else round(slope * value * MARGIN_UNIT) / MARGIN_UNIT
                for value, left in zip(tree["split_conditions"], tree["left_children"], strict=True)
            ]
        return self.of(trees, self.features, round(offset * MARGIN_UNIT))

    def files(self, encoding: Encoding) -> dict[str, bytes]:
        return {FILE: self.text.encode()}


def booster_of(
    base: int, splits: np.ndarray, leaves: np.ndarray, covers: np.ndarray, edges: np.ndarray
) -> Booster:
    bounds = [[_LOWEST, *row] for row in edges.tolist()]
    trees = [
        _nodes(*tree, bounds)
        for tree in zip(splits.tolist(), leaves.tolist(), covers.tolist(), strict=True)
    ]
    return Booster.of(trees or [_nodes([], [0], [1], bounds)], len(edges), base)


def _nodes(splits: list, leaves: list, covers: list, bounds: list) -> dict[str, list]:
    """A full binary tree as XGBoost's list of nodes, without the splits that were not made."""
    nodes: list[tuple] = []
    queue = [(0, _NO_PARENT)]
    for index, (place, parent) in enumerate(queue):
        while place < len(splits) and splits[place][1] == NO_SPLIT:
            place = 2 * place + 1
        if place >= len(splits):
            leaf = place - len(splits)
            nodes.append((parent, -1, -1, 0, leaves[leaf] / MARGIN_UNIT, 0, covers[leaf]))
            continue
        feature, cut, missing_right = splits[place]
        children = len(queue), len(queue) + 1
        nodes.append((parent, *children, feature, bounds[feature][cut], 1 - missing_right, 0))
        queue += [(2 * place + 1, index), (2 * place + 2, index)]
    return dict(zip(_NODE_FIELDS, map(list, zip(*nodes, strict=True)), strict=True))


def _finished(tree: dict[str, list], index: int, features: int, base: int) -> dict[str, Any]:
    tree = {name: list(tree[name]) for name in _NODE_FIELDS}
    size, covers = len(tree["parents"]), tree["sum_hessian"]
    for node in reversed(range(size)):
        if (left := tree["left_children"][node]) < 0:
            covers[node] = float(f"{max(covers[node], 1):.2g}")
            tree["split_conditions"][node] += base / MARGIN_UNIT
        else:
            covers[node] = round(covers[left] + covers[tree["right_children"][node]], 1)
    return tree | {
        "id": index,
        "base_weights": [0.0] * size,
        "loss_changes": [0.0] * size,
        "split_type": [0] * size,
        "categories": [],
        "categories_nodes": [],
        "categories_segments": [],
        "categories_sizes": [],
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(features),
            "num_nodes": str(size),
            "size_leaf_vector": "1",
        },
    }
