"""Fit an additive model's shapes from noisy gradients, under a prior that they are smooth.

Sites sum their residuals times a few smooth functions of each term's cells. The budget goes to the
functions that the prior expects to matter most, and each step is shrunk by the noise that it holds.
"""

from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from fedfair.federation.wire import Value
from fedfair.privacy.bounds import Cells, Projected, RowVectors, Tables
from fedfair.schema.part import Part
from fedfair.training.private.additive import WIDTH, Additive, Terms

_BASE_POWER = 0.03
_TABLE_UNIT = 1024
_TREND, _MISSING, _LONG = 4.0, 0.5, 1.1
_ROUGHNESS = np.array([0.01, 0.05, 0.25, 1.2, 6])
_FIRST_ROUGHNESS, _USUAL_ROUGHNESS, _DOUBT = 0.15, 0.05, 1.3
_CROSSTALK = 1.3
_SCALES = 3.0 ** np.arange(-3, 5)
_RATE, _MOMENTUM = 0.2, 0.5


class Basis(Value):
    recurs: ClassVar[bool] = True

    tables: np.ndarray
    """Functions by cells, in 1,024ths."""
    terms: np.ndarray

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        if self.tables.shape != (len(self.terms), WIDTH) or self.tables.dtype != np.int16:
            raise ValueError("the functions do not fit the terms")
        return self

    def vectors(self, part: Part, terms: Terms, residuals: np.ndarray) -> dict[str, RowVectors]:
        onto, weights = self.at(part, terms)
        residuals = residuals * weights
        return {
            "shapes": Projected(onto, residuals),
            "base": Cells(np.zeros((1, len(part)), np.uint8), 1, residuals * _BASE_POWER**0.5),
        }

    def at(self, part: Part, terms: Terms) -> tuple[Tables, np.ndarray]:
        """With each row's weight. To clip a long row would bias its cells; to weigh it doesn't."""

        def build() -> tuple[Tables, np.ndarray]:
            onto = Tables(terms.cells(part), self.tables / _TABLE_UNIT, self.terms)
            return onto, _LONG / np.sqrt(onto.squares + _BASE_POWER).clip(_LONG)

        return part.derived("basis", (self.digest, terms.digest), build)


def smooth_prior(shares: np.ndarray) -> np.ndarray:
    """The covariance of a number's shape: a trend and a part that wanders."""
    present = shares[1:] / shares[1:].sum()
    along = present.cumsum() - present / 2 + (np.arange(len(present)) + 0.5) / len(present)
    along = (along - along[0]) / max(np.ptp(along), 1e-9) - 0.5
    prior = np.diag(np.append(_MISSING, np.zeros(len(present))))
    prior[1:, 1:] = _TREND * np.outer(along, along) + np.exp(-np.abs(along[:, None] - along))
    return prior


class ShapeFit:
    """`priors` has each term's covariance, or None for a smooth one. `scales` multiply them.

    `signs` are the inputs' monotone constraints, and `l2` is a further penalty on every cell.
    """

    def __init__(
        self,
        terms: Terms,
        base: np.ndarray,
        priors: list[np.ndarray | None],
        scale: float,
        signs: np.ndarray | None = None,
        rate: float | None = None,
        l2: float | None = None,
    ) -> None:
        self._signs, self._l2 = np.zeros(0) if signs is None else signs, l2 or 0
        self.terms, self.base, self._priors = terms, base, list(priors)
        self.shapes, self._velocity = np.zeros((2, len(base), len(priors), WIDTH))
        self._usual, self._masses = np.full(len(priors), scale), np.zeros((len(priors), WIDTH))
        self._seen: list[tuple[np.ndarray, float]] = []
        self._rate, self._steps, self._last = rate or _RATE, 0, np.zeros(0)
        self._kept: list[tuple[np.ndarray, np.ndarray]] = []

    @property
    def model(self) -> Additive:
        return Additive(terms=self.terms, base=self.base, shapes=self.shapes.astype(np.float32))

    def add_pairs(self, terms: Terms, priors: list[np.ndarray], scale: float) -> None:
        room = (0, 0), (0, len(priors)), (0, 0)
        self.shapes, self._velocity = np.pad(self.shapes, room), np.pad(self._velocity, room)
        self._masses = np.pad(self._masses, room[1:])
        self.terms, self._priors = terms, [*self._priors, *priors]
        self._usual = np.append(self._usual, np.full(len(priors), scale))

    def plan(self, masses: list[np.ndarray], curvature: float, noise: float) -> None:
        """Choose the functions to ask for, where the loss has this curvature, so spread over cells.

        `noise` is that of the mean of all the gradients, for rows whose vector has length 1.
        """
        functions, variances, owners = [], [], []
        for term, shares in enumerate(masses):
            centring, root = np.eye(len(shares)) - shares, np.sqrt(shares)
            prior = centring @ self._likeliest_prior(term, shares) @ centring.T
            values, vectors = np.linalg.eigh(root[:, None] * prior * root)
            real = values > 1e-7 * values.max() + 1e-12
            functions.append(
                np.pad((vectors[:, real] / root[:, None]).T, ((0, 0), (0, WIDTH - len(shares))))
            )
            variances.append(values[real])
            owners.append(np.full(real.sum(), term))
        prior_variance, error = np.concatenate(variances), (noise / curvature) ** 2
        power = _water_filled(prior_variance, 1 / curvature, error) * (1 - _BASE_POWER)
        used, self._seen = power > 1e-6, []
        self._masses = np.array([np.pad(one, (0, WIDTH - len(one))) for one in masses])
        self._functions = np.vstack(functions)[used]
        self._power = power[used]
        self._curvature = curvature
        self._ridge = (1 + curvature * error / power[used]) / prior_variance[used]
        self._ridge += self._l2 * (self._functions**2).sum(axis=1)
        tables = np.rint(self._functions * np.sqrt(self._power)[:, None] * _TABLE_UNIT)
        self.basis = Basis(
            tables=tables.clip(-32767, 32767).astype(np.int16),
            terms=np.concatenate(owners)[used].astype(np.int16),
        )

    def _likeliest_prior(self, term: int, shares: np.ndarray) -> np.ndarray:
        """How large the shape is, and how rough, by the gradients since the last plan."""
        given, size = self._priors[term], len(shares)
        smooth = smooth_prior(shares) if given is None else given
        rough = np.eye(size) * (given is None)
        if len(self._seen) < 4 or not (own := self.basis.terms == term).any():
            return self._usual[term] * (smooth + _FIRST_ROUGHNESS * rough)
        estimates, precisions = zip(*self._seen, strict=True)
        found = np.average(estimates, axis=0, weights=precisions)[:, own]
        errors = 1 / self._curvature + _CROSSTALK / (
            sum(precisions) * self._power[own] * self._curvature**2
        )
        scales, roughs = (
            one.reshape(-1, 1, 1)
            for one in np.meshgrid(_SCALES, _ROUGHNESS if given is None else _USUAL_ROUGHNESS)
        )
        reading = self._functions[own, :size] * self._masses[term, :size]
        shaped = reading @ smooth @ reading.T + roughs * (reading @ rough @ reading.T)
        spreads = self._usual[term] * scales * shaped + np.diag(errors)
        misfit = (np.linalg.solve(spreads, found.T) * found.T).sum(axis=(1, 2))
        misfit += len(found) * np.linalg.slogdet(spreads)[1]
        misfit += (np.log(scales) ** 2 + np.log(roughs / _USUAL_ROUGHNESS) ** 2).ravel() / _DOUBT**2
        belief = np.exp((misfit.min() - misfit) / 2)
        scale, roughness = np.exp(np.log([scales.ravel(), roughs.ravel()]) @ belief / belief.sum())
        return self._usual[term] * scale * (smooth + roughness * rough)

    def step(self, total: dict[str, np.ndarray], noise: float, *, keep: bool) -> None:
        """Part of a Newton step for each term. The result is the mean of those that are kept."""
        owners, weighted = self.basis.terms, self.shapes * self._masses
        now = np.einsum("ofc,fc->of", weighted[:, owners], self._functions)
        gradient = total["shapes"] / np.sqrt(self._power)
        pull = (gradient - self._ridge * now) / (self._curvature + self._ridge)
        self._seen.append((now + gradient / self._curvature, noise**-2))
        aim = np.repeat(weighted.sum(axis=2, keepdims=True), WIDTH, axis=2)
        np.add.at(aim.swapaxes(0, 1), owners, (now + pull).T[..., None] * self._functions[:, None])
        change = (aim - self.shapes).clip(-2, 2)
        self._steps += 1
        self._slow_if_swinging((change * np.sqrt(self._masses)).ravel())
        self._velocity = _MOMENTUM * self._velocity + self._rate * min(1, self._steps / 4) * change
        self.shapes = self.shapes + self._velocity
        self._put_in_order()
        shift = total["base"].ravel() / _BASE_POWER**0.5 / self._curvature
        self.base = self.base + 0.5 * shift.clip(-1, 1)
        if keep:
            self._kept.append((self.base, self.shapes))

    def finish(self) -> Additive:
        self.base, self.shapes = (np.mean(kept, axis=0) for kept in zip(*self._kept, strict=True))
        return self.model

    def _put_in_order(self) -> None:
        """After each step, so that other inputs can take up what a monotone one may not say."""
        for term in np.flatnonzero(self._signs):
            from scipy.optimize import isotonic_regression  # It would slow every program's start.

            present = 1 + np.flatnonzero(self._masses[term, 1:])
            for shape in self.shapes[:, term]:
                shape[present] = isotonic_regression(
                    shape[present],
                    weights=self._masses[term, present],
                    increasing=self._signs[term] > 0,
                ).x

    def _slow_if_swinging(self, change: np.ndarray) -> None:
        """Many inputs that say the same each take the whole step, and together overshoot."""
        last, self._last = self._last, change
        lengths = np.linalg.norm(last) * np.linalg.norm(change)
        if len(last) == len(change) and last @ change < -0.6 * lengths:
            self._rate /= 1.6
            self._velocity[:] = 0


def _water_filled(prior: np.ndarray, sampling: float, noise: float) -> np.ndarray:
    """The shares of a row's squared length that leave the least error, given these variances."""
    low, high = -40.0, 40.0
    for _ in range(50):
        level = (low + high) / 2
        power = (prior * np.sqrt(noise) * np.exp(level) - noise).clip(0) / (prior + sampling)
        low, high = (low, level) if power.sum() > 1 else (level, high)
    return power
