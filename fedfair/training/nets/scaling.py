"""Agree a net's scaling from sums over all sites, so that each site scales alike."""

from statistics import NormalDist
from typing import Literal

import numpy as np

from fedfair.data.sites import Site
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange, Question, Sums, ask, together
from fedfair.models.nets.scaling import MAX_WIDTH, Scaling, ScalingName, in_spans
from fedfair.schema.dataset import Dataset
from fedfair.schema.encoding import Encoding
from fedfair.schema.preparation import CountLabelsByBin
from fedfair.threads import over_items

_MOMENT_UNIT = 2.0**20


class SumMoments(Question, family="nets"):
    """Each value is rounded before it is added, so the totals do not depend on the partition."""

    dataset: Dataset
    method: Literal["standard", "log"]

    def answer(self, site: Site) -> Sums:
        part = self.dataset.part(site, "train")

        def moments(index: int) -> list[int]:
            values = part.column(index)
            values = in_spans(values[~np.isnan(values)], part.edges[index], self.method)
            return [np.rint(v * _MOMENT_UNIT).astype(np.int64).sum() for v in (values, values**2)]

        return {"moments": np.array(over_items(moments, range(len(part.edges)), len(part)))}


def agree_scaling(dataset: Dataset, method: ScalingName, *, wide: bool = True) -> Exchange[Scaling]:
    """Unless `wide`, each feature stays one input, and a category is scaled by its place."""
    encoding, asking = dataset.encoding, [ask(CountLabelsByBin(dataset=dataset))]
    if method in ("standard", "log"):
        asking.append(ask(SumMoments(dataset=dataset, method=method)))
    by_label, *moments = yield from together(*asking)
    counts = by_label["counts"].sum(axis=1)
    return scaling_from(
        encoding, counts, method, moments[0]["moments"] if moments else None, wide=wide
    )


def scaling_from(
    encoding: Encoding,
    counts: np.ndarray,
    method: ScalingName,
    moments: np.ndarray | None = None,
    *,
    wide: bool = True,
) -> Scaling:
    """`counts` is rows by feature and bin."""
    missing, present = counts[:, 0], counts[:, 1:]
    rows = present.sum(axis=1, keepdims=True)
    ranks = (present.cumsum(axis=1) - present / 2 + 0.5) / (rows + 1)

    means, deviations = np.zeros(len(rows)), np.ones(len(rows))
    if moments is not None:
        means, squares = (moments / _MOMENT_UNIT / rows.clip(1)).T.copy()
        variances = squares - means**2
        deviations = np.sqrt(np.where(variances > 4 / _MOMENT_UNIT, variances, 1))
    one_hot = np.array([wide and bool(feature.categories) for feature in encoding.features])
    categories, marked = np.where(one_hot, encoding.bin_counts - 1, 0), wide & (missing > 0)
    if (width := (categories.clip(1) + marked).sum()) > MAX_WIDTH:
        raise FedfairError(
            f"The columns make {width:,} inputs, and a net takes up to {MAX_WIDTH:,}. "
            "Leave some out with --drop, or use --model xgboost."
        )
    return Scaling(
        method=method,
        edges=encoding.edges,
        levels=np.vectorize(NormalDist().inv_cdf)(ranks).astype(np.float32),
        means=means,
        deviations=deviations,
        categories=categories.astype(np.int64),
        marked=marked,
    )
