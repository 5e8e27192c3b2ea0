"""A model's exact global figures on validation or test rows, in two rounds."""

import numpy as np

from fedfair.data.sites import Site
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.metrics.confusion import Confusion, Floor
from fedfair.metrics.curve import Curve
from fedfair.metrics.figures import Decisions, Figures, decisions
from fedfair.models.model import Model
from fedfair.models.scorer import MARGIN_LIMIT, SCORES, grid_steps, step_at, threshold_at
from fedfair.schema.counting import by_grouping, tables_in
from fedfair.schema.rows import PartName

# Near 1, neighbouring steps round to one float32 score. Those rows are tied.
_FIRST_OF_TIE = np.flatnonzero(np.diff(SCORES, prepend=-1))


def count_steps(steps: np.ndarray, labels: np.ndarray) -> Sums:
    """Rows at each step of the score grid: negatives in the low 32 bits, positives in the high."""
    counts = np.zeros(len(SCORES), np.int64)
    np.add.at(counts, steps, 1 << 32 * labels.astype(np.int64))
    return {"counts": counts}


class CountSteps(Question, family="evaluation"):
    model: Model
    part: PartName

    def answer(self, site: Site) -> Sums:
        part = self.model.dataset.part(site, self.part)
        return count_steps(grid_steps(self.model.decision_margins(part)), part.labels)


class CountFlags(Question, family="evaluation"):
    """For each grouping: rows by group, label and the number of `cuts` that they reach."""

    model: Model
    part: PartName
    cuts: tuple[int, ...]

    def answer(self, site: Site) -> Sums:
        part = self.model.dataset.part(site, self.part)
        reached = np.searchsorted(self.cuts, grid_steps(self.model.decision_margins(part)), "right")
        sizes = self.model.schema.sizes
        return by_grouping(part.groups, sizes, part.labels, reached, len(self.cuts) + 1)


def score_curve(question: Question) -> Exchange[Curve]:
    """From a question that is answered by `count_steps`."""
    packed = (yield from ask(question))["counts"]
    tied = np.zeros_like(packed)
    tied[_FIRST_OF_TIE] = np.add.reduceat(packed, _FIRST_OF_TIE)
    return Curve(np.array([tied & 0xFFFFFFFF, tied >> 32]))


def window_steps(curve: Curve, fpr: float) -> list[int]:
    """The lowest flagged step at a higher FPR, at `fpr` and at a lower one."""
    return [_whole_tie(cut) for cut in curve.window(fpr)]


def assess(model: Model, part: PartName, curve: Curve | None = None) -> Exchange[Figures]:
    """The figures with the threshold set on these rows, and under "frozen" with the model's own."""
    curve = curve or (yield from score_curve(CountSteps(model=model, part=part)))
    window, saved = window_steps(curve, model.fpr), step_at(model.threshold)
    cuts = sorted({*window, saved, MARGIN_LIMIT})
    tables = tables_in((yield from ask(CountFlags(model=model, part=part, cuts=tuple(cuts)))))

    def at(*steps: int) -> list[Confusion]:
        return [Confusion.at(table, *(1 + cuts.index(step) for step in steps)) for table in tables]

    def decided(confusions: list[Confusion]) -> Decisions:
        groupings = zip(model.schema.groupings, confusions, strict=False)
        named = {grouping.spec: (grouping.names, counts) for grouping, counts in groupings}
        return decisions(confusions[0].overall, named, Floor(model.fpr))

    here, likelier = decided(at(*window)), at(MARGIN_LIMIT)
    accuracy = likelier[0].overall.rate("accuracy")
    worst = [lowest for one in likelier if (lowest := one.worst_accuracy()) is not None]
    return {
        **here,
        "auc": curve.auc(),
        "auc_interval": curve.auc_interval(),
        "tpr_at_fpr": here["tpr"] if curve.negatives else None,
        "threshold": threshold_at(window[1]),
        "accuracy": accuracy.value,
        "accuracy_interval": accuracy.interval,
        "worst_group_accuracy": min(worst, default=None),
        "frozen": decided(at(saved)),
    }


def _whole_tie(step: int) -> int:
    """The first step from here that starts a score, so that equal scores are flagged together."""
    return int(np.append(_FIRST_OF_TIE, len(SCORES))[np.searchsorted(_FIRST_OF_TIE, step)])
