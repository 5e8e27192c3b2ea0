"""Finished trees, as the sites evaluate them: over bins, with integer leaves."""

from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from fedfair.models.scorer import MARGIN_UNIT, Scorer
from fedfair.models.trees.booster import Booster, booster_of
from fedfair.models.trees.kernels import GRID, NO_SPLIT, add_tables, add_trees
from fedfair.models.trees.predictor_kernels import logistic
from fedfair.options.controls import MAX_DEPTH
from fedfair.schema.encoding import Encoding
from fedfair.schema.part import Part
from fedfair.threads import over_rows

_KEPT_MARGINS = 6
_SHALLOW = 4
MANY_ROWS = 256
"""From here, binning the rows is quicker than writing the trees out as XGBoost's."""


def check_splits(splits: np.ndarray) -> int:
    """The depth of these trees. The kernels check no bounds, so what they get is checked here."""
    depth = int(splits.shape[1]).bit_length() if splits.ndim == 3 else 0
    if not (
        1 <= depth <= MAX_DEPTH
        and splits.shape[1:] == ((1 << depth) - 1, 3)
        and splits.dtype == np.int16
        and splits.min(initial=0) >= 0
    ):
        raise ValueError("the trees have a bad shape")
    return depth


class Trees(Scorer):
    kind: ClassVar[str] = Booster.kind
    recurs: ClassVar[bool] = True

    base: int
    splits: np.ndarray
    """Trees by nodes by (feature, cut, missing_right)."""
    leaves: np.ndarray
    """Trees by leaves, as margins."""
    covers: np.ndarray
    """The sum of hessians in each leaf."""

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        shape = (len(self.splits), 1 << check_splits(self.splits))
        if not (self.leaves.shape == self.covers.shape == shape and self.leaves.dtype == np.int32):
            raise ValueError("the leaves do not fit the trees")
        return self

    @classmethod
    def none_yet(cls, depth: int, log_odds: float) -> Self:
        return cls(
            base=round(log_odds * MARGIN_UNIT),
            splits=np.empty((0, (1 << depth) - 1, 3), np.int16),
            leaves=np.empty((0, 1 << depth), np.int32),
            covers=np.empty((0, 1 << depth), np.float32),
        )

    def plus(self, splits: np.ndarray, log_odds: np.ndarray, covers: np.ndarray) -> Self:
        return self.but(
            splits=np.concatenate([self.splits, splits]),
            leaves=np.concatenate([self.leaves, np.rint(log_odds * MARGIN_UNIT).astype(np.int32)]),
            covers=np.concatenate([self.covers, covers.astype(np.float32)]),
        )

    def cut(self, trees: int) -> tuple[Self, Self]:
        """The first trees, and the rest."""
        first, rest = (
            {name: getattr(self, name)[span] for name in ("splits", "leaves", "covers")}
            for span in (slice(trees), slice(trees, None))
        )
        return self.but(**first), self.but(base=0, **rest)

    def margins(self, part: Part) -> np.ndarray:
        """Only the trees that are new since the last call are evaluated."""
        # Several ensembles may grow side by side, so each keeps its margins under its first trees.
        kept = part.memo.setdefault("trees", {})
        slot = self.base, self.splits[:2].tobytes(), self.leaves[:2].tobytes()
        known, margins = kept.pop(slot, (None, None))
        if known is None or not self._extends(known):
            done, margins = 0, np.full(len(part), self.base, np.int32)
        else:
            done = known[0]
        if done < len(self.splits):
            bins, depth = part.bins, self.splits.shape[1].bit_length()
            if self._highest_feature >= len(bins):
                raise ValueError("the trees split on a feature that does not exist")
            if depth > _SHALLOW and len(part) > GRID.shape[1] and (as_tables := self._as_tables):
                pairs, tables = (array[done:] for array in as_tables)
                over_rows(lambda a, b: add_tables(bins, a, pairs, tables, margins[a:b]), len(part))
            else:
                trees = *(array[done:] for array in self._arrays), depth
                over_rows(lambda a, b: add_trees(bins, a, b, *trees, margins), len(part))
        kept[slot] = self._identity, margins
        if len(kept) > _KEPT_MARGINS:
            del kept[next(iter(kept))]
        return margins

    def scores(self, matrix: np.ndarray, encoding: Encoding) -> np.ndarray:
        if len(matrix) >= MANY_ROWS:
            return logistic(self.margins(Part.unlabelled(matrix, encoding.edges)))
        return self._booster(encoding).scores(matrix, encoding)

    def rescaled(self, slope: float, offset: float) -> Self:
        return self.but(
            base=round(slope * self.base + offset * MARGIN_UNIT),
            leaves=np.rint(slope * self.leaves).astype(np.int32),
        )

    def files(self, encoding: Encoding) -> dict[str, bytes]:
        return self._booster(encoding).files(encoding)

    def _booster(self, encoding: Encoding) -> Booster:
        if encoding.digest not in self._boosters:
            self._boosters[encoding.digest] = booster_of(
                self.base, self.splits, self.leaves, self.covers, encoding.edges
            )
        return self._boosters[encoding.digest]

    def _extends(self, known: tuple[int, int, bytes, bytes]) -> bool:
        _, base, splits, leaves = self._identity
        return base == known[1] and splits.startswith(known[2]) and leaves.startswith(known[3])

    @cached_property
    def _boosters(self) -> dict[str, Booster]:
        return {}

    @cached_property
    def _as_tables(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Where no tree reads more than two features, as in a private model."""
        splits, leaves = self._arrays
        read = [sorted({*tree[tree[:, 1] != NO_SPLIT, 0].tolist()}) or [0] for tree in splits]
        if max(map(len, read)) > 2:
            return None
        pairs = np.array([(own[0], own[-1]) for own in read], np.int64)
        splits, tables = splits.copy(), np.zeros((len(pairs), GRID.shape[1]), np.int32)
        splits[..., 0] = splits[..., 0] != pairs[:, :1]
        for tree, table in enumerate(tables):
            own = splits[tree : tree + 1], leaves[tree : tree + 1]
            add_trees(GRID, 0, len(table), *own, splits.shape[1].bit_length(), table)
        return pairs, tables

    @cached_property
    def _identity(self) -> tuple[int, int, bytes, bytes]:
        return len(self.splits), self.base, self.splits.tobytes(), self.leaves.tobytes()

    @cached_property
    def _highest_feature(self) -> int:
        return int(self.splits[..., 0].max(initial=0))

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Writable copies, as Numba would compile a second kernel for read-only ones."""
        return self.splits.copy(), self.leaves.copy()
