"""Time an audit against Fairlearn's MetricFrame, and what the report adds to a run.

Both audits get the same frame, groups and six rates, and must agree. fedfair also finds the 5%
threshold and every interval; Fairlearn is handed the flags. Each is warmed up on a few rows first.

    python simulations/audit_vs_fairlearn.py [--quick]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import fairlearn.metrics as fair
import numpy as np
import pandas as pd
from sklearn import metrics

import fedfair
from fedfair.evaluation.audit.exchange import Audit

RATES = {
    "tpr": fair.true_positive_rate,
    "fpr": fair.false_positive_rate,
    "precision": metrics.precision_score,
    "f1": metrics.f1_score,
    "accuracy": metrics.accuracy_score,
    "selection_rate": fair.selection_rate,
}


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def scored(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    label, band = rng.random(rows) < 0.05, rng.integers(0, 4, rows)
    score = rng.normal(size=rows) + 1.7 * label + 0.2 * band
    return pd.DataFrame({"label": label.astype(int), "band": band, "score": score})


def ours(frame: pd.DataFrame) -> Audit:
    return fedfair.audit(frame, label="label", score="score", group="band")


def theirs(frame: pd.DataFrame, flags: np.ndarray) -> pd.DataFrame:
    return fair.MetricFrame(
        metrics=RATES, y_true=frame["label"], y_pred=flags, sensitive_features=frame["band"]
    ).by_group


def compare_audits(rows: int, repeats: int) -> None:
    for frame in (scored(2000), scored(rows)):
        audit = ours(frame)
        flags = (frame["score"] >= audit["models"]["score"]["threshold"]).to_numpy(int)
        np.testing.assert_allclose(audit.table()[list(RATES)], theirs(frame, flags))
    mine = min(seconds(partial(ours, frame)) for _ in range(repeats))
    peer = min(seconds(partial(theirs, frame, flags)) for _ in range(repeats))
    print(
        f"audit of {rows:,} rows: fedfair {mine:.3f} s, Fairlearn {peer:.3f} s, {peer / mine:.0f}×"
    )


def time_the_report(rows: int, repeats: int, arms: list[str]) -> None:
    """Whole commands, so that the libraries that only the report imports count against it."""
    with tempfile.TemporaryDirectory() as folder:
        fedfair.generate(rows).to_parquet(data := Path(folder, "rows.parquet"))
        command = [Path(sys.executable).with_name("fedfair"), "simulate", data]
        command += ["--out", Path(folder, "out"), "--overwrite"]
        run = partial(subprocess.run, check=True, capture_output=True)
        for listed in arms:
            without, with_it = (
                min(
                    seconds(partial(run, [*command, "--arms", listed, *flag]))
                    for _ in range(repeats)
                )
                for flag in (["--no-report"], [])
            )
            print(
                f"simulate --arms {listed} on {rows:,} rows: {without:.1f} s, and {with_it:.1f} s "
                f"with the report ({with_it / without - 1:+.0%})"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    if parser.parse_args().quick:
        compare_audits(20_000, 1)
        time_the_report(10_000, 1, ["federated"])
    else:
        compare_audits(1_000_000, 3)
        time_the_report(1_000_000, 2, ["federated,centralized,local,xgboost", "federated"])


if __name__ == "__main__":
    main()
