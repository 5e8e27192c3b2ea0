"""Put the user's own identifiers in front of an output's rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import pandas as pd

from fedfair.data.names import column_key
from fedfair.data.sites import Source
from fedfair.errors import FedfairError
from fedfair.schema.encoding import Encoding

Ids: TypeAlias = str | Sequence[str] | None


def identified(
    chunks: Iterable[pd.DataFrame], rows: Source, ids: Ids, encoding: Encoding
) -> Iterator[pd.DataFrame]:
    """`chunks` hold one row for each of `rows`, in order."""
    if not (names := [ids] if isinstance(ids, str) else list(ids or ())):
        yield from chunks
        return
    from fedfair.data.reading.written import WrittenColumns

    written = WrittenColumns(rows, names, encoding.input_names)
    for chunk in chunks:
        if taken := [name for name in written.names if column_key(name) in chunk.columns]:
            raise FedfairError(
                f"The output has a column {taken[0]!r} of its own, so that cannot be the id. "
                "Rename it in the data."
            )
        yield pd.concat([written.take(len(chunk)).set_axis(chunk.index), chunk], axis=1)
