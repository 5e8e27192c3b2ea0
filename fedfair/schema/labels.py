"""The label column as 0, 1 and missing."""

import numpy as np

from fedfair.data.table import Table, number_label
from fedfair.errors import FedfairError

_PAIRS = [("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]
_TRUTH = {word: str(truth) for pair in _PAIRS for truth, word in enumerate(pair)}


def read_labels(table: Table, column: str, positive: str | None = None) -> np.ndarray:
    """1 for a positive row, 0 for a negative one and -1 where the label is missing."""
    text = table.text(column)
    counts = np.bincount(text.codes.astype(np.intp) + 1, minlength=len(text.labels) + 1)[1:]
    meanings = [_meaning(label) for label in text.labels]
    present = {meanings[code]: text.labels[code] for code in np.flatnonzero(counts)}
    wanted = "1" if positive is None else _meaning(positive)

    fault = None
    if len(present) > 2:
        fault = "has more than two values", "Name a column with two, or correct the others."
    elif positive is None and not present.keys() <= {"0", "1"}:
        fault = "is not 0/1, true/false or yes/no", "Name the positive value with --positive."
    elif len(present) == 2 and wanted not in present:
        fault = f"never has the value {positive!r}", "Give one of its values as --positive."
    if fault:
        values = sorted(present.values())
        listed = ", ".join(map(repr, values[:10])) + (", ..." if len(values) > 10 else "")
        raise FedfairError(
            f"The label {column!r} in {table.source} {fault[0]}: it holds {listed}. {fault[1]}",
            shareable=f"The label {column!r} {fault[0]}. {fault[1]}",
        )
    return text.lookup(np.array([meaning == wanted for meaning in meanings], np.int8), -1)


def negative_value(table: Table, column: str, labels: np.ndarray) -> str | None:
    """What the negative rows are labelled, in a form that is the same for no, false and 0."""
    if not (labels == 0).any():
        return None
    text = table.text(column)
    return _meaning(text.labels[text.codes[np.argmax(labels == 0)]])


def _meaning(label: str) -> str:
    word = label.strip().lower()
    try:
        return number_label(float(word))
    except ValueError:
        return _TRUTH.get(word, word)
