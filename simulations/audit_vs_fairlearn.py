"""Time an audit against Fairlearn's MetricFrame.

Both audits get the same frame, groups and six rates, and must agree. fedfair also finds the 5%
threshold and every interval; Fairlearn is handed the flags. Each is warmed up on a few rows first.

    python -m simulations.audit_vs_fairlearn [--quick]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    if parser.parse_args().quick:
        compare_audits(20_000, 1)
    else:
        compare_audits(1_000_000, 3)


if __name__ == "__main__":
    main()
