"""Parquet files, a batch of the wanted columns at a time."""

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
            for start, batch in self._batches(columns, chunk_rows(len(columns))):
                arrays = zip(columns, batch.columns, strict=True)
                yield Chunk(start, {c: self._cells(c, array, c in as_text) for c, array in arrays})

    def locate(self, place: Place) -> str:
        return f"row {sum(place) + 1}"

    def _cells(self, column: int, array: pa.Array, as_text: bool) -> Cells:
        field = self._fields[column]
        declared = pa.types.is_dictionary(field.type) or field.name in self._categorical
        cells = from_arrow(
            array, as_text=as_text or (declared and not pa.types.is_temporal(field.type))
        )
        return replace(cells, declared=declared) if isinstance(cells, TextCells) else cells

    def _batches(self, columns: list[int], rows: int) -> Iterator[tuple[int, pa.RecordBatch]]:
        fields = [self._fields[column] for column in columns]
        names = [field.name for field in fields]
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
                    yield start, self._used_values_only(batch.select(names), text)
                    start += len(batch)

    @staticmethod
    def _used_values_only(batch: pa.RecordBatch, text: list[str]) -> pa.RecordBatch:
        """A batch carries the dictionary of all the batches before it in its row group."""
        for name in text:
            column = batch.column(name)
            if len(column.dictionary) > len(column):
                used = column.indices.dictionary_encode()
                values = column.dictionary.take(used.dictionary)
                column = pa.DictionaryArray.from_arrays(used.indices, values)
                batch = batch.set_column(batch.schema.get_field_index(name), name, column)
        return batch

    def _faults(self) -> AbstractContextManager[None]:
        return self._file.faults(pa.ArrowException, UnicodeDecodeError, KeyError, JSONDecodeError)
