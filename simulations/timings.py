"""Time every command and public function, on few and many rows of narrow and wide data.

    python -m simulations.timings [--quick] [--rows N...] [--columns N...]

The data is nothing that the defaults were tuned on: skewed numbers, counts, gaps and categories.
Commands are timed as processes, start-up included. Deployment has its own benchmark.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import fedfair
from simulations.speed import FEDFAIR, run

ROLES = {"label": "label", "group": "region"}


def table(rows: int, columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(columns)
    region = rng.integers(3, size=rows)
    log_odds, made = np.full(rows, -4.0), {}
    for index in range(columns):
        latent = rng.standard_normal(rows, np.float32) + (0.5 * region if index < 2 else 0)
        log_odds += np.tanh(latent) * 1.5 / (1 + index) ** 0.7
        made[f"c{index}"] = [
            np.exp(2 * latent),
            np.where(rng.random(rows) < 0.2, np.nan, latent),
            (3 * latent).clip(0).round(),
            latent,
            pd.Categorical.from_codes(
                (4 * latent + 15).clip(0, 29).astype(int), [f"k{k}" for k in range(30)]
            ),
        ][index % 5]
    frame = pd.DataFrame(made)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("number"), np.float32))
    return frame.assign(
        region=pd.Categorical.from_codes(region, ["north", "south", "west"]),
        label=(rng.random(rows) < 1 / (1 + np.exp(-log_odds))).astype(np.int8),
    )


def actions(frame: pd.DataFrame, folder: Path) -> dict[str, Callable[[], object]]:
    """In order: later ones use what earlier ones wrote."""
    file, out, roles = (
        folder / "rows.parquet",
        folder / "out",
        ["--label", "label", "--group", "region"],
    )
    frame.to_parquet(file)
    numbers = frame.select_dtypes("float32")

    def command(*words: object) -> Callable[[], object]:
        return lambda: run(*FEDFAIR, *words)

    def model() -> fedfair.Model:
        return fedfair.load(out / "model")

    return {
        "fedfair generate": command("generate", "--rows", len(frame), "--out", folder / "new.csv"),
        "fedfair check": command("check", file, *roles),
        "fedfair simulate": command("simulate", file, *roles, "--arms", "federated", "--out", out),
        "fedfair predict": command("predict", out / "model", file, "--out", folder / "scores.csv"),
        "fedfair adapt": command("adapt", out / "model", file, "--out", folder / "own"),
        "fedfair monitor": command("monitor", out / "model", file),
        "fedfair export": command("export", out / "model", "--onnx", folder / "model.onnx"),
        "fedfair audit": command("audit", file, *roles, "--score", "c3"),
        "fedfair select": command("select", file, "--model", out),
        "fedfair sweep": command("sweep", file, *roles, "--out", folder / "sweep"),
        "fedfair explain": command("explain", out, file),
        "fedfair report": command("report", out),
        "generate": lambda: fedfair.generate(len(frame)),
        "check": lambda: fedfair.check(frame, **ROLES),
        "simulate": lambda: fedfair.simulate(frame, **ROLES, arms="federated"),
        "load": model,
        "Model.predict_proba": lambda: model().predict_proba(frame),
        "adapt": lambda: fedfair.adapt(model(), frame),
        "monitor": lambda: fedfair.monitor(model(), frame),
        "export": lambda: fedfair.export(model(), folder / "again.onnx"),
        "audit": lambda: fedfair.audit(frame, **ROLES, score="c3"),
        "select": lambda: fedfair.select(frame, model=out),
        "sweep": lambda: fedfair.sweep(frame, **ROLES),
        "explain": lambda: fedfair.explain(out, frame),
        "reasons": lambda: fedfair.reasons(model(), frame),
        "write_report": lambda: fedfair.write_report(out),
        "FairClassifier.fit": lambda: fedfair.FairClassifier().fit(
            numbers, frame.label, sensitive_features=frame.region
        ),
        "NullspaceProjection.fit": lambda: fedfair.NullspaceProjection().fit(
            numbers.fillna(0), frame.region
        ),
    }


def seconds(rows: int, columns: int, only: str = "") -> dict[str, float]:
    took = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, action in actions(table(rows, columns), Path(folder)).items():
            if only and name.startswith("fedfair ") and name != only:
                continue
            started = time.perf_counter()
            action()
            took[name] = time.perf_counter() - started
            print(f"{rows:,} × {columns}  {name}: {took[name]:.2f} s", file=sys.stderr)
    return took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one small table, and one command")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--columns", type=int, nargs="+", default=[30, 300])
    args = parser.parse_args()
    timed = {"warm-up": seconds(3000, 5, only="fedfair simulate")}  # Imports and compiled kernels.
    if not args.quick:
        timed = {f"{r:,} × {c}": seconds(r, c) for r in args.rows for c in args.columns}
    print(pd.DataFrame(timed).to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
