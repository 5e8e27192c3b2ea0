"""What the studies over several data sets share: their splits, their summary and their panels."""

import argparse
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.model_selection import KFold

import fedfair
from fedfair.metrics.figures import pooled_ratio
from simulations.scripts import Output, real_file, script_parser

FPR = 0.05
BAF_GROUP = "customer_age>=50"
VARIANTS = {"base": "Base.csv"} | {v: f"Variant {v}.csv" for v in ("I", "II", "III", "IV", "V")}
SAMPLES = {
    "baf-sample": (["baf_balanced"], "fraud_bool", 1, BAF_GROUP, ["month"]),
    "baf-natural": (["baf_natural"], "is_fraud", 1, BAF_GROUP, ["month", "id"]),
    "credit": (["credit"], "SeriousDlqin2yrs", 1, "age>=50", ["Unnamed: 0"]),
    "adult": (["adult_train", "adult_test"], "income", ">50K", "sex", []),
}
"""Files, label, positive value, group, and the columns that are no inputs."""

_FIRST_TEST_MONTH = 6
_FOLDS, _ENOUGH_TEST_ROWS = 5, 15_000
_ROWS, _QUICK_ROWS = 100_000, 12_000


@dataclass(frozen=True)
class Split:
    """The label is the column `label`. fedfair takes its validation rows out of `train`."""

    data: str
    train: pd.DataFrame
    test: pd.DataFrame
    group: str
    seed: int

    def options(self) -> dict:
        return {"test": self.test, "label": "label", "group": self.group, "seed": self.seed}


def parser_for(description: str, data: Sequence[str]) -> argparse.ArgumentParser:
    parser = script_parser(description)
    add = parser.add_argument
    add("--data", nargs="+", choices=[*VARIANTS, *SAMPLES], default=data)
    add("--rows", type=_positive, help=f"of each generated data set (default {_ROWS:,})")
    add("--seeds", type=_positive, default=1, help="repeat with this many seeds (default 1)")
    return parser


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def splits(args: argparse.Namespace, every_fold: bool = False) -> Iterator[Split]:
    """BAF is tested on its last two months, and a sample on folds until there are enough rows."""
    limit = _QUICK_ROWS if args.quick else None
    for name in args.data:
        files = [VARIANTS[name]] if name in VARIANTS else [f"{f}.csv.gz" for f in SAMPLES[name][0]]
        paths = [real_file(file) for file in files]
        real = None
        if all(paths):
            real = pd.concat(map(pd.read_csv, paths), ignore_index=True)
            real = real.sample(limit, random_state=0) if limit and limit < len(real) else real
        elif name in SAMPLES:
            print(f"Skipped {name}: no {' and '.join(files)} in FEDFAIR_DATA.", flush=True)
            continue
        for seed in range(args.seeds):
            if name in SAMPLES:
                enough = _FOLDS if every_fold else math.ceil(_FOLDS * _ENOUGH_TEST_ROWS / len(real))
                yield from _folds(name, real, seed, 1 if args.quick else enough)
            elif real is None:
                rows = fedfair.generate(args.rows or limit or _ROWS, name, seed)
                yield _by_month(f"generated {name}", rows, seed)
            else:
                yield _by_month(f"BAF {name}", real, seed)


def _by_month(name: str, rows: pd.DataFrame, seed: int) -> Split:
    late = rows["month"] >= _FIRST_TEST_MONTH
    rows = rows.drop(columns="month").rename(columns={"fraud_bool": "label"})
    return Split(name, rows[~late], rows[late], BAF_GROUP, seed)


def _folds(name: str, rows: pd.DataFrame, seed: int, most: int) -> Iterator[Split]:
    _, label, positive, group, unused = SAMPLES[name]
    rows = rows.drop(columns=[label, *unused]).assign(label=(rows[label] == positive).astype(int))
    folds = list(KFold(_FOLDS, shuffle=True, random_state=seed).split(rows))
    for train, test in folds[:most]:
        yield Split(name, rows.iloc[train], rows.iloc[test], group, seed)


def records(split: Split, study: fedfair.Study, **setting) -> list[dict]:
    """A record for each run that had enough data, for `summary`."""
    names = ("arm", "model", "fairness", "test", "rounds")
    return [
        {"data": split.data, **setting, **{name: getattr(run, name) for name in names}}
        for run in study.runs
        if not run.skipped
    ]


def summary(runs: list[dict], by: list[str]) -> pd.DataFrame:
    """A row for each setting. Counts are added up first, as a mean of ratios is biased low."""

    def figures(alike: pd.DataFrame) -> pd.Series:
        tests = pd.DataFrame(list(alike["test"]))
        return pd.Series(
            {
                "runs": len(tests),
                "positives": tests.positives.sum(),
                "tpr": (tests.tpr_at_fpr * tests.positives).sum() / tests.positives.sum(),
                "fpr_ratio": pooled_ratio(list(alike["test"]), "fpr", FPR),
                "auc": tests.auc.mean(),
                "rounds": alike["rounds"].mean().round(),
            }
        )

    table = pd.DataFrame(runs).groupby(by, sort=False).apply(figures).reset_index()
    return table.astype({"runs": int, "positives": int, "rounds": int, "fpr_ratio": float})


def run_study(
    name: str,
    args: argparse.Namespace,
    measure: Callable[[argparse.Namespace, Iterator[Split]], dict[str, pd.DataFrame]],
    draw: Callable[[Axes, pd.DataFrame], None],
    more_tables: Sequence[str] = (),
    every_fold: bool = False,
) -> None:
    """Print and save the tables, and draw the one called `name` with a panel for each data set."""
    output = Output(args, name, *more_tables)
    try:
        tables = measure(args, _at_least_one(splits(args, every_fold=every_fold)))
    except fedfair.FedfairError as error:
        raise SystemExit(str(error)) from None
    for title, table in tables.items():
        print(f"\n{title}\n{table.to_string(index=False, float_format='{:.3f}'.format)}")
    titles = [title for title in (name, *more_tables) if title in tables]
    output.write(_panels(tables[name], draw), *(tables[title] for title in titles))


def _at_least_one(found: Iterator[Split]) -> Iterator[Split]:
    split = None
    for split in found:
        yield split
    if split is None:
        raise SystemExit("No data set was found. Set FEDFAIR_DATA, or give --data base.")


def _panels(table: pd.DataFrame, draw: Callable[[Axes, pd.DataFrame], None]) -> Figure:
    panels = table.groupby("data", sort=False)
    across, down = min(3, len(panels)), math.ceil(len(panels) / 3)
    figure = Figure((4.5 * across + 2.5, 3.8 * down), layout="constrained")
    for number, (data, rows) in enumerate(panels, start=1):
        axes = figure.add_subplot(down, across, number, title=data)
        axes.grid(alpha=0.3)
        draw(axes, rows)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    return figure
