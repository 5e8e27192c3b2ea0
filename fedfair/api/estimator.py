"""fedfair as a scikit-learn classifier."""

from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from fedfair.api.simulated_sites import SimulatedSites
from fedfair.catalog import METHODS
from fedfair.data.names import column_key
from fedfair.errors import FedfairError
from fedfair.evaluation.explanation.reliance import reliance
from fedfair.federation.in_process import federate
from fedfair.models.nets.own import with_names
from fedfair.options import Options
from fedfair.options.simulation import SiteOptions
from fedfair.schema.schema import Split
from fedfair.training.fitting import fit
from fedfair.training.runs import recipes
from fedfair.training.setup import set_up

_LABEL, _GROUP, _WEIGHT = "fedfair label", "fedfair group", "fedfair weight"
_DEFAULTS = Options()
_ENOUGH_TO_VALIDATE = 50
"""Rows of the rarer label. With fewer, none can be spared, and the training rows serve."""


class FairClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier, trained across `clients` simulated sites and made fair.

    `fairness="auto"` is `reweight` where `fit` gets `sensitive_features`, and else `none`.

    `predict` flags at the false positive rate `fpr`, which is where the model is fair. Left at
    None, that is 0.05 with `sensitive_features`; without them `predict` takes the likelier class.

    The other parameters are those of `fedfair.simulate`, and `options` takes any more of them.
    After `fit`, `model_` is the `fedfair.Model`, `threshold_` the score from which rows are
    flagged, and `history_` the validation figures by round.
    """

    __metadata_request__fit: ClassVar = {"sensitive_features": True}

    def __init__(
        self,
        model: Any = "xgboost",
        *,
        fairness: str = "auto",
        clients: int | None = 3,
        partition: str = "iid",
        constraint: str = _DEFAULTS.constraint,
        fpr: float | None = None,
        target_ratio: float = _DEFAULTS.target_ratio,
        resample: str = "none",
        options: dict[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.model = model
        self.fairness = fairness
        self.clients = clients
        self.partition = partition
        self.constraint = constraint
        self.fpr = fpr
        self.target_ratio = target_ratio
        self.resample = resample
        self.options = options
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None
    ) -> Self:
        """`sensitive_features` gives each row's group. Several columns are combined.

        `sample_weight` says how many rows each one stands for.
        """
        y, rows = validate_data(self, y=y), self._rows(X, reset=True)
        check_consistent_length(rows, y, sensitive_features)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            found = "one class" if len(self.classes_) == 1 else f"{len(self.classes_)} classes"
            raise FedfairError(f"Only binary classification is supported, and y has {found}.")

        grouped = sensitive_features is not None
        table = _with_groups(rows, sensitive_features).assign(**{_LABEL: labels})
        if sample_weight is not None:
            table = table.assign(**{_WEIGHT: _checked_weights(sample_weight, labels)})
            table = table[table[_WEIGHT] > 0]
        options = self._options(grouped, weighted=sample_weight is not None)
        how = SiteOptions.of(
            clients=self.clients and min(self.clients, len(table)), partition=self.partition
        )
        members = SimulatedSites(table, None, options, how)
        inputs = [name for name in rows if name not in members.sites[0].set_aside]
        options = options.but(keep=[*options.keep, *inputs])
        shares = Split(test_share=0)
        if np.bincount(table[_LABEL]).min() < _ENOUGH_TO_VALIDATE:
            shares = shares.but(validation_share=0)
        setup, _ = federate(set_up(options, shares), members.sites)
        wanted = recipes(options, setup.schema)[0]
        if len(wanted) > 1:
            raise FedfairError("Give one model, one fairness method and one resampler, not lists.")
        fitted = federate(fit(setup.prepared, wanted[0], options), members.sites)
        self.model_, self.history_ = fitted.model, fitted.job.history
        aimed = grouped or self.fpr is not None or options.alert_rate
        self.threshold_ = fitted.model.threshold if aimed else 0.5
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The calibrated chance of each class."""
        check_is_fitted(self)
        chances = self.model_.predict_proba(self._rows(X, reset=False), accept_drift=True)
        score = chances[:, 1].astype(np.float64)
        return np.column_stack([1 - score, score])

    def decision_function(self, X: Any) -> np.ndarray:
        """Log-odds, moved so that they are positive above `threshold_`."""
        scores = self.predict_proba(X)[:, 1]
        return logit(scores) - logit(np.clip(self.threshold_, 1e-12, 1 - 1e-12))

    def predict(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """Only the method `thresholds` needs `sensitive_features` here."""
        check_is_fitted(self)
        if not self.model_.group_thresholds:
            return self.classes_[(self.decision_function(X) > 0).astype(int)]
        if sensitive_features is None:
            raise FedfairError("The method thresholds needs sensitive_features to predict too.")
        rows = self._rows(X, reset=False)
        check_consistent_length(rows, sensitive_features)
        flags = self.model_.predict(_with_groups(rows, sensitive_features), accept_drift=True)
        return self.classes_[flags]

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of how far the log-odds move when that column is shuffled."""
        check_is_fitted(self)
        moved = reliance(self.model_)
        sizes = np.array([moved.get(column_key(name), 0.0) for name in self._names()])
        return sizes / (sizes.sum() or 1)

    def _rows(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = pd.DataFrame(validate_data(self, X, reset=reset, ensure_all_finite="allow-nan"))
        return X.set_axis(self._names(), axis=1).reset_index(drop=True)

    def _names(self) -> list[str]:
        names = list(getattr(self, "feature_names_in_", []))
        if len({*map(column_key, names), _LABEL, _GROUP, _WEIGHT, ""}) != self.n_features_in_ + 4:
            return [f"x{index}" for index in range(self.n_features_in_)]
        return names

    def _options(self, grouped: bool, *, weighted: bool) -> Options:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = (seed or np.random).randint(2**31)
        automatic = "reweight" if grouped else "none"
        given = {
            "label": _LABEL,
            "group": _GROUP if grouped else None,
            "model": self.model,
            "fairness": automatic if self.fairness == "auto" else self.fairness,
            "resample": self.resample,
            "constraint": self.constraint,
            "fpr": self.fpr,
            "target_ratio": self.target_ratio,
            "seed": int(seed),
            "weight": _WEIGHT if weighted else None,
        }
        if twice := sorted(given.keys() & (self.options or {}).keys()):
            raise FedfairError(f"`options` cannot set {', '.join(twice)}: the estimator does.")
        options = Options.of(**with_names(given | (self.options or {})))
        if not grouped and METHODS[options.fairness[0]].needs_group != "never":
            raise FedfairError(
                f"The method {self.fairness} needs each row's group. "
                "Pass it as fit(X, y, sensitive_features=...)."
            )
        return options


def _checked_weights(sample_weight: Any, labels: np.ndarray) -> np.ndarray:
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in (labels.shape, ()):
        raise FedfairError(f"sample_weight has the shape {weights.shape}, not {labels.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise FedfairError("sample_weight must hold finite numbers, of 0 or more.")
    weights = np.broadcast_to(weights, labels.shape)
    if not np.bincount(labels, weights).all():
        raise FedfairError(
            "sample_weight is zero for a whole class, and a model needs both classes."
        )
    return weights


def _with_groups(rows: pd.DataFrame, sensitive_features: Any) -> pd.DataFrame:
    if sensitive_features is None:
        return rows
    columns = pd.DataFrame(sensitive_features).reset_index(drop=True).convert_dtypes()
    parts = [column.astype("string") for _, column in columns.items()]
    groups = parts[0]
    if len(parts) > 1:  # The groups of `p*q`.
        quoted = (part.mask(part.str.contains("&", na=False), "'" + part + "'") for part in parts)
        groups = reduce(
            lambda left, right: left + " & " + right, (one.fillna("(missing)") for one in quoted)
        )
    return rows.assign(**{_GROUP: groups.where(columns.notna().any(axis=1)).astype("category")})
