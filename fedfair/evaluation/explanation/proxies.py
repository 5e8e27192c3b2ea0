"""How well each input alone tells a group from the rest."""

from collections.abc import Iterable

import numpy as np

from fedfair.data.hashing import salted
from fedfair.data.sites import Site
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.metrics.curve import Curve
from fedfair.report.results.analysis import Proxy
from fedfair.schema.dataset import Dataset
from fedfair.schema.edges import MAX_BINS
from fedfair.schema.part import Part
from fedfair.schema.rows import PartName

_MAX_GROUPS = 12
_MIN_ROWS = 30


def halves(part: Part) -> np.ndarray:
    """0 or 1 for each row, whichever site holds it."""
    return (salted(part.hashes, np.uint64(0xF01D)) & np.uint64(1)).astype(np.intp)


class CountGroupsByBin(Question, family="evaluation"):
    """Rows by input, half, group and bin. The groups that are not listed come last, as one."""

    dataset: Dataset
    part: PartName
    groups: tuple[int, ...]

    def answer(self, site: Site) -> Sums:
        part, size = self.dataset.part(site, self.part), len(self.groups) + 1
        offsets, entries = group_offsets(part, self.dataset, self.groups)
        counts = [np.bincount(offsets + bins, minlength=entries) for bins in part.bins]
        return {"counts": np.reshape(counts, (-1, 2, size, MAX_BINS + 1))}


def group_offsets(part: Part, dataset: Dataset, groups: tuple[int, ...]) -> tuple[np.ndarray, int]:
    """Where each row's bins begin in a table by half, group and bin, and that table's size."""
    size = len(groups) + 1
    places = np.full(dataset.schema.sizes[0], size - 1)
    places[list(groups)] = np.arange(size - 1)
    return (halves(part) * size + places[part.group(0)]) * (MAX_BINS + 1), 2 * size * (MAX_BINS + 1)


def largest_groups(group_rows: np.ndarray, fewest: float = _MIN_ROWS) -> tuple[int, ...]:
    groups = [int(g) for g in np.argsort(-group_rows, stable=True) if group_rows[g] >= fewest]
    return tuple(groups[:_MAX_GROUPS])


def find_proxies(dataset: Dataset, part: PartName, group_rows: np.ndarray) -> Exchange[list[Proxy]]:
    if len(groups := largest_groups(group_rows)) < 2:
        return []
    total = yield from ask(CountGroupsByBin(dataset=dataset, part=part, groups=groups))
    return ranked_proxies(dataset, total["counts"], groups)


def ranked_proxies(
    dataset: Dataset, by_input: Iterable[np.ndarray], groups: tuple[int, ...]
) -> list[Proxy]:
    """Each input with its highest AUC for one of `groups`, the strongest first."""
    names, found = dataset.schema.groupings[0].names, []
    places = range(len(groups)) if len(groups) > 2 else [1]  # Of two, the smaller is named.
    for one, counts in zip(dataset.encoding.inputs, by_input, strict=True):
        rows = counts.sum(axis=1)
        auc, group = max((_held_out_auc(counts[:, i], rows), groups[i]) for i in places)
        found.append(Proxy(input=one.column.name, auc=auc, group=names[group]))
    return sorted(found, key=lambda proxy: -proxy["auc"])


def _held_out_auc(members: np.ndarray, rows: np.ndarray) -> float:
    """Bins are ranked on one half and judged on the other, or noise would pass for a proxy."""
    usual = members.sum() / rows.sum()
    aucs = []
    for ranked, judged in ((0, 1), (1, 0)):
        order = np.argsort(
            (members[ranked] + 10 * usual) / (rows[ranked].clip(0) + 10), stable=True
        )
        auc = Curve(np.array([rows[judged] - members[judged], members[judged]])[:, order]).auc()
        aucs.append(0.5 if auc is None else auc)
    return float(np.clip(np.mean(aucs), 0.5, 1))
