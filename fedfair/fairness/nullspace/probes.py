"""How well a linear and a nonlinear classifier find the group, measured through sums.

Both are least-squares fits on a random half of the training rows, scored on the validation rows.
On all the training rows, a linear fit after LEACE would be zero, and at chance whatever leaked.
"""

from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from fedfair.data.hashing import sampled
from fedfair.data.sites import Site
from fedfair.fairness.nullspace.moments import Moments, ProbedRows, Representation, moments
from fedfair.federation.questions import Exchange, Question, Sums, ask, together
from fedfair.metrics.curve import Curve
from fedfair.models.projection import Eraser
from fedfair.schema.rows import PartName

_MAX_ROWS = 20_000
_MAX_HINGES = 256
_RANDOM_UNITS = 128
_BOUND, _STEP = 32, 2.0**-10
_SCORE_LEVELS = 256
_SALT = 0x9B0BE


class ProbeFeatures(Representation):
    """The standardised vector, then a hinge of each coordinate, then random ReLU units.

    All are multiples of `_STEP`, so that products with them are exact.
    """

    source: Representation
    eraser: Eraser | None
    mean: np.ndarray
    spread: np.ndarray
    shares: dict[PartName, float]
    """The share of each part's rows that is used."""

    @cached_property
    def _signs(self) -> np.ndarray:
        return np.random.default_rng(0).choice([-1.0, 1.0], (len(self.mean), _RANDOM_UNITS))

    @property
    def width(self) -> int:
        return len(self.mean) + min(len(self.mean), _MAX_HINGES) + _RANDOM_UNITS

    def sample(self, site: Site, part: PartName) -> ProbedRows:
        whole = self.source.sample(site, part)
        used = np.flatnonzero(sampled(whole.hashes, _SALT, self.shares[part]))
        return ProbedRows(
            lambda at: self._features(whole.vectors(used[at])),
            whole.groups[used],
            whole.hashes[used],
        )

    def _features(self, vectors: np.ndarray) -> np.ndarray:
        vectors = self.eraser.apply(vectors) if self.eraser else vectors
        standard = _on_grid((vectors - self.mean) / self.spread)
        thresholds = np.linspace(-1, 1, _RANDOM_UNITS)
        units = _on_grid(standard @ self._signs / np.sqrt(len(self.mean)) - thresholds)
        return np.hstack([standard, standard[:, :_MAX_HINGES].clip(0), units.clip(0)])


class CountProbeScores(Question, family="fairness"):
    """Validation rows by probe, group, whether they are in that group, and score."""

    features: ProbeFeatures
    groups: tuple[int, ...]
    weights: np.ndarray
    """Probes by features by groups, as whole numbers."""
    offsets: np.ndarray
    level_widths: np.ndarray

    def answer(self, site: Site) -> Sums:
        counts = np.zeros((*self.offsets.shape, 2, _SCORE_LEVELS), np.int64)
        firsts = 2 * _SCORE_LEVELS * np.arange(self.offsets.size).reshape(len(counts), 1, -1)
        for vectors, members in self.features.chunks(site, "validation", self.groups):
            scores = (vectors @ self.weights - self.offsets[:, None]) / self.level_widths[:, None]
            levels = (scores + _SCORE_LEVELS / 2).clip(0, _SCORE_LEVELS - 1).astype(np.intp)
            levels += firsts + _SCORE_LEVELS * members
            counts += np.bincount(levels.ravel(), minlength=counts.size).reshape(counts.shape)
        return {"counts": counts}


def before_and_after(
    source: Representation,
    groups: tuple[int, ...],
    fitted_on: Moments,
    eraser: Eraser,
    validation_rows: int,
) -> Exchange[dict[str, dict[str, float | None]]]:
    """Each probe's AUC for a group against the rest, averaged over the groups' rows."""
    shares: dict[PartName, float] = {
        "train": min(0.5, _MAX_ROWS / fitted_on.rows),
        "validation": min(1, _MAX_ROWS / max(validation_rows, 1)),
    }
    with threadpool_limits(1):
        spreads = (
            np.sqrt(fitted_on.covariance.diagonal().clip(0)),
            eraser.spread(fitted_on.covariance),
        )
    floor = 1e-4 * spreads[0].max() or 1  # Below it lies only rounding.
    features = [
        ProbeFeatures(
            source=source,
            eraser=step,
            mean=fitted_on.mean,
            spread=spread.clip(floor),
            shares=shares,
        )
        for step, spread in zip((None, eraser), spreads, strict=True)
    ]
    before, after = yield from together(*(_probe(one, groups) for one in features))
    return {"before": before, "after": after}


def _probe(features: ProbeFeatures, groups: tuple[int, ...]) -> Exchange[dict[str, float | None]]:
    fit = yield from moments(features, groups, features.width, _BOUND)
    weights = np.zeros((2, features.width, len(groups)))
    with threadpool_limits(1):
        for probe, width in enumerate((len(features.mean), features.width)):
            ridge = np.eye(width) * 0.1 * width / max(fit.rows, 1)
            best = np.linalg.solve(fit.covariance[:width, :width] + ridge, fit.cross[:width])
            weights[probe, :width] = np.rint(2**15 * best / np.abs(best).max(axis=0).clip(1e-12))
        spreads = np.sqrt((fit.covariance @ weights * weights).sum(axis=1).clip(1))
        offsets = fit.mean @ weights
    question = CountProbeScores(
        features=features,
        groups=groups,
        weights=weights,
        offsets=offsets,
        level_widths=8 * spreads / _SCORE_LEVELS,
    )
    linear, nonlinear = (yield from ask(question))["counts"]
    return {"linear": _mean_auc(linear), "nonlinear": _mean_auc(nonlinear)}


def _mean_auc(counts: np.ndarray) -> float | None:
    known = [(auc, one[1].sum()) for one in counts if (auc := Curve(one).auc()) is not None]
    aucs, rows = np.reshape(known, (-1, 2)).T
    return round(float(np.average(aucs, weights=rows)), 4) if known else None


def _on_grid(values: np.ndarray) -> np.ndarray:
    return np.rint(values.clip(-_BOUND, _BOUND) / _STEP) * _STEP
