"""The label column as 0, 1 and missing."""

import numpy as np

from fedfair.data.sites import Site
from fedfair.data.spellings import number_label
from fedfair.data.table import Table
from fedfair.errors import FedfairError
from fedfair.federation.wire import Value
from fedfair.options.training import RoleOptions

_PAIRS = [("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]
_TRUTH = {word: str(truth) for pair in _PAIRS for truth, word in enumerate(pair)}


class Label(Value):
    column: str
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    """Where these are given, a row with any other value has no label."""

    def read(self, table: Table) -> np.ndarray:
        """1 for a positive row, 0 for a negative one and -1 where the label is missing."""
        text = table.text(self.column)
        meanings = [meaning(label) for label in text.labels]
        present = {meanings[code]: text.labels[code] for code in np.flatnonzero(text.counts())}
        positive, negative = (
            set(map(meaning, side)) for side in (self.positive or ["1"], self.negative)
        )
        if fault := self._fault(set(present), positive, negative):
            values = sorted(present.values())
            listed = ", ".join(map(repr, values[:10])) + (", ..." if len(values) > 10 else "")
            raise FedfairError(
                f"The label {self.column!r} in {table.source} {fault[0]}: it holds {listed}. "
                f"{fault[1]}",
                shareable=f"The label {self.column!r} {fault[0]}. {fault[1]}",
            )
        codes = [
            1 if one in positive else 0 if one in negative or not negative else -1
            for one in meanings
        ]
        return text.lookup(np.array(codes, np.int8), -1)

    def at(self, site: Site) -> np.ndarray:
        return site.cached("labels", self.digest, lambda: self.read(site.table))

    def negative_value(self, site: Site) -> str | None:
        """What the negative rows are labelled, in a form that is the same for no, false and 0."""
        if self.negative or not self.positive or not (negative := self.at(site) == 0).any():
            return None
        text = site.table.text(self.column)
        return meaning(text.labels[text.codes[np.argmax(negative)]])

    def _fault(
        self, present: set[str], positive: set[str], negative: set[str]
    ) -> tuple[str, str] | None:
        if positive & negative:
            return "has a value that is both --positive and --negative", "Choose one."
        if negative:
            return None
        if len(present) > 2 and len(present - positive) > 1:
            return "has more than two values", (
                "Say which count with --positive and --negative, each of which may be repeated. "
                "Rows with any other value are then left out."
            )
        if not self.positive and not present <= {"0", "1"}:
            return "is not 0/1, true/false or yes/no", "Name the positive value with --positive."
        if len(present) == 2 and not positive & present:
            return (
                f"never has the value {self.positive[0]!r}",
                "Give one of its values as --positive.",
            )
        return None


def label_of(options: RoleOptions, column: str | None = None) -> Label:
    if not (column := column or options.label):
        raise FedfairError("Name the column to predict with --label.")
    return Label(column=column, positive=options.positive, negative=options.negative)


def meaning(label: str) -> str:
    """The same for the spellings of one number or truth value."""
    word = label.strip().lower()
    try:
        return number_label(float(word))
    except ValueError:
        return _TRUTH.get(word, word)
