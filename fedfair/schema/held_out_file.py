"""What makes test rows from a file of their own a poor test."""

import numpy as np

from fedfair.data.hashing import label_hashes
from fedfair.data.sites import Site
from fedfair.data.table import Text
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.schema.columns import Column
from fedfair.schema.rows import content_hashes
from fedfair.schema.schema import Schema

_ROWS_TO_COMPARE = 50


class CompareTestRows(Question, family="data"):
    """For the given test rows and for the others: all of them, and those usable in each input."""

    inputs: tuple[Column, ...]

    def answer(self, site: Site) -> Sums:
        whole, mine = site.dealt_from or (site, slice(None))
        hashes = content_hashes(whole, self.inputs)
        given = np.arange(len(hashes)) >= len(hashes) - whole.given_test_rows

        def count(rows: np.ndarray) -> np.ndarray:
            return np.bincount(given[mine][rows[mine]], minlength=2)

        def usable(values: np.ndarray | Text) -> np.ndarray:
            if not isinstance(values, Text):
                return ~np.isnan(values)
            labels = label_hashes(values)
            return (labels != 0) & np.isin(labels, labels[~given])

        def build() -> list[np.ndarray]:
            repeated = given & np.isin(hashes, hashes[~given])
            keys = whole.customers.keys if whole.customers else np.zeros_like(hashes)
            known = given & (keys != 0) & np.isin(keys, keys[~given])
            return [
                np.ones_like(given),
                repeated,
                known,
                *(usable(c.read(whole.table)) for c in self.inputs),
            ]

        return {"counts": np.array([count(m) for m in whole.cached("usable", self.digest, build)])}


def held_out_warnings(schema: Schema) -> Exchange[list[str]]:
    rows, repeated, known, *usable = (yield from ask(CompareTestRows(inputs=schema.inputs)))[
        "counts"
    ]
    if rows[1] < _ROWS_TO_COMPARE:
        return []
    warnings = []
    if (share := repeated[1] / rows[1]) > 0.1 and not schema.split.copies_apart:
        warnings.append(
            f"{share:.0%} of the test rows also occur in training, which flatters a model."
        )
    if (share := known[1] / rows[1]) > 0.1:
        warnings.append(
            f"{share:.0%} of the test rows are of customers who are in training too, so the "
            "figures hold for returning customers, and may be too high for new ones."
        )
    for column, (training, test) in zip(schema.inputs, usable / rows.clip(1), strict=True):
        if training - test > 0.5:
            warnings.append(
                f"In {1 - test:.0%} of the test rows, {column.name} is empty or has a value unseen "
                "in training. If the files write it differently, the figures are too low."
            )
    return warnings
