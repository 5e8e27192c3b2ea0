"""Nullspace projection for any embeddings, as a scikit-learn transformer."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fedfair.data.sites import Site
from fedfair.data.table import Table
from fedfair.errors import FedfairError
from fedfair.fairness.nullspace.erasers import fit_eraser
from fedfair.fairness.nullspace.moments import Moments, ProbedRows, Representation, moments
from fedfair.federation.questions import Exchange, alone
from fedfair.schema.rows import PartName

MAX_WIDTH = 4096
MAX_GROUPS = 1000
_LARGEST = float(np.finfo(np.float32).max)
_FLOATS = [np.float64, np.float32]


class Embeddings(Representation):
    """A table of vectors, with each row's group as a number in the last column."""

    def sample(self, site: Site, part: PartName) -> ProbedRows:
        *vector, groups = (site.table.numbers(name) for name in site.table.names)
        return ProbedRows(
            np.array(vector).T.__getitem__, groups[:, None], np.zeros(len(groups), np.uint64)
        )


class NullspaceProjection(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Remove from vectors what a linear model could learn from them about a group.

    `eraser` is "leace", the smallest change that does it, or "inlp", an orthogonal projection.
    Fit on the group, either as `y` or, in a pipeline whose `y` is the label, as
    `sensitive_features`. `transform` needs no group, and equals `X @ matrix_ + offset_`.
    """

    def __init__(self, eraser: Literal["leace", "inlp"] = "leace") -> None:
        self.eraser = eraser

    def fit(self, X: Any, y: Any = None, *, sensitive_features: Any = None) -> Self:
        sites = self._sites([(X, y if sensitive_features is None else sensitive_features)])
        return self._finish(alone(self._moments(), sites[0]))

    def fit_sites(self, sites: Iterable[tuple[Any, Any]]) -> Self:
        """Fit on each simulated site's vectors and groups, through sums. It equals `fit` on all."""
        from fedfair.federation.in_process import federate

        members = self._sites(list(sites))
        return self._finish(federate(self._moments(), members))

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._fitted.apply(validate_data(self, X, dtype=_FLOATS, reset=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _sites(self, given: list[tuple[Any, Any]]) -> list[Site]:
        if self.eraser not in ("leace", "inlp"):
            raise FedfairError(f"eraser must be 'leace' or 'inlp', not {self.eraser!r}.")
        if not given:
            raise FedfairError("Give the vectors and groups of at least one site.")
        checked = [
            validate_data(self, X, y, dtype=_FLOATS, reset=not index)
            for index, (X, y) in enumerate(given)
        ]
        codes, self.groups_ = pd.factorize(np.concatenate([y for _, y in checked]), sort=True)
        if self.n_features_in_ > MAX_WIDTH:
            raise FedfairError(
                f"Vectors may have {MAX_WIDTH:,} dimensions, not {self.n_features_in_:,}. "
                "Reduce them first, as with PCA."
            )
        if not 2 <= len(self.groups_) <= MAX_GROUPS:
            raise FedfairError(
                f"The group has {len(self.groups_):,} class(es), and needs from 2 to "
                f"{MAX_GROUPS:,}. Pass each row's group; cut a number into bands first."
            )
        if any(max(X.max(), -X.min()) > _LARGEST for X, _ in checked):
            raise FedfairError(f"Values may be up to {_LARGEST:.1e} in size. Scale them first.")
        by_site = np.split(codes, np.cumsum([len(X) for X, _ in checked]))
        frames = [
            pd.DataFrame(X, dtype=np.float64).rename(columns=str).assign(group=groups)
            for (X, _), groups in zip(checked, by_site, strict=False)
        ]
        return [
            Site(f"site {number}", Table(frame), simulated=True)
            for number, frame in enumerate(frames, start=1)
        ]

    def _moments(self) -> Exchange[Moments]:
        return moments(Embeddings(), tuple(range(len(self.groups_))), self.n_features_in_)

    def _finish(self, total: Moments) -> Self:
        self._fitted = fit_eraser(self.eraser, total)
        self.matrix_, self.offset_ = self._fitted.affine
        self.n_removed_ = len(self._fitted.reads)
        return self
