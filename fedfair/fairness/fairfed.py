"""FairFed (Ezzeldin et al. 2023): sites whose bias is like the consortium's count for more.

Each site debiases its own rows with the weights of Kamiran and Calders, as in the paper, and
works out and applies its own aggregation weight, so that only sums leave it.
"""

from typing import Any

import numpy as np
from pydantic import Field, FiniteFloat

from fedfair.data.sites import Site
from fedfair.evaluation.snapshot import Snapshot
from fedfair.fairness.method import Job, Method, SiteWeight, Weighting
from fedfair.fairness.reweight import Product
from fedfair.federation.questions import Sums, to_fixed_point
from fedfair.models.nets.net import Net
from fedfair.models.scorer import MARGIN_UNIT
from fedfair.schema.counting import tabulate
from fedfair.schema.dataset import Dataset
from fedfair.schema.part import Part
from fedfair.schema.rows import PartName

_BETA, _MOST_BETA = 1.0, 30.0
_GAP_UNIT = 2.0**36
_LEAST_FACTOR = 0.01
_FEW_ROWS = 200_000
"""Up to here a site reads its bias on its training rows, as its validation rows are too few."""


class LocalWeights(Weighting):
    """They make the label independent of the group within one site."""

    grouping: int

    def weights(self, part: Part) -> np.ndarray:
        def build() -> np.ndarray:
            groups = part.group(self.grouping)
            counts = tabulate(groups, int(groups.max(initial=0)) + 1, part.labels)[..., 0]
            independent = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(len(part), 1)
            table = (independent / counts.clip(1)).astype(np.float32)
            return table.take(part.group_and_label(self.grouping))

        return part.derived("local weights", self.grouping, build)


class GapWeight(SiteWeight):
    """A site's gap is how far its bias is from the consortium's.

    The bias is the flagged rate of `groups[0]` less that of `groups[1]`. A site that lacks either
    group has no gap, and keeps its weight.
    """

    part: PartName
    grouping: int
    groups: tuple[int, int]
    labels: tuple[bool, bool]
    """For negatives and positives: whether their flags count."""
    threshold: FiniteFloat
    bias: FiniteFloat
    mean_gap: FiniteFloat
    beta: float = Field(ge=0, le=_MOST_BETA)

    def factor(self, site: Site, dataset: Dataset, net: Net) -> tuple[float, Sums]:
        part = dataset.part(site, self.part)
        flagged = net.margins(part) >= self.threshold * MARGIN_UNIT
        compared, own = np.array(self.labels)[part.labels], part.group(self.grouping)
        high, low = (flagged[compared & (own == group)] for group in self.groups)
        if not (len(high) and len(low)):
            return 1.0, {"gaps": np.zeros(2, np.int64)}
        gap = abs(high.mean() - low.mean() - self.bias)
        factor = max(1 - self.beta * (gap - self.mean_gap), _LEAST_FACTOR)
        return factor, {"gaps": to_fixed_point(np.array([gap, 1]), _GAP_UNIT, "A site's gap")}


class FairFed(Method):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._site_weight: GapWeight | None = None
        self._mean_gap = self._beta = 0.0

    def weighting(self) -> Weighting:
        return Product(
            factors=tuple(LocalWeights(grouping=one.grouping) for one in self.job.constraints)
        )

    def site_weight(self) -> SiteWeight | None:
        return self._site_weight and self._site_weight.but(mean_gap=self._mean_gap, beta=self._beta)

    def read_totals(self, total: Sums) -> None:
        if "gaps" in total and total["gaps"][1]:
            self._mean_gap = float(total["gaps"][0] / total["gaps"][1])
            # A site keeps nothing between rounds, so its moves add up here, as a growing β.
            self._beta = min(self._beta + _BETA, _MOST_BETA)

    def steer(self, snapshot: Snapshot) -> dict[str, Any]:
        """The bias is that of the grouping with the widest gap."""
        widest = -1.0
        for constraint in self.job.constraints:
            hits, totals = snapshot.rates(constraint)
            counted = np.flatnonzero(constraint.steerable(totals, hits))
            rates = hits[counted] / totals[counted]
            if len(counted) < 2 or np.ptp(rates) <= widest:
                continue
            widest = np.ptp(rates)
            self._site_weight = GapWeight(
                part="train" if self.job.counts[0].sum() <= _FEW_ROWS else "validation",
                groups=(counted[rates.argmax()], counted[rates.argmin()]),
                grouping=constraint.grouping,
                labels=constraint.measure.labels,
                threshold=snapshot.threshold_log_odds(constraint),
                bias=np.ptp(rates),
                mean_gap=0,
                beta=0,
            )
        return {"mean_gap": self._mean_gap}
