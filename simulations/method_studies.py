"""What the scripts that study one method share: their options, their data and their output."""

import argparse
import os
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import fedfair
from fedfair.outputs import new_folder, require_free

TABLE, FIGURE = "table.csv", "figure.png"


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help="only check that the script runs")
    parser.add_argument("--out", type=_free, help=f"a new folder for {TABLE} and {FIGURE}")
    return parser


def real_file(name: str) -> Path | None:
    folder = os.environ.get("FEDFAIR_DATA")
    return Path(folder, name) if folder else None


def data_sets(quick: bool) -> dict[str, dict[str, Any]]:
    """Keywords of `fedfair.simulate`: generated rows, and the real data in FEDFAIR_DATA."""
    sets: dict[str, dict[str, Any]] = {
        "generated": {"data": fedfair.generate(5_000 if quick else 100_000)}
    }
    if quick or not real_file(""):
        return sets
    credit = {"label": "SeriousDlqin2yrs", "group": "age>=50"}
    return sets | {
        "BAF": {"data": real_file("baf_balanced.csv.gz")},
        "credit": {"data": real_file("credit.csv.gz"), **credit},
    }


def save(folder: Path | None, table: pd.DataFrame, figure: Figure) -> None:
    if folder:
        with new_folder(folder, marker=TABLE) as draft:
            table.to_csv(draft / TABLE, index=False)
            figure.savefig(draft / FIGURE, dpi=150, bbox_inches="tight")


def _free(name: str) -> Path:
    try:
        require_free(Path(name), overwrite=False, marker=TABLE)
    except fedfair.FedfairError:
        raise argparse.ArgumentTypeError(f"{name} is taken. Name a new folder.") from None
    return Path(name)
