"""The one reader of users' tables: CSV, Parquet, xlsx and DataFrames give the same frame."""

from fedfair.data.reading.spellings import is_missing_word
from fedfair.data.reading.tables import read_table, stream_table

__all__ = ["is_missing_word", "read_table", "stream_table"]
