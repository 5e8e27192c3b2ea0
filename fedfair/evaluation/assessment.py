"""A model's exact global figures on validation or test rows, in two rounds."""

from typing import Any

import numpy as np

from fedfair.data.sites import Site
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.metrics.curve import Curve, flagged_by_cut
from fedfair.metrics.figures import correct, grouping_figures, share, worst_accuracy
from fedfair.metrics.intervals import tpr_interval, wilson
from fedfair.models.model import Model
from fedfair.models.scorer import MARGIN_LIMIT, SCORES, grid_steps, step_at, threshold_at
from fedfair.schema.rows import PartName
from fedfair.schema.schema import Schema

# Near 1, neighbouring steps round to one float32 score. Those rows are tied.
_FIRST_OF_TIE = np.flatnonzero(np.diff(SCORES, prepend=-1))
_NO_RATIO = {"fpr_ratio": None, "fpr_ratio_interval": None, "no_ratio_because": "no group is set"}


class CountSteps(Question, family="evaluation"):
    """Rows at each step of the score grid: negatives in the low 32 bits, positives in the high."""

    model: Model
    part: PartName

    def answer(self, site: Site) -> Sums:
        part = self.model.dataset.part(site, self.part)
        counts = np.zeros(len(SCORES), np.int64)
        steps = grid_steps(self.model.decision_margins(part))
        np.add.at(counts, steps, 1 << 32 * part.labels.astype(np.int64))
        return {"counts": counts}


class CountFlags(Question, family="evaluation"):
    """For each grouping: rows by group, label and the number of `cuts` that they reach."""

    model: Model
    part: PartName
    cuts: tuple[int, ...]

    def answer(self, site: Site) -> Sums:
        part = self.model.dataset.part(site, self.part)
        steps = grid_steps(self.model.decision_margins(part))
        spans = len(self.cuts) + 1
        within = np.searchsorted(self.cuts, steps, side="right") + spans * part.labels
        sizes = [len(grouping.names) for grouping in self.model.schema.groupings] or [1]
        return {
            str(index): np.bincount(
                groups.astype(np.intp) * 2 * spans + within, minlength=size * 2 * spans
            ).reshape(size, 2, spans)
            for index, (groups, size) in enumerate(
                zip(part.groups or [part.group], sizes, strict=True)
            )
        }


def score_curve(model: Model, part: PartName) -> Exchange[Curve]:
    packed = (yield from ask(CountSteps(model=model, part=part)))["counts"]
    tied = np.zeros_like(packed)
    tied[_FIRST_OF_TIE] = np.add.reduceat(packed, _FIRST_OF_TIE)
    return Curve(np.array([tied & 0xFFFFFFFF, tied >> 32]))


def lowest_flagged_step(curve: Curve, fpr: float) -> int:
    return _whole_tie(curve.cut(fpr))


def assess(model: Model, part: PartName, curve: Curve | None = None) -> Exchange[dict[str, Any]]:
    """The figures with the threshold set on these rows, and under "frozen" with the model's own."""
    curve = curve or (yield from score_curve(model, part))
    window = [_whole_tie(cut) for cut in curve.window(model.fpr)]
    wanted = [*window, step_at(model.threshold), MARGIN_LIMIT]
    cuts = sorted(set(wanted))
    total = yield from ask(CountFlags(model=model, part=part, cuts=tuple(cuts)))
    # For each grouping: all rows, then those flagged at each wanted cut, by group and label.
    picks = [0, *(1 + cuts.index(cut) for cut in wanted)]
    counts = [np.moveaxis(flagged_by_cut(total[str(i)]), -1, 0)[picks] for i in range(len(total))]
    totals, *overall = counts[0].sum(axis=1)
    frozen, stacked = overall[3], np.concatenate(counts, axis=1)
    return {
        "rows": int(totals.sum()),
        "positives": int(totals[1]),
        "auc": curve.auc(),
        "auc_interval": curve.auc_interval(),
        "tpr_at_fpr": share(overall[1][1], totals[1]) if totals[0] else None,
        "tpr_interval": tpr_interval(np.array(overall[:3]), totals),
        "fpr": share(overall[1][0], totals[0]),
        "threshold": threshold_at(window[1]),
        "accuracy": share(correct(totals, overall[4]), totals.sum()),
        "worst_group_accuracy": worst_accuracy(stacked[0], stacked[5]),
        **_by_group(model.schema, [(c[0], c[2], model.fpr, c[1:4]) for c in counts]),
        "frozen": {
            "tpr": share(frozen[1], totals[1]),
            "tpr_interval": wilson(frozen[1], totals[1]),
            "fpr": share(frozen[0], totals[0]),
            "fpr_interval": wilson(frozen[0], totals[0]),
            "accuracy": share(correct(totals, frozen), totals.sum()),
            **_by_group(model.schema, [(c[0], c[4], model.fpr, None) for c in counts]),
        },
    }


def _whole_tie(step: int) -> int:
    """The first step from here that starts a score, so that equal scores are flagged together."""
    return int(np.append(_FIRST_OF_TIE, len(SCORES))[np.searchsorted(_FIRST_OF_TIE, step)])


def _by_group(schema: Schema, counts: list[tuple]) -> dict[str, Any]:
    """Every grouping's figures, and the first one's ratios at the top."""
    groupings = {
        grouping.spec: grouping_figures(grouping.names, *counted)
        for grouping, counted in zip(schema.groupings, counts, strict=False)
    }
    first = next(iter(groupings.values()), _NO_RATIO | {"parity_ratio": None})
    return {key: value for key, value in first.items() if key != "groups"} | {
        "groupings": groupings
    }
