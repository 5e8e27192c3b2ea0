"""What can be audited: a column of scores or flags, a model, or a vote among these."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from fedfair.data.sites import Site
from fedfair.errors import refusal
from fedfair.evaluation.request import Roles
from fedfair.federation.wire import Value
from fedfair.models.model import Model
from fedfair.schema.labels import Label, meaning
from fedfair.schema.rows import PartName, rows_at
from fedfair.schema.schema import Schema
from fedfair.schema.weights import Weights


@dataclass(frozen=True)
class Cohort:
    """A site's audited rows. All of them have a label."""

    site: Site
    positions: np.ndarray | slice
    labels: np.ndarray
    groups: list[np.ndarray]
    chances: list[np.ndarray | None]
    customers: np.ndarray | None
    unlabelled: int
    weights: np.ndarray | None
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
    weight: Weights | None = None

    def at(self, site: Site) -> Cohort:
        return site.cached("cohort", self.digest, lambda: self._cohort(site))

    def _cohort(self, site: Site) -> Cohort:
        labels = self.roles.label.at(site)
        unlabelled = int((labels < 0).sum())
        at: np.ndarray | slice = np.flatnonzero(labels >= 0) if unlabelled else slice(None)
        customers = site.customer_numbers
        if self.schema:
            rows = rows_at(site, self.schema)
            at, customers = rows.positions[self.part], rows.customers
            at = at[labels[at] >= 0]
        weights = self.weight.quanta(site, labels) if self.weight else None
        if weights is not None:
            at = np.arange(len(labels))[at][weights[at] > 0]
        groups = [grouping.codes(site.table)[at] for grouping in self.roles.groupings]
        found = (grouping.chances(site.table) for grouping in self.roles.groupings)
        chances = [None if one is None else one[at] for one in found]
        return Cohort(
            site,
            at,
            labels[at],
            groups,
            chances,
            None if customers is None else customers[at],
            unlabelled,
            None if weights is None else weights[at],
        )


class ScoreSource(Value):
    @abstractmethod
    def scores(self, cohort: Cohort) -> np.ndarray:
        """Higher means riskier, and NaN is unknown."""


class ScoreColumn(ScoreSource):
    name: str
    threshold: float | None = None
    """As it was typed. A float32 that is written the same reaches it."""

    def scores(self, cohort: Cohort) -> np.ndarray:
        scores = cohort.site.table.numbers(self.name)[cohort.positions]
        if self.threshold is None or scores.dtype != np.float32:
            return scores
        return np.where(scores == np.float32(self.threshold), self.threshold, scores.astype(float))


class FlagColumn(ScoreSource):
    name: str
    flagged: tuple[str, ...] = ()
    label: Label

    def scores(self, cohort: Cohort) -> np.ndarray:
        text = cohort.site.table.text(self.name)
        meanings = [meaning(word) for word in text.labels]
        flagged = set(map(meaning, self.flagged or self._flagged(set(meanings), cohort.site)))
        flags = text.lookup(np.array([one in flagged for one in meanings], float), np.nan)
        return flags[cohort.positions]

    def _flagged(self, present: set[str], site: Site) -> Collection[str]:
        positive = set(map(meaning, self.label.positive))
        if site.private:  # What one row holds must not decide how the others are read.
            return positive - {"0"} or ["1"]
        if present <= {"0", "1"}:
            if "0" not in positive:
                return ["1"]
            fault = "beside --positive 0, either 0 or 1 could mean flagged"
        elif positive and present <= positive | self._label_words(site):
            return positive
        else:
            fault = "this column is not 0/1, true/false or yes/no, nor spelled like the label"
        raise refusal(
            f"--flag {self.name!r}: {fault}. Name the value that means flagged with --flagged, or "
            "use --score if it holds scores."
        )

    def _label_words(self, site: Site) -> set[str]:
        return set(map(meaning, site.table.text(self.label.column).labels))


class ModelScores(ScoreSource):
    """A model with a threshold for each group has no one scale, so it gives its flags."""

    model: Model

    def scores(self, cohort: Cohort) -> np.ndarray:
        model, table, at = self.model, cohort.site.table, cohort.positions
        if not len(cohort.labels):
            return np.empty(0)
        scores = model.score_table(table if isinstance(at, slice) else table.take(at))
        return scores >= model.own_thresholds(table)[at] if model.group_thresholds else scores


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
