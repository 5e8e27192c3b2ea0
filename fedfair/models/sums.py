"""Scorers whose log-odds add up: trees on trees, or trees on a net."""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import accumulate
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from fedfair.models.nets.net import Net
from fedfair.models.scorer import SCORES, Scorer, grid_steps
from fedfair.models.trees.booster import Booster
from fedfair.models.trees.ensemble import MANY_ROWS, Trees
from fedfair.models.trees.predictor_kernels import logistic
from fedfair.schema.encoding import Encoding
from fedfair.schema.part import Part


class TreeSum(Scorer):
    """It is saved as one XGBoost model."""

    kind: ClassVar[str] = Booster.kind

    parts: tuple[Scorer, ...]

    def margins(self, part: Part) -> np.ndarray:
        return reduce(np.add, (one.margins(part) for one in self.parts))

    def scores(self, matrix: np.ndarray, encoding: Encoding) -> np.ndarray:
        if len(matrix) >= MANY_ROWS:
            return logistic(self.margins(Part.unlabelled(matrix, encoding.edges)))
        return self.booster(encoding).scores(matrix, encoding)

    def rescaled(self, slope: float, offset: float) -> Self:
        first, *rest = self.parts
        parts = [first.rescaled(slope, offset), *(one.rescaled(slope, 0) for one in rest)]
        return self.but(parts=parts)

    def files(self, encoding: Encoding) -> dict[str, bytes]:
        return self.booster(encoding).files(encoding)

    def booster(self, encoding: Encoding) -> Booster:
        if encoding.digest not in self._boosters:
            boosters = [Booster.saved_from(one, encoding) for one in self.parts]
            trees = [tree for booster in boosters for tree in booster.trees]
            self._boosters[encoding.digest] = Booster.of(trees, len(encoding.edges), 0)
        return self._boosters[encoding.digest]

    @cached_property
    def _boosters(self) -> dict[str, Booster]:
        return {}


class NetAndTrees(Scorer):
    """The net reads the first features, and the trees all."""

    kind: ClassVar[str] = "net and trees"

    net: Net
    trees: Scorer

    def margins(self, part: Part) -> np.ndarray:
        return self.net.margins(part) + self.trees.margins(part)

    def scores(self, matrix: np.ndarray, encoding: Encoding) -> np.ndarray:
        return SCORES[grid_steps(self.margins(Part.unlabelled(matrix, encoding.edges)))]

    def rescaled(self, slope: float, offset: float) -> Self:
        return self.but(net=self.net.rescaled(slope, offset), trees=self.trees.rescaled(slope, 0))

    def files(self, encoding: Encoding) -> dict[str, bytes]:
        return self.net.files(encoding) | self.trees.files(encoding)

    @classmethod
    def from_files(cls, files: dict[str, bytes], folder: Path, module: object) -> Self:
        return cls(
            net=Net.from_files(files, folder, module),
            trees=Booster.from_files(files, folder, module),
        )


def added(first: Scorer, *trees: Scorer) -> Scorer:
    """`first` may be any scorer but a vote, and the rest are trees."""
    if not trees:
        return first
    if isinstance(first, NetAndTrees):
        return first.but(trees=added(first.trees, *trees))
    if isinstance(first, Net):
        return NetAndTrees(net=first, trees=added(*trees))
    return TreeSum(parts=tuple(_flat([first, *trees])))


def _flat(scorers: Sequence[Scorer]) -> list[Scorer]:
    return [part for one in scorers for part in (one.parts if isinstance(one, TreeSum) else [one])]


def tree_count(scorer: Scorer) -> int:
    """As they are saved, where no tree at all is one leaf."""
    if isinstance(scorer, TreeSum):
        return sum(map(tree_count, scorer.parts))
    assert isinstance(scorer, Trees | Booster)
    return max(len(scorer.splits if isinstance(scorer, Trees) else scorer.trees), 1)


def cut_after(scorer: Scorer, trees: int | None) -> tuple[Scorer, Scorer | None]:
    """The first trees and the rest, or with None, the scorer and nothing."""
    if trees is None:
        return scorer, None
    if isinstance(scorer, Booster):
        return scorer.cut(trees)
    parts = _flat([scorer])
    count = [*accumulate(map(tree_count, parts))].index(trees) + 1
    return added(*parts[:count]), added(*parts[count:])
