"""fedfair beside an expert's script, and its time and memory on a hundred million rows.

    python -m simulations.volume [--quick] [--only PART...]

`growth` needs 20 GB in the folder for temporary files. Run it on an idle machine.
"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair.data.generator import generate_chunks
from fedfair.data.writing import write_table
from simulations.expert import AGE, FIRST_TEST_MONTH, LABEL, TIME, trained_and_scored
from simulations.speed import FAIR, FEDFAIR, Line, medians, print_parts, run

ROLES = {"label": LABEL, "time": TIME, "group": f"{AGE}>=50"}


def clusters(rows: int, seed: int = 0) -> pd.DataFrame:
    """Another shape: 60 floats, of which 12 part the labels only together, and 0.5% positives."""
    inputs, labels = make_classification(
        rows, 60, n_informative=12, weights=[0.995], flip_y=0.001, class_sep=0.7, random_state=seed
    )
    rng = np.random.default_rng(seed)
    age = np.rint(42 + 3 * inputs[:, :10].sum(axis=1) / 2 + rng.normal(0, 9, rows))
    table = pd.DataFrame(inputs.astype(np.float32)).add_prefix("x")
    return table.assign(**{LABEL: labels, TIME: rng.integers(8, size=rows), AGE: age})


SHAPES: dict[str, Callable[..., pd.DataFrame]] = {
    "generated": fedfair.generate,
    "clusters": clusters,
}


class Volume:
    def __init__(self, folder: Path, rows: int, repeats: int) -> None:
        self.folder, self.rows, self.repeats = folder, rows, repeats

    def frame(self) -> Iterator[Line]:
        """From a DataFrame to scored test rows, with fresh rows for each repeat."""
        for shape, make in SHAPES.items():
            found = [_beside_the_script(make(self.rows, seed=s)) for s in range(1 + self.repeats)]
            for name, own in pd.concat(found).groupby(level=0, sort=False):
                figures = f"{own.seconds.median():.2f} s = {own.ratio.median():.2f}"
                yield f"{shape}, {name}", f"{figures}, AUC {own.auc.mean():.4f}"

    def files(self) -> Iterator[Line]:
        """From Parquet files to a saved model, as programs."""
        for shape in SHAPES:
            parts = self.folder / shape
            parts.mkdir()
            rows = SHAPES[shape](10 * self.rows)
            for part in range(10):
                write_table(rows[part * self.rows :][: self.rows], parts / f"{part}.parquet")
            del rows
            yield from self._programs(shape, parts)

    def growth(self) -> Iterator[Line]:
        parts = self.folder / "parts"
        parts.mkdir()
        for part in range(10):
            write_table(generate_chunks(10 * self.rows, seed=part), parts / f"{part}.parquet")
        write_table(
            generate_chunks(10 * self.rows, rows_per_customer=10),
            customers := self.folder / "customers.parquet",
        )
        private = "--arms", "private", "--clients", 1
        for name, rows, source, flags in [
            ("3 sites", 10, parts / "0.parquet", ()),
            ("3 sites", 100, parts, ()),
            ("3 sites, again", 10, parts / "0.parquet", ()),
            ("1 site", 100, parts, ("--clients", 1)),
            ("1 site, private", 100, parts, private),
            ("3 sites, 10 rows a customer", 10, customers, ()),
        ]:
            started, peak = time.perf_counter(), self._simulate(source, *flags)
            cost = f"{time.perf_counter() - started:.1f} s, {peak:.2f} GB"
            yield f"{rows * self.rows:,} rows, {name}", cost

    def _programs(self, shape: str, parts: Path) -> Iterator[Line]:
        script, peaks = [sys.executable, "-m", "simulations.expert", parts], {}
        took = medians(
            self.repeats,
            script=lambda: peaks.update(script=run(*script, self.folder / "model.json")),
            fair=lambda: peaks.update(fair=self._simulate(parts)),
        )
        for name, seconds in took.items():
            ratio = seconds / took["script"]
            yield (
                f"{10 * self.rows:,} rows, {shape}, {name}",
                f"{seconds:.1f} s = {ratio:.2f}, {peaks[name]:.2f} GB",
            )

    def _simulate(self, source: Path, *flags: object) -> float:
        roles = [word for name, value in ROLES.items() for word in (f"--{name}", value)]
        return run(
            *FEDFAIR, "simulate", source, *FAIR, *roles, *flags, "--out", self.folder / "out"
        )


def _beside_the_script(rows: pd.DataFrame) -> pd.DataFrame:
    scores, aucs = [], {}

    def ours(fairness: str) -> None:
        study = fedfair.simulate(rows, arms="federated", fairness=fairness, **ROLES)
        assert study.schema.split.test_from == FIRST_TEST_MONTH
        aucs[fairness] = study.runs[0].test["auc"]

    took = medians(
        1,
        script=lambda: scores.append(trained_and_scored(rows)[1]),
        none=lambda: ours("none"),
        reweight=lambda: ours("reweight"),
    )
    aucs["script"] = roc_auc_score(rows[LABEL][rows[TIME] >= FIRST_TEST_MONTH], scores[-1])
    table = pd.DataFrame({"seconds": took, "auc": aucs}, index=list(took))
    return table.assign(ratio=table.seconds / took["script"])


def main() -> None:
    print_parts(__doc__, Volume, ["frame", "files", "growth"], repeats=4)


if __name__ == "__main__":
    main()
