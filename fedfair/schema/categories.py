"""Find the labels that enough rows carry across all sites, without naming any other.

Labels are first counted under a hash whose key the coordinator lacks. Only those that pass the
floor are then spelled out, and that too as a sum, so nobody learns which site holds which.
"""

import hashlib
from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.data.table import MAX_LABEL_LENGTH, Text
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.schema.buckets import Buckets, Keys, descend

MAX_LABELS = 1000
"""In one column. Beyond it, the most frequent are kept."""
MAX_LABELS_IN_ALL = 50_000
_TAG_STEPS = (12, 10, 9, 9)
_MAX_REFINED = 4096
_WIDTH = 2 * MAX_LABEL_LENGTH + 8  # Lower case can be longer than the original.


class Category(NamedTuple):
    label: str
    rows: int
    positives: int


class TextKeys(Keys):
    """Names text columns whose labels are to be found."""

    @abstractmethod
    def columns(self, site: Site) -> list[tuple[Text, np.ndarray | None]]:
        """Each column, with a mask of its positive rows if those are to be counted too."""

    def tagged(self, site: Site) -> list[tuple[np.ndarray, list[Category]]]:
        """For each column, the keyed hash of each label, and this site's counts."""

        def build() -> list[tuple[np.ndarray, list[Category]]]:
            columns = [_categories(text, positive) for text, positive in self.columns(site)]
            return [(_tags(categories, site.secret), categories) for categories in columns]

        return site.cached(f"categories of {type(self).__name__}", self.digest, build)

    def sorted_keys(self, site: Site) -> list[np.ndarray]:
        series = []
        for tags, categories in self.tagged(site):
            order = np.argsort(tags)
            series.append(
                np.repeat(tags[order], np.array([w.rows for w in categories], int)[order])
            )
        return series


class SumCodePoints(Question, family="data"):
    """For each tag, the sum over its rows of the label's code points and capital letters."""

    keys: TextKeys
    tags: tuple[np.ndarray, ...]

    def answer(self, site: Site) -> Sums:
        sums: Sums = {}
        for index, (tags, categories) in enumerate(self.keys.tagged(site)):
            position = {tag: row for row, tag in enumerate(self.tags[index].tolist())}
            spelled = np.zeros((len(position), 2, _WIDTH), np.int64)
            positives = np.zeros(len(position), np.int64)
            for tag, (label, rows, positive) in zip(tags.tolist(), categories, strict=True):
                if (row := position.get(tag)) is not None:
                    lower = label.lower()
                    spelled[row, 0, : len(lower)] += [rows * ord(c) for c in lower]
                    if len(lower) == len(label):
                        spelled[row, 1, : len(lower)] += [rows * c.isupper() for c in label]
                    positives[row] += positive
            sums |= {f"spelled {index}": spelled, f"positives {index}": positives}
        return sums


def find_categories(
    keys: TextKeys, columns: int, floor: int = MIN_ROWS_TO_NAME
) -> Exchange[list[list[Category]]]:
    """For each column, the labels that at least `floor` rows carry, in alphabetical order."""
    if not columns:
        return []
    found = yield from descend(keys, columns, _TAG_STEPS, _most_frequent, floor)
    named = [(buckets.free_bits == 0) & (buckets.counts >= floor) for buckets in found]
    named = [mask & _most_frequent(0, buckets) for mask, buckets in zip(named, found, strict=True)]
    tags = tuple(buckets.starts[mask] for mask, buckets in zip(named, found, strict=True))
    if (labels := sum(map(len, tags))) > MAX_LABELS_IN_ALL:
        raise FedfairError(
            f"The text columns hold {labels:,} frequent values in all, and the limit is "
            f"{MAX_LABELS_IN_ALL:,}. Leave out those with the most values with --drop."
        )
    total = yield from ask(SumCodePoints(keys=keys, tags=tags))
    result = []
    for index, (mask, buckets) in enumerate(zip(named, found, strict=True)):
        sums = total[f"spelled {index}"], buckets.counts[mask], total[f"positives {index}"]
        column = [
            Category(_label(spelled, rows), int(rows), int(positives))
            for spelled, rows, positives in zip(*sums, strict=True)
            if not (spelled[0] % rows).any()  # Two labels under one tag: neither is named.
        ]
        column.sort(key=lambda one: (-one.rows, one.label.lower()))
        result.append(sorted(column[:MAX_LABELS], key=lambda one: one.label.lower()))
    return result


def _most_frequent(_: int, buckets: Buckets) -> np.ndarray:
    newest = buckets.free_bits == buckets.free_bits.min(initial=64)
    counts = np.sort(buckets.counts[newest])
    return buckets.counts > (counts[-_MAX_REFINED - 1] if len(counts) > _MAX_REFINED else 0)


def _categories(text: Text, positive: np.ndarray | None) -> list[Category]:
    codes, size = text.codes.astype(np.intp) + 1, len(text.labels) + 1
    rows = np.bincount(codes, minlength=size)[1:]
    positives = np.bincount(codes[:0] if positive is None else codes[positive], minlength=size)[1:]
    return [Category(text.labels[i], int(rows[i]), int(positives[i])) for i in np.flatnonzero(rows)]


def _tags(categories: list[Category], secret: bytes) -> np.ndarray:
    key, size = hashlib.sha256(secret).digest(), sum(_TAG_STEPS) // 8
    digests = (
        hashlib.blake2b(one.label.lower().encode(errors="replace"), key=key, digest_size=size)
        for one in categories
    )
    return np.array([int.from_bytes(digest.digest()) for digest in digests], np.uint64)


def _label(spelled: np.ndarray, rows: int) -> str:
    """The label, each letter in the case that most rows use."""
    letters = [
        (chr(code // rows), 2 * capitals >= rows) for code, capitals in spelled.T.tolist() if code
    ]
    return "".join(c.upper() if capital and c.upper().lower() == c else c for c, capital in letters)
