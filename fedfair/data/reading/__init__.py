"""The one reader of users' tables: CSV, Parquet, xlsx and DataFrames give the same frame."""

from fedfair.data.reading.tables import read_table, stream_table

__all__ = ["read_table", "stream_table"]
