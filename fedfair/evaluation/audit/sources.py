"""What can be audited: a column of scores or flags, a model, or a vote among these."""

from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np

from fedfair.data.sites import Site
from fedfair.errors import FedfairError, refusal
from fedfair.evaluation.request import Roles
from fedfair.federation.wire import Value
from fedfair.models.model import Model
from fedfair.schema.labels import read_labels
from fedfair.schema.rows import PartName, labels_at, rows_at
from fedfair.schema.schema import Schema


@dataclass(frozen=True)
class Cohort:
    """A site's audited rows. All of them have a label."""

    site: Site
    positions: np.ndarray | slice
    labels: np.ndarray
    groups: list[np.ndarray]
    unlabelled: int
    _scores: dict[str, np.ndarray] = field(default_factory=dict)

    def scores(self, source: "ScoreSource") -> np.ndarray:
        if source.digest not in self._scores:
            self._scores[source.digest] = source.scores(self).astype(np.float64, copy=False)
        return self._scores[source.digest]


class Population(Value):
    """All labelled rows, or one `part` of the split that `schema` makes."""

    roles: Roles
    schema: Schema | None = None
    part: PartName = "test"

    def at(self, site: Site) -> Cohort:
        return site.cached("cohort", self.digest, lambda: self._cohort(site))

    def _cohort(self, site: Site) -> Cohort:
        labels = labels_at(site, self.roles.label, self.roles.positive)
        unlabelled = int((labels < 0).sum())
        at: np.ndarray | slice = np.flatnonzero(labels >= 0) if unlabelled else slice(None)
        if self.schema:
            at = rows_at(site, self.schema).positions[self.part]
            at = at[labels[at] >= 0]
        groups = [grouping.codes(site.table)[at] for grouping in self.roles.groupings]
        return Cohort(site, at, labels[at], groups, unlabelled)


class ScoreSource(Value):
    @abstractmethod
    def scores(self, cohort: Cohort) -> np.ndarray:
        """Higher means riskier, and NaN is unknown."""


class ScoreColumn(ScoreSource):
    name: str

    def scores(self, cohort: Cohort) -> np.ndarray:
        return cohort.site.table.numbers(self.name)[cohort.positions]


class FlagColumn(ScoreSource):
    name: str

    def scores(self, cohort: Cohort) -> np.ndarray:
        try:
            flags = read_labels(cohort.site.table, self.name)[cohort.positions]
        except FedfairError:
            fault = (
                f"--flag {self.name!r}: this column is not 0/1, true/false or yes/no. "
                "Correct it, or use --score if it holds scores."
            )
            raise refusal(fault) from None
        return np.where(flags < 0, np.nan, flags)


class ModelScores(ScoreSource):
    """A model with a threshold for each group has no one scale, so it gives its flags."""

    model: Model

    def scores(self, cohort: Cohort) -> np.ndarray:
        model, table, at = self.model, cohort.site.table, cohort.positions
        if not len(cohort.labels):
            return np.empty(0)
        scores = model.score_inputs(model.encoding.encoded_inputs(table)[at])
        if not model.group_thresholds:
            return scores
        return (
            scores >= np.array(model.group_thresholds)[model.schema.groupings[0].codes(table)[at]]
        )


class Votes(ScoreSource):
    """How many of the members flag each row."""

    members: tuple[ScoreSource, ...]
    thresholds: tuple[float, ...]

    def scores(self, cohort: Cohort) -> np.ndarray:
        votes = np.zeros(len(cohort.labels))
        for member, threshold in zip(self.members, self.thresholds, strict=True):
            scores = cohort.scores(member)
            votes += np.where(np.isnan(scores), np.nan, scores >= threshold)
        return votes
