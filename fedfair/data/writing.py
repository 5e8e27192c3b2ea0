"""Writes frames to one CSV or Parquet file, a chunk at a time."""

import csv
import io
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fedfair.data.spellings import PLAIN_NUMBER
from fedfair.errors import FedfairError
from fedfair.storage.outputs import new_file

_FORMULA = r"^(?:\s*[=+\-@]|[\t\r])"
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".zip", ".json", ".jsonl", ".bz2", ".xz", ".zst"}


def write_table(
    frames: pd.DataFrame | Iterable[pd.DataFrame],
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
) -> int:
    """Write CSV, TSV (gzipped with `.gz`) or Parquet, by suffix. Returns the number of rows."""
    path = Path(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _OTHER_FORMATS or path.name.lower().endswith((".parquet.gz", ".pq.gz")):
        raise FedfairError(f"Cannot write {path}. End the name in .csv, .csv.gz, .tsv or .parquet.")
    tables = map(_arrow_table, [frames] if isinstance(frames, pd.DataFrame) else frames)
    with new_file(path, overwrite=overwrite) as draft:
        if suffix in (".parquet", ".pq"):
            return _write_parquet(tables, draft)
        return _write_csv(tables, draft, "\t" if suffix == ".tsv" else ",")


def _arrow_table(frame: pd.DataFrame) -> pa.Table:
    columns = [_arrow_column(series) for _, series in frame.items()]
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _arrow_column(series: pd.Series) -> pa.Array:
    try:
        column = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        column = pa.array(series.astype("str"), from_pandas=True)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _write_csv(tables: Iterator[pa.Table], path: Path, delimiter: str) -> int:
    rows, names = 0, None
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, batch_size=8192)
    with pa.output_stream(
        path, compression="gzip" if path.suffix.lower() == ".gz" else None
    ) as out:
        for table in tables:
            if names is None:
                names = table.column_names
                header = io.StringIO()
                inert = _inert(pa.array(names, pa.string())).to_pylist()
                csv.writer(header, delimiter=delimiter).writerow(inert)
                out.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
            cells = [_for_csv(column.combine_chunks()) for column in _ordered(table, names).columns]
            pyarrow.csv.write_csv(pa.table(cells, names=names), out, options)
            rows += len(table)
    return rows


def _for_csv(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _for_csv(column.dictionary).take(column.indices)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return _inert(column.cast(pa.string()))
    # A float32's short spelling would be read back as another float64.
    return column.cast(pa.float64()) if pa.types.is_floating(column.type) else column


def _inert(cells: pa.Array) -> pa.Array:
    """An apostrophe before whatever a spreadsheet would run as a formula."""
    formula = pc.match_substring_regex(cells, _FORMULA)
    if not formula.true_count:
        return cells
    formula = pc.and_not(formula, pc.match_substring_regex(cells, PLAIN_NUMBER))
    return pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)


def _write_parquet(tables: Iterator[pa.Table], path: Path) -> int:
    import pyarrow.parquet as pq

    tables = map(_without_dictionaries, tables)
    first = next(tables, pa.table({}))
    rows, writer = len(first), pq.ParquetWriter(path, first.schema)
    try:
        writer.write_table(first)
        for table in tables:
            table = _ordered(table, first.column_names)
            schema = _common_schema(writer.schema, table.schema)
            if schema != writer.schema:
                # A file has one schema, so a late float means writing the earlier rows again.
                writer.close()
                earlier = path.replace(path.with_name(f"{path.name}.narrow"))
                writer = pq.ParquetWriter(path, schema)
                with pq.ParquetFile(earlier) as written:
                    for batch in written.iter_batches():
                        writer.write_batch(batch.cast(schema, safe=False))
            writer.write_table(table.cast(schema, safe=False))
            rows += len(table)
    finally:
        writer.close()
    return rows


def _without_dictionaries(table: pa.Table) -> pa.Table:
    """Each chunk has categories of its own, and Parquet builds its dictionaries anyway."""
    columns = [
        column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        for column in table.columns
    ]
    return pa.table(columns, names=table.column_names)


def _common_schema(earlier: pa.Schema, later: pa.Schema) -> pa.Schema:
    fields = []
    for pair in zip(earlier, later, strict=True):
        try:
            schemas = [pa.schema([field]) for field in pair]
            fields.append(pa.unify_schemas(schemas, promote_options="permissive").field(0))
        except pa.ArrowException:
            fields.append(pair[0].with_type(pa.large_string()))
    return pa.schema(fields)


def _ordered(table: pa.Table, names: list[str]) -> pa.Table:
    if table.column_names == names:
        return table
    if sorted(table.column_names) != sorted(names):
        raise FedfairError(
            f"A chunk has the columns {table.column_names}, but the first had {names}. "
            "Give every chunk the same columns."
        )
    return table.select(names)
