"""What every study's script shares: its options, where real data is, and its table and figure."""

import argparse
import os
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from fedfair import FedfairError
from fedfair.storage.outputs import new_file, require_free


def script_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description,
        epilog="Real files are read from the folder that FEDFAIR_DATA names: "
        "see docs/benchmarks.md.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--quick", action="store_true", help="few rows and settings, only to see it run")
    add("--out", type=Path, default=Path("simulations/out"), metavar="DIR")
    add("--overwrite", action="store_true", help="replace this study's earlier output")
    return parser


def real_file(name: str) -> Path | None:
    path = Path(os.environ.get("FEDFAIR_DATA", ""), name)
    return path if os.environ.get("FEDFAIR_DATA") and path.is_file() else None


class Output:
    """NAME.png, NAME.csv and any more tables. A name that is taken is refused before the work."""

    def __init__(self, args: argparse.Namespace, name: str, *more_tables: str) -> None:
        self._overwrite = args.overwrite
        self._figure = args.out / f"{name}.png"
        self._tables = [args.out / f"{table}.csv" for table in (name, *more_tables)]
        try:
            for path in (self._figure, *self._tables):
                require_free(path, overwrite=args.overwrite)
        except FedfairError as error:
            raise SystemExit(str(error)) from None

    def write(self, figure: Figure, *tables: pd.DataFrame) -> None:
        for path, table in zip(self._tables, tables, strict=False):
            with new_file(path, overwrite=self._overwrite) as draft:
                table.to_csv(draft, index=False, float_format="%.4f")
        with new_file(self._figure, overwrite=self._overwrite) as draft:
            figure.savefig(draft, dpi=120, bbox_inches="tight")
        print(f"\nWrote {self._figure} and {self._tables[0]}")
