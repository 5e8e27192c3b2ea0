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
from fedfair.metrics.figures import Decisions, pooled_ratio
from simulations.scripts import Output, real_file, script_parser

FPR = 0.05
BAF_GROUP = "customer_age>=50"
VARIANTS = {"base": "Base.csv"} | {v: f"Variant {v}.csv" for v in ("I", "II", "III", "IV", "V")}
SAMPLES = {
    "baf-sample": (["baf_balanced"], "fraud_bool", 1, BAF_GROUP, ["month"]),
    "baf-natural": (["baf_natural"], "is_fraud", 1, BAF_GROUP, ["month", "id"]),
    "credit": (["credit"], "SeriousDlqin2yrs", 1, "age>=50", ["Unnamed: 0"]),
    "adult": (["adult_train", "adult_test"], "income", ">50K", "sex", []),
    "census": (["census_states"], "high_income", 1, "race", ["sex"]),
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
    group: str | list[str]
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
        real = real_rows(name)
        if real is not None and limit and limit < len(real):
            real = real.sample(limit, random_state=0)
        for seed in range(args.seeds):
            if name in VARIANTS and real is None:
                rows = fedfair.generate(args.rows or limit or _ROWS, name, seed)
                yield by_month(f"generated {name}", rows, seed)
            elif name in VARIANTS:
                yield by_month(f"BAF {name}", real, seed)
            elif real is not None:
                enough = _FOLDS if every_fold else math.ceil(_FOLDS * _ENOUGH_TEST_ROWS / len(real))
                yield from folds(name, real, SAMPLES[name][3], seed)[: 1 if args.quick else enough]


def real_rows(name: str) -> pd.DataFrame | None:
    """None where a file is absent. A sample's label becomes the column `label`."""
    files = [VARIANTS[name]] if name in VARIANTS else [f"{f}.csv.gz" for f in SAMPLES[name][0]]
    paths = [real_file(file) for file in files]
    if not all(paths):
        if name in SAMPLES:
            print(f"Skipped {name}: no {' and '.join(files)} in FEDFAIR_DATA.", flush=True)
        return None
    rows = pd.concat(map(pd.read_csv, paths), ignore_index=True)
    if name in VARIANTS:
        return rows
    _, label, positive, _, unused = SAMPLES[name]
    return rows.drop(columns=[label, *unused]).assign(label=(rows[label] == positive).astype(int))


def by_month(name: str, rows: pd.DataFrame, seed: int) -> Split:
    late = rows["month"] >= _FIRST_TEST_MONTH
    rows = rows.drop(columns="month").rename(columns={"fraud_bool": "label"})
    return Split(name, rows[~late], rows[late], BAF_GROUP, seed)


def folds(name: str, rows: pd.DataFrame, group: str | list[str], seed: int) -> list[Split]:
    cuts = KFold(_FOLDS, shuffle=True, random_state=seed).split(rows)
    return [Split(name, rows.iloc[train], rows.iloc[test], group, seed) for train, test in cuts]


def records(split: Split, study: fedfair.Study, **setting) -> list[dict]:
    """A record for each run that had enough data, for `summary`."""
    names = ("arm", "model", "fairness", "test", "rounds")
    return [
        {"data": split.data, **setting, **{name: getattr(run, name) for name in names}}
        for run in study.runs
        if not run.skipped
    ]


def added_up(tests: Sequence[Decisions], fpr: float = FPR) -> dict[str, float | None]:
    """The rates of several folds together, and the lowest FPR ratio among their groupings."""
    total = pd.DataFrame(tests).filter(regex="tives$").sum()
    ratios = [pooled_ratio(tests, "fpr", fpr, spec) for spec in tests[0]["groupings"]]
    return {
        "tpr": total.true_positives / total.positives,
        "fpr": total.false_positives / total.negatives,
        "fpr_ratio": min(filter(None, ratios), default=None),
    }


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
    own_splits: Iterator[Split] | None = None,
) -> None:
    """Print and save the tables, and draw the one called `name` with a panel for each data set."""
    output = Output(args, name, *more_tables)
    try:
        tables = measure(args, _at_least_one(own_splits or splits(args, every_fold=every_fold)))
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
