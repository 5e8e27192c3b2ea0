"""The speed and memory targets, each a ratio of two things timed in turn in one run.

    python -m simulations.speed [--quick] [--only PART...]

LightGBM is timed if it is installed. Run it on a machine that is doing nothing else.
"""

import argparse
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import xgboost
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair.data.reading import read_table
from fedfair.data.writing import write_table
from fedfair.options.simulation import ARMS
from fedfair.training.trees.stock import MAX_BIN, SETTINGS, TREES

Line = tuple[str, str]
FEDFAIR = [sys.executable, "-m", "fedfair"]
FAIR = ["--arms", "federated", "--fairness", "reweight", "--no-report", "--overwrite"]
NOT_INPUTS = ["fraud_bool", "month", "customer_age"]
LIGHTGBM = {
    "objective": "binary",
    "max_depth": 4,
    "num_leaves": 16,
    "learning_rate": 0.1,
    "lambda_l2": 20,
    "feature_fraction": 0.5,
    "max_bin": MAX_BIN,
    "force_col_wise": True,
    "verbose": -1,
}
PLAIN_SCRIPT = f"""
import sys, pandas as pd, xgboost
rows = pd.read_csv(sys.argv[1])
rows = rows[rows.month < 6]
inputs = rows.drop(columns={NOT_INPUTS})
for name in inputs.select_dtypes(exclude="number"):
    inputs[name] = pd.factorize(inputs[name])[0]
matrix = xgboost.QuantileDMatrix(inputs, rows.fraud_bool, max_bin=64)
xgboost.train({SETTINGS}, matrix, {TREES}).save_model(sys.argv[2])
"""
IMPORTS = "import numpy, pandas, pyarrow.csv, numba, pydantic, rich.console, flwr.serverapp"


def medians(repeats: int, **actions: Callable[[], object]) -> dict[str, float]:
    """Median seconds of each action, taken in turn. A first pass counts only if it is the last."""
    seconds: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(repeats + 1):
        for name, action in actions.items():
            started = time.perf_counter()
            action()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(taken[1:] or taken) for name, taken in seconds.items()}


def run(*command: object) -> float:
    """Run a program, and return its peak memory in GB."""
    # A child's peak starts from its parent's size, so a small process stands in between.
    launcher = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = subprocess.check_output([sys.executable, "-S", "-c", launcher, *map(str, command)])
    return int(peak) / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


class Benchmark:
    def __init__(self, folder: Path, rows: int, repeats: int) -> None:
        self.folder, self.repeats = folder, repeats
        self.rows = fedfair.generate(rows, seed=7)
        self.csv = self._written(self.rows, "rows.csv")

    def training(self) -> Iterator[Line]:
        """From rows in memory to a fitted model. Our time includes its evaluation, theirs not."""
        # The peers are fastest on category codes, so they get those, ready made.
        text = self.rows.select_dtypes("category")
        coded = self.rows.assign(**{name: text[name].cat.codes for name in text})
        train, test = coded[coded.month < 6], coded[coded.month >= 6]
        inputs, new = (part.drop(columns=NOT_INPUTS).to_numpy("float32") for part in (train, test))
        fitted = {}

        def ours(fairness: str) -> None:
            fitted[fairness] = fedfair.simulate(self.rows, arms="federated", fairness=fairness)

        def stock() -> None:
            matrix = xgboost.QuantileDMatrix(inputs, train.fraud_bool, max_bin=MAX_BIN)
            fitted["XGBoost"] = xgboost.train(SETTINGS, matrix, TREES).inplace_predict

        def light() -> None:
            import lightgbm

            matrix = lightgbm.Dataset(inputs, train.fraud_bool)
            fitted["LightGBM"] = lightgbm.train(LIGHTGBM, matrix, TREES).predict

        peers = {"XGBoost": stock} | (
            {"LightGBM": light} if importlib.util.find_spec("lightgbm") else {}
        )
        took = medians(
            self.repeats, fair=lambda: ours("reweight"), plain=lambda: ours("none"), **peers
        )
        for name, fairness in ("fair", "reweight"), ("plain", "none"):
            figures = fitted[fairness].runs[0].test
            yield f"fedfair, 3 sites, {fairness}", f"{took[name]:.2f} s, AUC {figures['auc']:.4f}"
        for name in peers:
            auc, ratio = (
                roc_auc_score(test.fraud_bool, fitted[name](new)),
                took[name] / took["fair"],
            )
            yield f"pooled {name}", f"{took[name]:.2f} s, AUC {auc:.4f}, {ratio:.1f} × our fair run"

    def command(self) -> Iterator[Line]:
        plain = [sys.executable, "-c", PLAIN_SCRIPT, self.csv, self.folder / "plain.json"]
        took = medians(
            self.repeats, ours=lambda: self._simulate(self.csv), plain=lambda: run(*plain)
        )
        yield "CSV to saved model / pandas and XGBoost script", _ratio(took["ours"], took["plain"])
        yield "its peak memory", f"{self._simulate(self.csv):.2f} GB"

    def small(self) -> Iterator[Line]:
        csv = self._written(self.rows[:10_000], "small.csv")
        took = medians(
            self.repeats,
            ours=lambda: self._simulate(csv),
            imports=lambda: run(sys.executable, "-c", f"import fedfair; {IMPORTS}"),
        )
        yield "10,000 rows / importing its libraries", _ratio(took["ours"], took["imports"])

    def sites(self) -> Iterator[Line]:
        def in_python(clients: int) -> None:
            fedfair.simulate(self.rows, clients=clients, arms="federated", fairness="reweight")

        def as_command(clients: int) -> None:
            self._simulate(self.csv, "--clients", clients)

        many = min(200, len(self.rows) // 2000)
        for name, action in ("in Python", in_python), ("whole command", as_command):
            took = medians(self.repeats, few=partial(action, 3), many=partial(action, many))
            yield f"{many} sites / 3 sites, {name}", _ratio(took["many"], took["few"])

    def memory(self) -> Iterator[Line]:
        for rows in len(self.rows), 10 * len(self.rows):
            csv = self.folder / "large.csv"
            run(*FEDFAIR, "generate", "--rows", rows, "--out", csv, "--overwrite")
            predict = "predict", self.folder / "out", csv, "--out", self.folder / "scores.csv"
            yield f"simulate, {rows:,} rows", _cost(partial(self._simulate, csv))
            yield f"predict, {rows:,} rows", _cost(partial(run, *FEDFAIR, *predict, "--overwrite"))

    def reading(self) -> Iterator[Line]:
        took = medians(
            2 * self.repeats,
            ours=lambda: read_table(self.csv),
            pandas=lambda: pd.read_csv(self.csv, engine="pyarrow"),
        )
        yield "reading the CSV / pandas with pyarrow", _ratio(took["ours"], took["pandas"])

    def report(self) -> Iterator[Line]:
        command = [*FEDFAIR, "simulate", self.csv, "--out", self.folder / "out", "--overwrite"]
        for arms, repeats in ("federated", self.repeats), (",".join(ARMS), 0):
            page = partial(run, *command, "--arms", arms)
            took = medians(repeats, page=page, bare=partial(page, "--no-report"))
            yield f"with the report / without, {arms.count(',') + 1} arm(s)", _ratio(*took.values())

    def _simulate(self, csv: Path, *more: object) -> float:
        return run(*FEDFAIR, "simulate", csv, *FAIR, *more, "--out", self.folder / "out")

    def _written(self, rows: pd.DataFrame, name: str) -> Path:
        write_table(rows, self.folder / name)
        return self.folder / name


def _ratio(ours: float, theirs: float) -> str:
    return f"{ours:.2f} s / {theirs:.2f} s = {ours / theirs:.2f}"


def _cost(action: Callable[[], float]) -> str:
    started = time.perf_counter()
    peak = action()
    return f"{time.perf_counter() - started:.1f} s, {peak:.2f} GB"


def print_parts(
    description: str, benchmark: Callable[[Path, int, int], object], parts: list[str], repeats: int
) -> None:
    """Each part is a method of `benchmark(folder, rows, repeats)` that yields lines."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="few rows, to check that it runs")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--repeats", type=int, default=repeats)
    args = parser.parse_args()
    rows, repeats = (10_000, 0) if args.quick else (1_000_000, args.repeats)
    print(f"{rows:,} rows unless a line says otherwise, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        timed = benchmark(Path(folder), rows, repeats)
        for part in args.only:
            for name, figure in getattr(timed, part)():
                print(f"{name:<50}{figure}", flush=True)


def main() -> None:
    parts = ["training", "command", "small", "sites", "reading", "report", "memory"]
    print_parts(__doc__, Benchmark, parts, repeats=3)


if __name__ == "__main__":
    main()
