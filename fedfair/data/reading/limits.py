"""The limits on a table, set above what users really bring."""

from fedfair.errors import FedfairError

MAX_COLUMNS = 10_000
MAX_ROWS = 2_000_000_000
MAX_PARTS = 100_000
MAX_CELL_LENGTH = 100_000
MAX_ROW_BYTES = 4 << 20
ALWAYS_UNPACKED_BYTES = 64 << 20
MAX_UNPACKED_RATIO = 200
ALWAYS_READ_SHEET_CELLS = 10_000_000


def file_fault(source: str, fault: str) -> FedfairError:
    """The error for a fault whose description quotes no cell."""
    return FedfairError(f"{source} {fault}", shareable=f"Its data {fault}")


def check_columns(source: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise file_fault(
            source,
            f"has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Export only those that the model needs.",
        )


def check_rows(source: str, count: int) -> None:
    if count > MAX_ROWS:
        raise file_fault(source, f"has more than {MAX_ROWS:,} rows, which is the limit. Split it.")


def check_unpacked(source: str, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_UNPACKED_BYTES, MAX_UNPACKED_RATIO * packed):
        raise file_fault(
            source,
            f"unpacks to more than {ALWAYS_UNPACKED_BYTES >> 20} MiB and {MAX_UNPACKED_RATIO} "
            "times its size, which is the limit. If it is sound, give it as a plain CSV file.",
        )
