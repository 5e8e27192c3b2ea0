"""What a fairness method may do during training. The base class does nothing: it is `none`."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fedfair.data.sites import Site
from fedfair.evaluation.snapshot import Snapshot
from fedfair.federation.questions import Exchange, Sums, at_once
from fedfair.federation.wire import Value
from fedfair.metrics.constraint import Constraint, steered
from fedfair.models.model import Model, Recipe
from fedfair.models.nets.net import Net
from fedfair.models.scorer import Scorer
from fedfair.options import Options
from fedfair.options.controls import Controls
from fedfair.schema.dataset import Dataset
from fedfair.schema.monotone import monotone_signs
from fedfair.schema.part import Part
from fedfair.schema.rows import PARTS, PartName
from fedfair.schema.thinning import UNTHINNED, Thinning


@dataclass
class Job:
    """One model to train."""

    recipe: Recipe
    dataset: Dataset
    options: Options
    group_counts: list[np.ndarray]
    """For each grouping, rows by part (training, validation), group and label, after resampling."""
    rows_per_customer: float = 1
    copies: float = 1
    """How often a typical training row occurs."""
    rows_each: tuple[float, float] = (1, 1)
    """For each label: the training rows of a customer who has any."""
    history: list[dict[str, Any]] = field(default_factory=list)
    """Validation figures, an entry a round."""
    details: dict[str, Any] = field(default_factory=dict)
    """What the trainer and the method found, as JSON for results.json."""
    notes: list[str] = field(default_factory=list)
    """Sentences that the user should read."""
    lag: float = 0
    """Set by the trainer: about how many rounds its model takes to follow new weights."""

    @cached_property
    def constraints(self) -> tuple[Constraint, ...]:
        return steered(self.options, self.dataset.schema, self.rows_per_customer)

    @cached_property
    def controls(self) -> Controls:
        return self.options.controls(self.recipe.model)

    @property
    def signs(self) -> np.ndarray:
        """Of each feature's monotone constraint."""
        return monotone_signs(self.controls, self.dataset.encoding)

    @property
    def counts(self) -> np.ndarray:
        """`group_counts` for a method that knows one grouping only."""
        return self.group_counts[0]

    @property
    def labels(self) -> np.ndarray:
        """Rows by part and label."""
        return self.counts.sum(axis=1)

    def thinning(self, part: PartName) -> Thinning:
        """Rows that a resampler has picked are left as they are."""
        if part == "train" and self.dataset.resampler:
            return UNTHINNED
        return Thinning.of(self.labels[PARTS.index(part)], self.copies, self.dataset.schema.weight)

    @property
    def masses(self) -> np.ndarray:
        """The weight of the training rows of each label."""
        weight = self.dataset.schema.weight
        return self.labels[0] * weight.relative if weight else self.labels[0]


class Weighting(Value):
    @abstractmethod
    def weights(self, part: Part) -> np.ndarray:
        """A float32 weight for each training row, of the order of 1."""


def row_weights(dataset: Dataset, part: Part, weighting: Weighting | None) -> np.ndarray | None:
    """The user's weights times the method's, or None where there are neither."""
    given = dataset.training_weights(part)
    if not weighting:
        return given
    return weighting.weights(part) if given is None else given * weighting.weights(part)


class LossTerm(Value):
    """A further term in each row's loss, which depends on its log-odds."""

    @abstractmethod
    def slopes(self, log_odds: np.ndarray, part: Part, rows: np.ndarray) -> np.ndarray:
        """The term's derivative for each of these rows."""


class SiteWeight(Value):
    """Lets a site work out its own weight in the average."""

    @abstractmethod
    def factor(self, site: Site, dataset: Dataset, net: Net) -> tuple[float, Sums]:
        """What to multiply this site's weight by, and sums for the method that asked."""


class Method:
    """The coordinator's side of a method. The hooks are listed in the order they are called."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @property
    def reweights(self) -> bool:
        return type(self).weighting is not Method.weighting

    def prepare(self) -> Exchange[None]:
        """Before training. It may replace `job.dataset`."""
        return at_once(None)

    def weighting(self) -> Weighting | None:
        """The weights for the next round."""
        return None

    def probe(self, scorer: Scorer) -> Exchange[None]:
        """The method's own questions. The first shares a round with training."""
        return at_once(None)

    def steer(self, snapshot: Snapshot) -> dict[str, Any]:
        """Learn from a round's counts, and return what to add to the history."""
        return {}

    def penalty(self, snapshot: Snapshot) -> float:
        """How far a round falls short of the method's goal, as a share of its loss."""
        return 0.0

    def finish(self, model: Model) -> Exchange[Model]:
        """After calibration, before the threshold is frozen."""
        return at_once(model)

    # The rest are for nets alone.

    def pace(self) -> float:
        """By how much to shorten the next round's step."""
        return 1.0

    def loss_term(self) -> LossTerm | None:
        """What to add to the loss in the next round."""
        return None

    def site_weight(self) -> SiteWeight | None:
        """How sites weigh themselves in the next round."""
        return None

    def read_totals(self, total: Sums) -> None:
        """Learn from the sums that `site_weight` added to the round's total."""
