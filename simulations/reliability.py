"""Whether the default trees reach a ratio of 0.8 on fresh rows, and their verdict can be trusted.

example: python -m simulations.reliability --cases mortgages credit-1%

Every figure is on rows that played no part in training or in choosing a model.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import fedfair
from fedfair.data.sites import open_site
from fedfair.evaluation.assessment import assess
from fedfair.federation.questions import alone
from fedfair.metrics.figures import Decisions, Figures
from fedfair.metrics.verdict import FAIR_RATIO
from simulations.peer_methods import pooled_xgboost
from simulations.peer_methods.frontier import rates, tpr_when_fair
from simulations.peer_methods.rows import ONE_SITE, Rows, flags_of
from simulations.scripts import script_parser
from simulations.studies import FPR, Split, added_up, by_month, folds, real_rows, run_study

CASES = ["adult", "four-ages", "mortgages", "credit-5%", "credit-1%", "million"]


def mortgages(rows: int, seed: int) -> pd.DataFrame:
    """Two groups of 6% have weak proxies, and positive rates that lie far apart."""
    rng = np.random.default_rng(seed)
    group, inputs = rng.choice(4, rows, p=[0.6, 0.28, 0.06, 0.06]), rng.normal(size=(rows, 6))
    shifts = [[0] * 6, [0.1, *[0] * 5], [0.8, 0.3, 0, 0, 0.5, 0], [-0.6, -0.2, 0, 0, 0, 0.5]]
    inputs += np.array(shifts)[group]
    log_odds = inputs[:, :3] @ [1, 0.9, 0.8] + np.array([0, 0, 0.6, -0.6])[group] - 2.6
    label = (rng.logistic(size=rows) < log_odds).astype(int)
    return pd.DataFrame(inputs).add_prefix("x").assign(label=label, race=np.array([*"abcd"])[group])


def splits_of(case: str, quick: bool) -> Iterator[Split]:
    seeds, smaller = range(2 if quick else 10 if case == "million" else 20), 5 if quick else 1
    if case == "mortgages":
        for seed in seeds:
            fresh = mortgages(200_000 // smaller, 100 + seed)
            yield Split(case, mortgages(20_000 // smaller, seed), fresh, "race", seed)
    elif case == "million":
        for seed in seeds:
            own, other = (
                by_month(case, fedfair.generate(10**6 // smaller**2, seed=one), seed)
                for one in (seed, 100 + seed)
            )
            yield replace(own, test=pd.concat([own.test, other.test], ignore_index=True))
    elif (rows := real_rows("adult" if case == "adult" else "credit")) is None:
        return
    elif case == "adult":
        yield from folds(case, rows, ["sex", "race=White", "age>=40"], 0)[: len(seeds)]
    elif case == "four-ages":
        yield from folds(case, rows[:40_000], "age:35,50,65", 0)[: len(seeds)]
    else:
        for seed in seeds:
            mixed = rows.sample(len(rows) // smaller, random_state=seed)
            yield Split(case, mixed[: (cut := len(mixed) * 2 // 5)], mixed[cut:], "age>=50", seed)


def frontier(rows: Rows, fpr: float, ratio: float) -> float:
    """The TPR at `ratio` of the best score that needs no group: odds / (1 + μ·(q/π − 1)).

    q is the chance that a negative is in the more flagged of two groups, and π is its share. μ is
    read off the test rows, so this is a yardstick, and no model.
    """
    test, train = rows.test, rows.train
    risk, chance = (
        pooled_xgboost.score(fit(rows), test.matrix)
        for fit in (pooled_xgboost.tuned, pooled_xgboost.group_model)
    )

    def figures(scores: np.ndarray) -> tuple[np.ndarray, ...]:
        flags = np.array([flags_of(one, test.labels, fpr) for one in scores])
        return rates(flags, test.labels, test.group(0))

    share = np.mean(train.group(0)[train.labels == 0] == 1)
    lift = chance / share if figures(risk[None])[2] < 1 else (1 - chance) / (1 - share)
    costs = 1 + np.linspace(0, 2, 81)[:, None] * (lift - 1)
    tpr, _, quotient = figures(risk / (1 - risk) / costs.clip(1e-9))
    return tpr_when_fair(tpr, quotient, ratio)


def trial(split: Split, fpr: float) -> dict[str, Any]:
    """The study gives its verdict on half of the fresh rows, and the other half checks it."""
    half = replace(split, test=split.test[: len(split.test) // 2])
    study = fedfair.simulate(half.train, **half.options(), fpr=fpr, arms="federated")

    def on(rows: pd.DataFrame, model: fedfair.Model = study.model) -> Figures:
        return alone(assess(model, "test"), open_site("fresh", split.train[:10], test=rows))

    fresh, fair = on(split.test), study.results()["recommended"]["fair"]
    found = {
        "fresh": fresh,
        "plain": on(split.test, study.runs[0].fitted or study.model),
        "reached": _is_fair(fresh["frozen"], fpr),
        "called_fair": fair,
        "wrongly": fair and not _is_fair(on(split.test[len(half.test) :])["frozen"], fpr),
        "rounds": max(run.rounds for run in study.runs),
        "below_frontier": np.nan,
    }
    if split.data.startswith("credit") and fresh["fpr_ratio"] and fresh["tpr"]:
        rows = Rows.of(split, study, ONE_SITE, quick=False)
        found["below_frontier"] = frontier(rows, fpr, fresh["fpr_ratio"]) - fresh["tpr"]
    return found


def _is_fair(figures: Decisions, fpr: float) -> bool:
    return (added_up([figures], fpr)["fpr_ratio"] or 0) >= FAIR_RATIO


def measure(_: argparse.Namespace, splits: Iterator[Split]) -> dict[str, pd.DataFrame]:
    trials = defaultdict(list)
    for split in splits:
        fpr = 0.01 if split.data == "credit-1%" else FPR
        trials[split.data, fpr].append(trial(split, fpr))
    figures, counts = [], []
    for (case, fpr), found in trials.items():
        runs = pd.DataFrame(found)
        saved = [one["frozen"] for one in runs.fresh]
        for model, tests in ("plain", runs.plain), ("default", runs.fresh), ("as saved", saved):
            figures.append({"data": case, "model": model, **added_up(list(tests), fpr)})
        counts.append(
            {"data": case, "runs": len(runs), **runs[["reached", "called_fair", "wrongly"]].sum()}
            | {"lowest_ratio": min(added_up([one], fpr)["fpr_ratio"] or 0 for one in saved)}
            | {"below_frontier": runs.below_frontier.mean(skipna=False)}
            | {"most_rounds": runs["rounds"].max()}
        )
    return {"reliability": pd.DataFrame(figures), "reliability_runs": pd.DataFrame(counts)}


def draw(axes: Axes, table: pd.DataFrame) -> None:
    for row in table.itertuples():
        axes.plot(row.fpr_ratio, row.tpr, "o", label=row.model)
    axes.set(xlabel="lowest FPR ratio", ylabel="TPR", xlim=(0, 1))


def main(argv: list[str] | None = None) -> None:
    parser = script_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    args = parser.parse_args(argv)
    splits = (split for case in args.cases for split in splits_of(case, args.quick))
    run_study("reliability", args, measure, draw, ["reliability_runs"], own_splits=splits)


if __name__ == "__main__":
    main()
