"""Each site's TPR and FPR ratio alone, shared and adapted, beside peers alone and pooled.

example: python -m simulations.own_models --data census --peers oxon_fair fair_gbm

Five folds are added up, each at the site's own 5% FPR. A peer that does not run is named.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import fedfair
from fedfair.metrics.figures import Decisions
from simulations.peer_methods import PEERS
from simulations.peer_methods.rows import ONE_SITE, Rows, flags_of
from simulations.peers import peers
from simulations.studies import Split, added_up, parser_for, run_study

SITE_COLUMNS = {"census": "state", "adult": "workclass", "credit": "NumberOfDependents"}
BAF_SITE_COLUMN = "device_os"
_FEWEST_TEST_ROWS = 200
"""A smaller site takes part, but gets no figures."""

Found = Iterator[tuple[str, str, Decisions]]
"""A site, a method, and its figures on the site's test rows."""


def ours(split: Split, column: str, private: bool) -> Found:
    arms = "private,adapted" if private else "adapted"
    study = fedfair.simulate(split.train, **split.options(), partition=f"by:{column}", arms=arms)
    for site in study.sites:
        for method, figures in (
            ("alone", site["alone"]),
            ("shared", site["shared"]),
            ("adapted", site["adapted"]),
            ("adapted, saved threshold", site["adapted"]["frozen"]),
        ):
            if figures:
                yield site["name"].removeprefix(f"{column}="), f"fedfair {method}", figures


def theirs(split: Split, column: str, args: argparse.Namespace, failures: dict[str, str]) -> Found:
    """Pooled, the site is an input, and a method that moves thresholds does so for each site."""

    def run(names: list[str], rows: Rows) -> dict[tuple[str, str], np.ndarray]:
        working = [name for name in names if PEERS[name].title not in failures]
        return peers(working, rows, failures)

    late = [name for name in args.peers if PEERS[name].moves_thresholds]
    pooled, study = Rows.together(split, args.quick)
    pooled = replace(pooled, strictest=True)
    everywhere = run([name for name in args.peers if name not in late], pooled)
    for site, test in split.test.groupby(column):
        if len(test) < _FEWEST_TEST_ROWS:
            continue
        own = replace(split, train=split.train[split.train[column] == site], test=test)
        here = (split.test[column] == site).to_numpy()
        shared = {key: scores[here] for key, scores in everywhere.items()}
        shared |= run(late, replace(Rows.of(own, study, ONE_SITE, args.quick), pooled=pooled))
        rows = replace(Rows.together(own, args.quick)[0], strictest=True)
        for arm, outputs in ("alone", run(args.peers, rows)), ("pooled", shared):
            for (peer, setting), output in outputs.items():
                if setting != "plain":
                    method = f"{peer.removesuffix(', pooled')} {setting}, {arm}"
                    yield str(site), method, _audited(own, output)


def _audited(split: Split, output: np.ndarray) -> Decisions:
    rows = split.test.assign(flag=flags_of(output, split.test.label.to_numpy()))
    (found,) = fedfair.audit(rows, label="label", flag="flag", group=split.group)["models"].values()
    return found["overall"] | {"groupings": found["groupings"]}


def measure(args: argparse.Namespace, splits: Iterator[Split]) -> dict[str, pd.DataFrame]:
    tests, failures = defaultdict(list), dict[str, str]()
    for split in splits:
        column = SITE_COLUMNS.get(split.data, BAF_SITE_COLUMN)
        found = [
            *ours(split, column, args.private),
            *(theirs(split, column, args, failures) if args.peers else []),
        ]
        for site, method, figures in found:
            tests[split.data, site, method].append(figures)
    rows = [
        {"data": data, "site": site, "method": method, "folds": len(folds)}
        | {"negatives_in_smaller_group": _smaller_group(folds), **added_up(folds)}
        for (data, site, method), folds in tests.items()
        if min(fold["rows"] for fold in folds) >= _FEWEST_TEST_ROWS
        and not method.startswith(tuple(failures))
    ]
    table = pd.DataFrame(rows).astype({"fpr_ratio": float})
    means = table.groupby(["data", "method"], sort=False).agg(
        tpr=("tpr", "mean"), fpr=("fpr", "mean"), lowest_ratio=("fpr_ratio", "min")
    )
    return {
        "own_models": table,
        "own_models_means": means.reset_index(),
        "own_models_not_run": pd.DataFrame(failures.items(), columns=["method", "cause"]),
    }


def _smaller_group(folds: list[Decisions]) -> int:
    groups = [grouping["groups"] for fold in folds for grouping in fold["groupings"].values()]
    return int(
        pd.concat(pd.DataFrame(one).loc["negatives"] for one in groups).groupby(level=0).sum().min()
    )


def draw(axes: Axes, table: pd.DataFrame) -> None:
    for method, rows in table.groupby("method", sort=False):
        axes.plot(rows.tpr, rows.site, "o" if method.startswith("fedfair") else "x", label=method)
    axes.set_xlabel("TPR at the site's own 5% FPR")


def main(argv: list[str] | None = None) -> None:
    parser = parser_for(__doc__, list(SITE_COLUMNS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=[], help="default: none")
    parser.add_argument("--private", action="store_true", help="share the private model, at ε 2")
    more = ["own_models_means", "own_models_not_run"]
    run_study("own_models", parser.parse_args(argv), measure, draw, more, every_fold=True)


if __name__ == "__main__":
    main()
