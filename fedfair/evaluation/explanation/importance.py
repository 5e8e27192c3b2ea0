"""Each input's mean contribution, and the part of the FPR gap that it carries."""

from typing import NamedTuple

import numpy as np

from fedfair.data.hashing import salted, sampled
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.evaluation.explanation.contributions import (
    as_booster,
    has_shap,
    replacement_effects,
    shap_values,
)
from fedfair.evaluation.snapshot import LOG_ODDS, take_snapshots
from fedfair.federation.questions import Exchange, Question, Sums, ask, to_fixed_point
from fedfair.metrics.curve import flagged_by_cut, lowest_cut
from fedfair.metrics.evidence import large_enough
from fedfair.models.model import Model
from fedfair.report.results.analysis import Importance
from fedfair.schema.counting import tabulate
from fedfair.schema.dataset import Dataset
from fedfair.schema.part import Part
from fedfair.schema.rows import PartName

_SCALE = 1 << 16
SAMPLE_SALT = 0x5A4D


class Weighed(NamedTuple):
    figures: Importance
    rows: np.ndarray
    """In each group, but for those whose group is unknown."""
    negatives: np.ndarray
    """Groups by levels of score."""
    mean_contributions: np.ndarray
    """Groups by inputs: the mean contribution among the group's negatives."""


class SumContributions(Question, family="evaluation"):
    """Over a sample that is drawn by row hash, with a share of each group."""

    model: Model
    part: PartName
    shares: np.ndarray
    typical: np.ndarray | None
    plain: Dataset

    def answer(self, site: Site) -> Sums:
        part = self.plain.part(site, self.part)
        at = np.flatnonzero(sampled(part.hashes, SAMPLE_SALT, self.shares[part.group(0)]))
        values = to_fixed_point(
            contributions_of(self.model, part, at, self.typical), _SCALE, "A contribution"
        )
        groups, negative = part.group(0)[at], part.labels[at] == 0
        sizes, signed = np.zeros((2, len(self.shares), values.shape[1]), np.int64)
        np.add.at(sizes, groups, np.abs(values))
        np.add.at(signed, groups[negative], values[negative])
        rows = tabulate(groups, len(self.shares), part.labels[at])[..., 0]
        return {"sizes": sizes, "signed": signed, "rows": rows}


def contributions_of(
    model: Model, part: Part, at: np.ndarray, typical: np.ndarray | None
) -> np.ndarray:
    """These rows by inputs."""
    inputs = part.taken(at, with_bins=False).matrix
    if not len(at):
        return inputs
    if typical is None:
        return shap_values(model, inputs)
    draws = salted(part.hashes[at], np.uint64(SAMPLE_SALT))
    return replacement_effects(model, inputs, typical[draws % np.uint64(len(typical))])


def weigh_inputs(
    model: Model, plain: Dataset, part: PartName, typical: np.ndarray | None, sample: int
) -> Exchange[Weighed]:
    """`plain` holds the model's inputs before any transform."""
    (snapshot,) = yield from take_snapshots(model.dataset, model.scorer, part, groupings=1)
    counts = snapshot.whole[0]
    rows = counts.sum(axis=(1, 2))
    # A sum over a handful of rows would describe those people.
    named = rows >= MIN_ROWS_TO_NAME
    each = max(sample / max(named.sum(), 1), 3 * MIN_ROWS_TO_NAME)
    shares = np.where(named, np.minimum(1, each / rows.clip(1)), 0)
    model, typical = as_booster(model), None if has_shap(model) else typical
    total = yield from ask(
        SumContributions(model=model, part=part, shares=shares, typical=typical, plain=plain)
    )
    drawn = total["rows"].sum(axis=1)
    weights = np.where(drawn, rows / drawn.clip(1), 0)
    importance = weights @ total["sizes"] / _SCALE / max(weights @ drawn, 1)
    figures = importance_of(model, importance, int(drawn.sum()), typical)
    mean_contributions = total["signed"] / _SCALE / total["rows"][:, :1].clip(1)
    is_group = next((grouping.is_group for grouping in model.schema.groupings), np.ones(1, bool))
    return Weighed(figures, rows * is_group, counts[:, 0], mean_contributions)


def importance_of(
    model: Model, sizes: np.ndarray, rows: int, typical: np.ndarray | None
) -> Importance:
    """From each input's mean size of contribution, over so many rows."""
    names = model.encoding.input_names
    return {
        "method": "shap" if typical is None else "permutation",
        "rows": rows,
        "importance": {names[at]: float(sizes[at]) for at in np.argsort(-sizes, stable=True)},
        "fpr_gap": None,
        "gap_carried": {},
    }


def extreme_groups(weighed: Weighed, fpr: float) -> tuple[int, int] | None:
    """The groups with the highest and the lowest FPR, among those that are large enough."""
    counted = np.flatnonzero(large_enough(weighed.negatives.sum(axis=1) * (weighed.rows > 0), fpr))
    if len(counted) < 2:
        return None
    order = counted[np.argsort(_group_fprs(weighed.negatives, fpr)[counted], stable=True)]
    return int(order[-1]), int(order[0])


def gap_carried(weighed: Weighed, pair: tuple[int, int], fpr: float) -> tuple[float, np.ndarray]:
    """The pair's FPR gap, and how far it falls when one input leans on all groups alike.

    Each group's scores are moved by that input's mean contribution in the group, and the
    threshold is set again for the same overall FPR.
    """

    def gap(shifts: np.ndarray | None = None) -> float:
        rates = _group_fprs(weighed.negatives, fpr, shifts)
        return float(rates[pair[0]] - rates[pair[1]])

    whole = gap()
    return whole, whole - np.array([gap(shifts) for shifts in weighed.mean_contributions.T])


def _group_fprs(negatives: np.ndarray, fpr: float, shifts: np.ndarray | None = None) -> np.ndarray:
    flagged = flagged_by_cut(negatives)[:, :-1].astype(float)
    if shifts is not None:
        for group in np.flatnonzero(shifts):
            flagged[group] = np.interp(LOG_ODDS + shifts[group], LOG_ODDS, flagged[group])
    totals, overall = negatives.sum(axis=1), flagged.sum(axis=0)
    cut = max(lowest_cut(np.append(totals.sum(), overall), fpr) - 1, 1)
    part = (fpr * totals.sum() - overall[cut]) / max(overall[cut - 1] - overall[cut], 1e-9)
    return (flagged[:, cut] + part * (flagged[:, cut - 1] - flagged[:, cut])) / totals.clip(1)
