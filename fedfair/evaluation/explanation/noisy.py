"""Importance and proxies where the sites add noise."""

import math
from collections.abc import Mapping

import numpy as np

from fedfair.data.hashing import sampled
from fedfair.data.sites import Site
from fedfair.errors import FedfairError
from fedfair.evaluation.explanation.contributions import TYPICAL_RANKS, as_booster, has_shap
from fedfair.evaluation.explanation.importance import SAMPLE_SALT, contributions_of, importance_of
from fedfair.evaluation.explanation.proxies import group_offsets, largest_groups, ranked_proxies
from fedfair.evaluation.noisy.bands import PartLogOdds, count_bands
from fedfair.federation.questions import Exchange, together
from fedfair.models.model import Model
from fedfair.privacy.accounting import Scope
from fedfair.privacy.bounds import Bounded, Cells, Contributions
from fedfair.privacy.budget import Budget
from fedfair.report.results.analysis import Explained, Importance, Proxy
from fedfair.schema.edges import MAX_BINS
from fedfair.schema.rows import PartName, rows_at

_USUAL_LENGTH, _ROWS_FOR_NOISE = 2.0, 100


class _OfModel(Bounded):
    model: Model
    part: PartName

    @property
    def scope(self) -> Scope:
        return Scope.of_part(self.part, self.model.schema)


class SumContributionSizes(_OfModel, family="evaluation"):
    """A 1 for each row of a sample, and then the size of what each input adds to it."""

    share: float
    typical: np.ndarray | None

    def contributions(self, site: Site) -> Contributions:
        part = self.model.dataset.part(site, self.part)
        at = np.flatnonzero(sampled(part.hashes, SAMPLE_SALT, self.share))
        values = np.vstack(
            [np.ones(len(at)), np.abs(contributions_of(self.model, part, at, self.typical)).T]
        )
        positions = rows_at(site, self.model.schema).positions[self.part][at]
        return Contributions(
            positions, {"sizes": Cells(np.zeros((1, len(at)), np.uint8), 1, values)}
        )


class CountGroupBins(_OfModel, family="evaluation"):
    groups: tuple[int, ...]

    def contributions(self, site: Site) -> Contributions:
        part = self.model.dataset.part(site, self.part)
        offsets, size = group_offsets(part, self.model.dataset, self.groups)
        cells = Cells(offsets.astype(np.int32) + part.bins, size, np.ones((1, len(part))))
        return Contributions(
            rows_at(site, self.model.schema).positions[self.part], {"counts": cells}
        )


def explain_noisily(
    models: Mapping[str, Model], part: PartName, sample: int, budget: Budget
) -> Exchange[Explained]:
    if any(
        model.encoding.transform or not (has_shap(model) or model.profiles)
        for model in models.values()
    ):
        raise FedfairError(
            "A projected model, or a net of fedfair 0.1.0, is explained only with --exact."
        )
    first = next(iter(models.values()))
    scored = PartLogOdds(dataset=first.dataset, part=part, scorer=first.scorer)
    sizes = yield from count_bands(scored, [], budget.part(0.05), range(len(scored.groupings[:1])))
    each = budget.part(0.35 / len(models))
    share = min(1, max(sample, _ROWS_FOR_NOISE * each.noise(_USUAL_LENGTH)) / max(sizes.rows, 1))
    group_rows = sizes.tables.get(0, np.zeros((1, 1, 1))).sum(axis=(1, 2))
    proxies, *weighed = yield from together(
        _proxies(first, part, group_rows, budget.part(0.6)),
        *(_importance(model, part, share, each) for model in models.values()),
    )
    return {
        "models": dict(zip(models, weighed, strict=True)),
        "gap_between": None,
        "proxies": proxies,
    }


def _importance(model: Model, part: PartName, share: float, budget: Budget) -> Exchange[Importance]:
    typical = None
    if not has_shap(model):
        typical = np.array([one.quantiles(TYPICAL_RANKS) for one in model.profiles], np.float32).T
    total = yield from budget.spend_on(
        SumContributionSizes,
        _USUAL_LENGTH,
        model=as_booster(model),
        part=part,
        share=share,
        typical=typical,
    )
    sums = total["sizes"].ravel().clip(0)
    rows = float(sums[0])
    return importance_of(model, sums[1:] / max(rows, 1), round(rows), typical)


def _proxies(
    model: Model, part: PartName, group_rows: np.ndarray, budget: Budget
) -> Exchange[list[Proxy]]:
    length = math.sqrt(len(model.features))
    if len(groups := largest_groups(group_rows, _ROWS_FOR_NOISE * budget.noise(length))) < 2:
        return []
    total = yield from budget.spend_on(
        CountGroupBins, length, model=model, part=part, groups=groups
    )
    tables = total["counts"].reshape(len(model.features), 2, -1, MAX_BINS + 1)
    used = (one[..., :bins] for one, bins in zip(tables, model.encoding.bin_counts, strict=True))
    return ranked_proxies(model.dataset, used, groups)
