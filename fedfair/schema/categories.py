"""Find the labels that enough customers carry across all sites, without naming any other.

Labels are first counted under a hash whose key the coordinator lacks. Only those that pass the
floor are then spelled out, and that too as a sum, so nobody learns which site holds which.
"""

import hashlib
from abc import abstractmethod
from functools import partial
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from fedfair.data.hashing import customers_by_label
from fedfair.data.indexing import counts_of
from fedfair.data.personal import name_people
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.data.table import MAX_LABEL_LENGTH, Text
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.schema.buckets import Buckets, Keys, Runs, descend
from fedfair.threads import over_items

MAX_LABELS = 20_000
"""In one column. Beyond it, the most frequent are kept."""
MAX_LABELS_IN_ALL = 100_000
_TAG_STEPS = (12, 10, 9, 9)
_WIDTHS = np.array([*range(8, 128, 8), 2 * MAX_LABEL_LENGTH + 8])  # Lower case can be longer.
"""A tag's last four bits pick the room that its label needs."""


class Categories(NamedTuple):
    """One column's labels, in alphabetical order."""

    labels: list[str]
    customers: np.ndarray
    rows: np.ndarray
    """By label and kind of row. The last are those of all other labels."""


class _Own(NamedTuple):
    """One column at one site."""

    labels: list[str]
    tags: np.ndarray
    customers: np.ndarray
    rows: np.ndarray
    all_rows: np.ndarray


class TextKeys(Keys):
    """Names text columns whose labels are to be found."""

    kinds: ClassVar[int] = 1
    """How many kinds of row are counted apart."""

    @abstractmethod
    def columns(self, site: Site) -> tuple[list[Text], np.ndarray | int, np.ndarray | None]:
        """The columns, and each row's kind and customer."""

    def own(self, site: Site) -> list[_Own]:
        def build() -> list[_Own]:
            texts, kinds, customers = self.columns(site)
            count = partial(self._count, kinds=kinds, customers=customers, secret=site.secret)
            return over_items(count, texts, site.table.rows)

        return site.cached(f"labels of {self.slot}", self.digest, build)

    def sorted_keys(self, site: Site) -> list[Runs]:
        return [Runs(own.tags, np.append(0, own.customers.cumsum())) for own in self.own(site)]

    def _count(
        self, text: Text, kinds: np.ndarray | int, customers: np.ndarray | None, secret: bytes
    ) -> _Own:
        places = text.codes * np.int32(self.kinds) + kinds
        rows = counts_of(places, len(text.labels) * self.kinds).reshape(-1, self.kinds)
        people = rows.sum(axis=1) if customers is None else customers_by_label(text, customers)
        # However many customers share an address or an account, it is never a category.
        used = np.flatnonzero((people > 0) & ~name_people(text.labels))
        tags = _tags([text.keys[code] for code in used], secret)
        used = used[order := np.argsort(tags)]
        labels = [text.labels[code] for code in used]
        return _Own(labels, tags[order], people[used], rows[used], rows.sum(axis=0))


class SumCodePoints(Question, family="data"):
    """For each tag: its rows, and its label's letters and capitals summed over its customers."""

    keys: TextKeys
    tags: tuple[np.ndarray, ...]

    def answer(self, site: Site) -> Sums:
        sums: Sums = {}
        for index, (own, tags) in enumerate(zip(self.keys.own(site), self.tags, strict=True)):
            places, starts = {tag: at for at, tag in enumerate(tags.tolist())}, _starts(tags)
            spelled = np.zeros((2, starts[-1]), np.int64)
            rows = np.zeros((len(tags), self.keys.kinds), np.int64)
            for mine, tag in enumerate(own.tags.tolist()):
                if (at := places.get(tag)) is None:
                    continue
                label = own.labels[mine]
                lower = label.lower()
                capitals = (
                    [c.isupper() for c in label] if len(lower) == len(label) else [0] * len(lower)
                )
                letters = np.array([[*map(ord, lower)], capitals], np.int64)
                spelled[:, starts[at] : starts[at] + len(lower)] += own.customers[mine] * letters
                rows[at] += own.rows[mine]
            sums |= {f"spelled {index}": spelled, f"rows {index}": np.vstack([rows, own.all_rows])}
        return sums


def find_categories(
    keys: TextKeys, columns: int, floor: int = MIN_ROWS_TO_NAME
) -> Exchange[list[Categories]]:
    """For each column, the labels that at least `floor` customers carry."""
    if not columns:
        return []
    found = yield from descend(keys, columns, _TAG_STEPS, partial(map, _most_frequent), floor)
    named = [(one.free_bits == 0) & (one.counts >= floor) & _most_frequent(one) for one in found]
    tags = tuple(buckets.starts[mask] for mask, buckets in zip(named, found, strict=True))
    if (labels := sum(map(len, tags))) > MAX_LABELS_IN_ALL:
        raise FedfairError(
            f"The text columns hold {labels:,} frequent values in all, and the limit is "
            f"{MAX_LABELS_IN_ALL:,}. Leave out those with the most values with --drop."
        )
    total = yield from ask(SumCodePoints(keys=keys, tags=tags))
    return [
        _spelled_out(tags[i], found[i].counts[named[i]], total[f"spelled {i}"], total[f"rows {i}"])
        for i in range(columns)
    ]


def _spelled_out(
    tags: np.ndarray, customers: np.ndarray, spelled: np.ndarray, rows: np.ndarray
) -> Categories:
    labels = {
        at: _label(spelled[:, start:stop], int(customers[at]))
        for at, (start, stop) in enumerate(pairwise(_starts(tags)))
        if not (spelled[0, start:stop] % customers[at]).any()  # Two labels under one tag.
    }
    kept = sorted(labels, key=lambda at: labels[at].lower())
    others = rows[-1] - rows[kept].sum(axis=0)
    return Categories([labels[at] for at in kept], customers[kept], np.vstack([rows[kept], others]))


def _most_frequent(buckets: Buckets) -> np.ndarray:
    counts = np.sort(buckets.counts[buckets.free_bits == buckets.free_bits.min(initial=64)])
    return buckets.counts > (counts[-MAX_LABELS - 1] if len(counts) > MAX_LABELS else 0)


def _tags(keys: list[str], secret: bytes) -> np.ndarray:
    key, size = hashlib.sha256(secret).digest(), sum(_TAG_STEPS) // 8
    digests = (hashlib.blake2b(k.encode(errors="replace"), key=key, digest_size=size) for k in keys)
    hashes = np.array([int.from_bytes(digest.digest()) for digest in digests], np.uint64)
    room = np.searchsorted(_WIDTHS, [len(one) for one in keys]).astype(np.uint64)
    return hashes >> np.uint64(4) << np.uint64(4) | room


def _starts(tags: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(_WIDTHS[(tags % 16).astype(np.intp)]))


def _label(spelled: np.ndarray, customers: int) -> str:
    """The label, each letter in the case that most customers use."""
    letters = [
        (chr(code // customers), 2 * upper >= customers)
        for code, upper in spelled.T.tolist()
        if code
    ]
    return "".join(c.upper() if capital and c.upper().lower() == c else c for c, capital in letters)
