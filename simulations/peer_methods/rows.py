"""The very rows, sites and encoded inputs that fedfair trained on, for the peers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair.api.simulated_sites import SimulatedSites
from fedfair.options.simulation import SiteOptions
from fedfair.schema.part import Part
from simulations.studies import FPR, Split

ONE_SITE = {"clients": 1}


@dataclass(frozen=True, eq=False)
class Rows:
    sites: list[Part]
    """Each site's share of `train`."""
    train: Part
    validation: Part
    test: Part
    categorical: list[int]
    seed: int
    quick: bool
    strictest: bool = False
    """Of a fairness method's settings, only the last is wanted."""
    pooled: "Rows | None" = None
    """A method that only moves thresholds starts from the model of these rows, if given."""

    @classmethod
    def of(cls, split: Split, study: fedfair.Study, sites: dict, quick: bool) -> "Rows":
        options, dataset = study.options, study.model.dataset
        members = SimulatedSites(split.train, split.test, options, SiteOptions(**sites))
        return cls(
            [dataset.part(site, "train") for site in members.sites],
            *(dataset.part(members.pooled, name) for name in ("train", "validation", "test")),
            [index for index, one in enumerate(dataset.encoding.features) if one.categories],
            split.seed,
            quick,
        )

    @classmethod
    def together(cls, split: Split, quick: bool) -> tuple["Rows", fedfair.Study]:
        """As one site, with the plain study whose encoding they have."""
        study = fedfair.simulate(
            split.train, **split.options(), **ONE_SITE, fairness="none", arms="federated"
        )
        return cls.of(split, study, ONE_SITE, quick), study

    def budget(self, settings: list) -> list:
        return settings[:1] if self.quick else settings

    def best(self, models: Iterable, score: Callable):
        """The model with the highest validation AUC. `score(model, matrix)` gives its scores."""
        rows = self.validation
        return max(models, key=lambda model: roc_auc_score(rows.labels, score(model, rows.matrix)))


def threshold(scores: np.ndarray, labels: np.ndarray, fpr: float = FPR) -> float:
    """At most `fpr` of the negatives score above it."""
    negatives = np.sort(scores[labels == 0])
    return float(negatives[-1 - int(fpr * len(negatives))])


def flags_of(output: np.ndarray, labels: np.ndarray, fpr: float = FPR) -> np.ndarray:
    """Scores are cut at `fpr` on these rows. Flags stay as they are."""
    return output if output.dtype == bool else output > threshold(output, labels, fpr)
