"""What all resamplers share: which rows are out of balance, by how much, and what to tell the user.

A stratum is a site's training rows, or with `--balance group` those of one group, or of one
combination of groups. Each stratum is brought to the same odds of a positive.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field

from fedfair.data.sites import Site
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.options import Options
from fedfair.schema.dataset import Dataset, Resampler
from fedfair.schema.part import Part
from fedfair.schema.preparation import count_rows
from fedfair.schema.rows import rows_at
from fedfair.schema.schema import Schema

MIN_OF_A_LABEL = 6
"""A row and its five neighbours. A stratum with fewer of either label is left as it is."""
_DEFAULT_FACTOR = 10


@dataclass(frozen=True)
class Stratum:
    """Positions in a part, ordered by content so that the order of the file does not matter."""

    short: np.ndarray
    """The rows of the label that has too few."""
    ample: np.ndarray
    ratio: float
    """The short label's rows that are wanted for each of the other's."""
    seed: int


class Balancer(Resampler):
    balance: Literal["label", "group"]
    odds: float = Field(gt=0, allow_inf_nan=False)
    """Positives for each negative, afterwards."""
    seed: int = Field(ge=0)

    @classmethod
    def plan(cls, dataset: Dataset, options: Options) -> Exchange[Self]:
        if options.balance == "group" and not dataset.schema.steered:
            raise FedfairError("--balance group needs a group. Name one with --group.")
        counts = (yield from count_rows(dataset.schema))["0"][0].sum(axis=0)
        present = float(counts.min() / counts.max())
        ratio = max(present, options.resample_ratio or min(1, _DEFAULT_FACTOR * present))
        odds = ratio if counts[1] <= counts[0] else 1 / ratio
        return cls(balance=options.balance, odds=odds, seed=options.seed)

    @abstractmethod
    def balanced(self, part: Part, strata: list[Stratum], dataset: Dataset) -> Part:
        """The part, with these strata at their ratios and all other rows as they were."""

    def resample(self, site: Site, part: Part, dataset: Dataset) -> Part:
        places = self.stratum_and_label(part.groups, part.labels, dataset.schema)
        order = np.lexsort((*part.groups, part.hashes, places))
        counts = _by_stratum(places)
        rows, strata = np.split(order, np.cumsum(counts)), []
        for index in np.flatnonzero(counts.min(axis=1) >= MIN_OF_A_LABEL):
            negatives, positives = rows[2 * index : 2 * index + 2]
            content = int(part.hashes[positives].sum())
            seed = int(np.random.SeedSequence([self.seed, content]).generate_state(1)[0])
            if len(positives) < self.odds * len(negatives):
                strata.append(Stratum(positives, negatives, self.odds, seed))
            else:
                strata.append(Stratum(negatives, positives, 1 / self.odds, seed))
        return self.balanced(part, strata, dataset)

    def stratum_and_label(
        self, groups: list[np.ndarray], labels: np.ndarray, schema: Schema
    ) -> np.ndarray:
        """Each row's place in a flattened table of strata by labels."""
        if self.balance == "label":
            return labels
        steered = np.column_stack(groups[: len(schema.steered)])
        return 2 * np.unique(steered, axis=0, return_inverse=True)[1].ravel() + labels

    def notes(self, dataset: Dataset) -> Exchange[list[str]]:
        total = yield from ask(CountResampled(dataset=dataset))
        before, after = total["before"].tolist(), total["after"].tolist()
        sites, untouched, without_positives, in_part = total["sites"].tolist()
        within = " within each group" if self.balance == "group" else ""
        notes = [
            f"Resampling{within} turned {before[1]:,} positives and {before[0]:,} negatives into "
            f"{after[1]:,} and {after[0]:,}, among the training rows only."
        ]
        few = f"fewer than {MIN_OF_A_LABEL} positives or negatives"
        if untouched:
            none = f" ({without_positives} with no positive)" if without_positives else ""
            notes.append(
                f"Not resampled: {untouched} of {sites} sites had {few}{within}{none}. Their rows "
                "were trained on as they are."
            )
        if in_part:
            notes.append(
                f"Resampled in part: {in_part} of {sites} sites had a group with {few}. That "
                "group's rows were trained on as they are."
            )
        return notes


class CountResampled(Question, family="resampling"):
    """Training rows by label before and after, and the sites that had too few to resample."""

    dataset: Dataset

    def answer(self, site: Site) -> Sums:
        balancer, rows = self.dataset.resampler, rows_at(site, self.dataset.schema)
        assert isinstance(balancer, Balancer)
        at = rows.positions["train"]
        groups = [one[at] for one in rows.groups]
        counts = _by_stratum(
            balancer.stratum_and_label(groups, rows.labels[at], self.dataset.schema)
        )
        enough = counts[counts.any(axis=1)].min(axis=1) >= MIN_OF_A_LABEL
        before = counts.sum(axis=0)
        sites = [1, not enough.any(), not before[1], enough.any() and not enough.all()]
        after = np.bincount(self.dataset.part(site, "train").labels, minlength=2)
        return {"before": before, "after": after, "sites": np.array(sites, np.int64)}


def _by_stratum(places: np.ndarray) -> np.ndarray:
    return np.bincount(places, minlength=(int(places.max(initial=0)) | 1) + 1).reshape(-1, 2)
