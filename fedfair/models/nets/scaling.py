"""From features to a net's inputs: numbers scaled, categories one-hot, and gaps marked."""

from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np
from pydantic import model_validator

from fedfair.federation.wire import Value
from fedfair.schema.edges import MAX_BINS, bin_column
from fedfair.schema.part import Part
from fedfair.threads import kernel, over_items

ScalingName: TypeAlias = Literal["quantile", "standard", "log", "none"]
MAX_WIDTH = 100_000
OUTLIER = 256.0
"""In spans of the bin edges. Values further out are clipped, so that no one row rules a sum."""
LARGEST = 1e12
ARRAYS = {
    "edges": np.float32,
    "levels": np.float32,
    "means": np.float64,
    "deviations": np.float64,
    "categories": np.int64,
    "marked": np.bool_,
}


class Scaling(Value):
    """Each array has one row for each feature."""

    method: ScalingName
    edges: np.ndarray
    levels: np.ndarray
    """The normal quantile of the middle of each bin."""
    means: np.ndarray
    deviations: np.ndarray
    categories: np.ndarray
    """How many one-hot columns the feature becomes, or 0 for a number."""
    marked: np.ndarray
    """Whether one more column says that the value is missing."""

    @model_validator(mode="after")
    def _arrays_fit(self) -> Self:
        features = len(self.edges)
        shapes = {"edges": (features, MAX_BINS - 1), "levels": (features, MAX_BINS)}
        for name, dtype in ARRAYS.items():
            array = getattr(self, name)
            if array.dtype != dtype or array.shape != shapes.get(name, (features,)):
                raise ValueError(f"the scaling's {name} do not fit its features")
        in_range = ((self.categories >= 0) & (self.categories <= MAX_BINS)).all()
        if not (in_range and 0 < sum(self.widths) <= MAX_WIDTH and (self.deviations > 0).all()):
            raise ValueError("the scaling is out of range")
        return self

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """The net's inputs that each feature becomes."""
        return tuple((self.categories.clip(1) + self.marked).tolist())

    def of_part(self, part: Part) -> np.ndarray:
        """As `scaled`, kept with the rows."""

        def build() -> np.ndarray:
            self._require(len(part.edges))
            columns = over_items(
                lambda index: self._column(index, part.column(index)),
                range(len(self.edges)),
                len(part),
            )
            return np.ascontiguousarray(np.array(columns).T)

        return part.derived("scaled", self.digest, build)

    def scaled(self, matrix: np.ndarray) -> np.ndarray:
        """Rows by features: a scaled number, a category's place, or NaN."""
        self._require(matrix.shape[1])
        columns = [self._column(i, np.array(column)) for i, column in enumerate(matrix.T)]
        return np.ascontiguousarray(np.array(columns).T)

    def inputs(self, scaled: np.ndarray, rows: np.ndarray, dtype: type) -> np.ndarray:
        """What the network reads for these rows. A missing number is 0."""
        inputs: np.ndarray = np.zeros((len(rows), sum(self.widths)), dtype)
        _spread(scaled, rows, self.categories.copy(), self.marked.copy(), inputs)
        return inputs

    def _column(self, index: int, values: np.ndarray) -> np.ndarray:
        edges = self.edges[index].copy()
        if self.categories[index] or self.method == "quantile":
            bins = np.empty(len(values), np.uint8)
            bin_column(values, edges, bins)
            if self.categories[index]:
                return np.where(bins, bins - np.float32(1), np.float32("nan"))
            return _quantiles(values, bins, edges, self.levels[index].copy())
        if self.method == "none":
            return values.clip(-LARGEST, LARGEST)
        moved = in_spans(values, edges, self.method) - self.means[index]
        return (moved / self.deviations[index]).astype(np.float32)

    def _require(self, features: int) -> None:
        if features != len(self.edges):
            raise ValueError("the scaling does not fit the features")


def in_spans(values: np.ndarray, edges: np.ndarray, method: str) -> np.ndarray:
    """Values near 0 and of the order of 1, whatever their unit, so that fixed point holds them."""
    centre, span = centre_and_span(edges, method)
    return ((_stretched(values, method) - centre) / span).clip(-OUTLIER, OUTLIER)


def centre_and_span(edges: np.ndarray, method: str) -> tuple[float, float]:
    edges = _stretched(edges[edges < np.inf], method)
    centre = edges[len(edges) // 2] if len(edges) else 0.0
    return centre, (edges[-1] - edges[0] if len(edges) > 1 else abs(centre)) or 1


def _stretched(values: np.ndarray, method: str) -> np.ndarray:
    values = values.astype(np.float64)
    return np.sign(values) * np.log1p(np.abs(values)) if method == "log" else values


@kernel
def _quantiles(
    values: np.ndarray, bins: np.ndarray, edges: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Linear between the edges, and logarithmic beyond them, which keeps the tails in order."""
    used = int((edges < np.inf).sum())
    span = np.float64(edges[used - 1]) - edges[0] if used > 1 else np.inf
    scaled = np.empty(len(values), np.float32)
    for row in range(len(values)):
        place, value = np.int64(bins[row]) - 1, np.float64(values[row])
        if place < 0:
            scaled[row] = np.nan
        elif 0 < place < used:
            low = np.float64(edges[place - 1])
            along = (value - low) / (edges[place] - low)
            scaled[row] = levels[place] + along * (levels[place + 1] - levels[place])
        elif 0 < span < np.inf:
            beyond = (value - edges[place - 1 if place else 0]) / span
            scaled[row] = levels[place] + np.sign(beyond) * np.log1p(min(abs(beyond), OUTLIER))
        else:
            scaled[row] = levels[place]
    return scaled


@kernel
def _spread(
    scaled: np.ndarray,
    rows: np.ndarray,
    categories: np.ndarray,
    marked: np.ndarray,
    inputs: np.ndarray,
) -> None:
    for out in range(len(rows)):
        at, source, target = 0, scaled[rows[out]], inputs[out]
        for feature in range(len(categories)):
            value, width = source[feature], categories[feature]
            missing = value != value
            if not width:
                target[at] = 0 if missing else value
            elif 0 <= value < width:
                target[at + int(value)] = 1
            at += max(width, 1)
            if marked[feature]:
                target[at] = missing
                at += 1
