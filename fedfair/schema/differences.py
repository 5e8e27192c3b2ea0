"""Each site compares its own columns with the totals, and names what is odd without its figures."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, TypeAlias

import numpy as np

from fedfair.data.sites import Site
from fedfair.errors import FedfairError
from fedfair.federation.questions import Disclosure, Exchange, collect_as
from fedfair.federation.wire import Value
from fedfair.schema.agreement import Agreement
from fedfair.schema.dataset import Dataset
from fedfair.schema.groups import valued_columns
from fedfair.schema.inputs import Input
from fedfair.schema.preparation import Prepared, training_bins
from fedfair.schema.profile import MIN_ROWS_TO_COMPARE, Profile
from fedfair.schema.thinning import Thinning

Oddity: TypeAlias = Literal[
    "scale", "range", "filler", "codes", "some codes", "group", "few groups", "label"
]
_SAMPLE = 4000
_FEW_VALUES = 24
_FILLER = re.compile(r"-1|-9+|99+[6-9]?")
_WORDS: dict[Oddity, str] = {
    "scale": "{} is on another scale than at the other sites, as cents are to euros",
    "codes": "{} has other codes than at the other sites",
    "group": "the groups in {} are spelled otherwise than at the other sites",
    "few groups": "the groups in {} are spelled otherwise than at some other sites",
    "label": "the label {} runs the other way: what raises its risk lowers it at the other sites",
    "range": "{} lies almost wholly outside the other sites' range, as in another unit",
    "filler": "{} often holds a number such as -1 or 999, as no other site's does. If that means "
    "unknown, empty those cells",
    "some codes": "{} has a common value that no other site has, and lacks one of theirs",
}
_REFUSED = {"scale", "group", "few groups", "label"}


class Oddities(Value):
    found: tuple[tuple[Oddity, str], ...]
    """Each with its column."""


class Compare(Disclosure, family="data"):
    dataset: Dataset
    thinning: Thinning
    bins: np.ndarray
    """All sites' training rows, by input and bin."""
    directions: np.ndarray
    """The total of `label_directions`."""
    group_values: dict[str, dict[str, int]]
    """For each column of groups, all sites' rows with each value."""

    def disclose(self, site: Site) -> Oddities:
        return Oddities(found=(*self._inputs(site), *self._groups(site)))

    def _inputs(self, site: Site) -> Iterator[tuple[Oddity, str]]:
        part, encoding = self.dataset.part(site, "train"), self.dataset.encoding
        by_label, leaning = training_bins(part, self.thinning)
        some = part.taken(np.arange(0, len(part), 1 + len(part) // _SAMPLE), with_bins=False)
        for index, one in enumerate(encoding.inputs):
            own = by_label[index].sum(axis=0)
            others, name = self.bins[index] - own, one.column.name
            if min(own[1:].sum(), others[1:].sum()) < MIN_ROWS_TO_COMPARE or one.column.dates:
                continue
            profile = Profile.of(encoding.edges[index], others)
            values = some.column(index)
            if not one.categories and profile.other_scale(values):
                yield "scale", name
            elif len(profile.edges) < _FEW_VALUES and (alone := _own_codes(own[1:], others[1:])):
                yield "codes" if alone > 0.9 and one.categories else "some codes", name
            elif (
                not one.categories and np.count_nonzero(own) > 8 and profile.distance(values) > 0.9
            ):
                yield "range", name
            elif not one.categories and _own_filler(values, profile):
                yield "filler", name
        own, others = leaning, self.directions - leaning
        if own @ others < -0.7 * np.linalg.norm(own) * max(
            np.linalg.norm(others), np.linalg.norm(own) / 2
        ):
            yield "label", self.dataset.schema.label

    def _groups(self, site: Site) -> Iterator[tuple[Oddity, str]]:
        for column in valued_columns(self.dataset.schema.groupings):
            values = self.group_values[column.name]
            places = Input(column=column, categories=(*values, None)).encode(
                column.text(site.table)
            )
            own = np.bincount(places[~np.isnan(places)].astype(int), minlength=len(values) + 1)[:-1]
            everyone = np.array(list(values.values()))
            if (
                len(values) > _FEW_VALUES
                or own.sum() < MIN_ROWS_TO_COMPARE
                or np.count_nonzero(own) < 2
            ):
                continue
            if _own_codes(own, everyone - own):
                yield "group", column.name
            elif everyone[own == 0].sum() >= 0.2 * everyone.sum():
                yield "few groups", column.name


def _own_codes(own: np.ndarray, others: np.ndarray) -> float:
    """The share of rows whose value no other site has, if this site also lacks one of theirs."""
    mine, theirs = own / own.sum(), others / max(others.sum(), 1)
    alone, lacked = mine[theirs <= mine / 200].sum(), theirs[own == 0].sum()
    return float(alone) if min(alone, lacked) >= 0.1 and np.count_nonzero(own) > 1 else 0


def _own_filler(values: np.ndarray, others: Profile) -> bool:
    ends = np.nanmin(values), np.nanmax(values)
    return any(
        _FILLER.fullmatch(f"{end:.9g}")
        and (share := (values == end).mean()) >= 0.1
        and others.share_of(end) < share / 6
        for end in ends
    )


def find_differences(
    agreement: Agreement, prepared: Prepared, *, accepted: bool
) -> Exchange[list[str]]:
    """Warnings. What would make the model or its figures wrong is refused, unless `accepted`."""
    sites = agreement.descriptions.sites
    partition = next(iter(sites.values())).partition
    if len(sites) < 2 or not (partition or "by:").lower().startswith("by:"):
        return []
    values = {
        name: dict(zip(found.labels, found.rows[:-1, 0].tolist(), strict=True))
        for name, found in agreement.group_values.items()
    }
    question = Compare(
        dataset=prepared.dataset,
        thinning=prepared.thinning,
        bins=prepared.bins,
        directions=prepared.directions,
        group_values=values,
    )
    where: dict[tuple[Oddity, str], list[str]] = defaultdict(list)
    for site, oddities in (yield from collect_as(question, Oddities)).items():
        for oddity in oddities.found:
            where[oddity].append(site)
    faults, warnings = list[str](), list[str]()
    for (kind, column), named in where.items():
        everywhere = len(named) == len(sites)
        # Where every site has values of its own, they are places or products, and no spellings.
        local = everywhere and len(values.get(column, ())) > 2 * len(sites) + 2 * (len(sites) == 2)
        local |= everywhere and kind in ("codes", "some codes") and len(sites) > 2
        if local or (kind == "few groups" and not (everywhere and len(values[column]) <= 6)):
            continue
        refused = kind in _REFUSED and not accepted and not partition
        sentence = f"{', '.join(named)}: {_WORDS[kind].format(repr(column))}."
        (faults if refused else warnings).append(sentence)
    if faults:
        remedy = (
            "Correct the file, or map its values in that site's settings. If the difference is "
            "real, add --accept-differences."
        )
        raise FedfairError("\n".join([*faults, remedy]))
    return warnings
