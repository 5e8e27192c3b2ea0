"""Parquet files, a batch of the wanted columns at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from json import JSONDecodeError

import pyarrow as pa
import pyarrow.parquet as pq

from fedfair.data.reading.cells import Cells, TextCells, from_arrow
from fedfair.data.reading.files import DataFile
from fedfair.data.reading.limits import check_unpacked
from fedfair.data.reading.reader import Chunk, Place, TableReader, chunk_rows

_CHUNKS_A_BATCH = 4
"""Parquet decodes so fast that smaller batches would be mostly overhead."""


class ParquetReader(TableReader):
    def __init__(self, file: DataFile) -> None:
        self._file = file
        with self._faults():
            self._data = file.seekable()
            with pq.ParquetFile(self._data) as parquet:
                schema, self._metadata = parquet.schema_arrow, parquet.metadata
            self._fields = [
                field for field in schema if not field.name.startswith("__index_level_")
            ]
            super().__init__(file.name, [field.name for field in self._fields])
            columns = (schema.pandas_metadata or {}).get("columns", [])
            self._categorical = {
                c["field_name"] for c in columns if c["pandas_type"] == "categorical"
            }
            groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
            stored = sum(group.total_byte_size for group in groups)
        cells = self._metadata.num_rows * len(self.names)
        check_unpacked(file.name, file.size, max(stored, 2 * cells))

    def chunks(self, columns: list[int], as_text: Collection[int]) -> Iterator[Chunk]:
        with self._faults():
            for start, arrays in self._batches(columns, _CHUNKS_A_BATCH * chunk_rows(len(columns))):
                yield Chunk(start, {c: self._cells(c, arrays[c], c in as_text) for c in columns})

    def locate(self, place: Place) -> str:
        return f"row {sum(place) + 1}"

    def _cells(self, column: int, array: pa.Array, as_text: bool) -> Cells:
        field = self._fields[column]
        declared = pa.types.is_dictionary(field.type) or field.name in self._categorical
        cells = from_arrow(
            array, as_text=as_text or (declared and not pa.types.is_temporal(field.type))
        )
        return replace(cells, declared=declared) if isinstance(cells, TextCells) else cells

    def _batches(self, columns: list[int], rows: int) -> Iterator[tuple[int, dict[int, pa.Array]]]:
        # Asking for a name gives every column that has it, in the file's order.
        places = defaultdict(list)
        for column, field in enumerate(self._fields):
            places[field.name].append(column)
        fields = [self._fields[column] for column in columns]
        names = list(dict.fromkeys(field.name for field in fields))
        # As a dictionary, one long text that a million rows repeat is held once.
        text = [field.name for field in fields if str(field.type).endswith(("string", "binary"))]
        start = 0
        with pq.ParquetFile(
            self._data,
            metadata=self._metadata,
            read_dictionary=text,
            buffer_size=1 << 18,
            pre_buffer=False,
        ) as parquet:
            for group in range(parquet.num_row_groups):
                for batch in parquet.iter_batches(rows, [group], names):
                    arrays = {
                        column: batch.column(at)
                        for name in names
                        for column, at in zip(
                            places[name], batch.schema.get_all_field_indices(name), strict=True
                        )
                    }
                    yield start, {c: _used_values_only(array) for c, array in arrays.items()}
                    start += len(batch)

    def _faults(self) -> AbstractContextManager[None]:
        return self._file.faults(pa.ArrowException, UnicodeDecodeError, KeyError, JSONDecodeError)


def _used_values_only(column: pa.Array) -> pa.Array:
    """A batch carries the dictionary of all the batches before it in its row group."""
    if not pa.types.is_dictionary(column.type) or len(column.dictionary) <= len(column):
        return column
    used = column.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, column.dictionary.take(used.dictionary))
