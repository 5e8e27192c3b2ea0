"""The inputs with which a score may move one way only."""

from collections.abc import Iterator

import numpy as np

from fedfair.data.names import column_key, missing_column
from fedfair.errors import FedfairError
from fedfair.options.controls import Controls
from fedfair.schema.encoding import Encoding
from fedfair.schema.schema import Schema


def monotone_signs(controls: Controls, encoding: Encoding) -> np.ndarray:
    """For each feature: 1 where the score may not fall, −1 where it may not rise, and else 0."""
    signs = {column_key(name): sign for name, sign in controls.directions}
    return np.array([signs.get(column_key(one.column.name), 0) for one in encoding.features])


def require_ordered_inputs(controls: Controls, schema: Schema) -> None:
    if faults := list(_faults(controls, schema)):
        raise FedfairError("\n".join(f"--monotone: {fault}" for fault in dict.fromkeys(faults)))


def _faults(controls: Controls, schema: Schema) -> Iterator[str]:
    inputs = {column_key(column.name): column for column in schema.columns}
    left_out = set(map(column_key, [schema.label, *schema.dropped]))
    signs = {column_key(name): sign for name, sign in controls.directions}
    for name, sign in controls.directions:
        if (key := column_key(name)) in left_out - inputs.keys():
            yield f"{name!r} is no input, so no score moves with it. Leave it out, or --keep it."
        elif key not in inputs:
            yield str(missing_column(name, [one.name for one in inputs.values()], "the inputs"))
        elif inputs[key].kind == "text":
            yield f"{name!r} holds categories, which have no order. Write them as numbers."
        elif signs[key] != sign:
            yield f"{name!r} is given both up and down. Choose one, or --drop it."
