"""Evidently's side of `simulations.monitoring`, which runs it in an environment of its own."""

import json
import statistics
import sys
import time
from pathlib import Path

import pandas as pd


def main(folder: Path, repeats: int) -> None:
    import evidently
    from evidently.metrics import DriftedColumnsCount, ValueDrift
    from evidently.presets import DataDriftPreset

    def frames(suffix: str) -> list[pd.DataFrame]:
        return [pd.read_parquet(folder / f"{name}{suffix}.parquet") for name in ("batch", "known")]

    rows, seconds = frames(""), {}
    for name, metric in {
        "its drift preset": DataDriftPreset,
        "only its count of drifted columns by PSI": lambda: DriftedColumnsCount(method="psi"),
    }.items():
        took = []
        for _ in range(max(repeats, 1)):
            started = time.perf_counter()
            evidently.Report([metric()]).run(*rows)
            took.append(time.perf_counter() - started)
        seconds[name] = statistics.median(took)

    bins = frames("-bins")
    names = list(bins[0].columns)
    definition = evidently.DataDefinition(categorical_columns=names)
    report = evidently.Report([ValueDrift(column=name, method="psi") for name in names])
    found = report.run(*(evidently.Dataset.from_pandas(one, definition) for one in bins)).dict()
    psi = {name: float(one["value"]) for name, one in zip(names, found["metrics"], strict=True)}
    results = {"version": evidently.__version__, "seconds": seconds, "psi": psi}
    (folder / "found.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
