"""The one reader of users' tables."""

from collections.abc import Iterator, Sequence
from os import PathLike

import pandas as pd

from fedfair.errors import FedfairError


def read_table(
    source: str | PathLike[str] | pd.DataFrame,
    *,
    expect: Sequence[str] = (),
    text: Sequence[str] = (),
    skip: Sequence[str] = (),
) -> pd.DataFrame:
    """A clean CSV, Parquet file or DataFrame as numbers, categories and dates."""
    try:
        if isinstance(source, pd.DataFrame):
            frame = source.reset_index(drop=True)
        elif str(source).endswith(".parquet"):
            frame = pd.read_parquet(source)
        else:
            frame = pd.read_csv(source, float_precision="round_trip")
    except OSError as error:
        raise FedfairError(f"Could not read {source}: {error.strerror}.") from error
    for name, series in frame.items():
        if name in (*text, *skip) or series.dtype.kind == "O":
            frame[name] = series.astype("str").astype("category")
        elif series.dtype.kind == "b":
            frame[name] = series.astype("int64")
    return frame


def stream_table(
    source: str | PathLike[str] | pd.DataFrame,
    *,
    expect: Sequence[str] = (),
    text: Sequence[str] = (),
    columns: Sequence[str] | None = None,
) -> Iterator[pd.DataFrame]:
    """The frame of `read_table`, in chunks."""
    frame = read_table(source, expect=expect, text=text)
    yield frame if columns is None else frame[[name for name in frame if name in columns]]
