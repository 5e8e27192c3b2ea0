"""What noise costs: private models beside exact ones, DP-EBM and Opacus.

example: python -m simulations.privacy --data credit base --rows 300000 --seeds 5 --epsilon 1 2

Each seed has another split and other noise. The peers train on the pooled rows, with the noise of
one trusted party, and get each column's range and their tuning for nothing.
"""

import argparse
from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair.metrics.figures import Decisions
from simulations.peer_methods.private import PRIVATE_PEERS
from simulations.studies import Split, parser_for, run_study, summary


def ours(split: Split, args: argparse.Namespace) -> Iterator[dict]:
    for epsilon in [None, *args.epsilon]:
        arm = {"arms": "private", "epsilon": epsilon} if epsilon else {"arms": "federated"}
        for fairness in args.fairness:  # Each has the whole of ε, as in a deployment.
            study = fedfair.simulate(
                split.train, **split.options(), **arm, model=args.model, fairness=fairness
            )
            yield {
                "data": split.data,
                "method": f"fedfair {'private' if epsilon else 'exact'}, {fairness}",
                "epsilon": epsilon or np.inf,
                # The run's own figures carry noise.
                "test": _audited(split, study.model.predict_proba(split.test)[:, 1]),
                "rounds": study.runs[0].rounds,
            }


def theirs(split: Split, args: argparse.Namespace, tuned: dict) -> Iterator[dict]:
    for name in args.peers:
        for epsilon in args.epsilon:
            peer, key = PRIVATE_PEERS[name](split, epsilon), (split.data, name, epsilon)
            if key not in tuned:
                tuned[key] = peer.best_setting(args.quick)
            found = {"data": split.data, "method": f"{name} {tuned[key]}", "epsilon": epsilon}
            yield found | {"test": _audited(split, peer.scores(tuned[key])), "rounds": 0}


def _audited(split: Split, scores: np.ndarray) -> Decisions:
    rows = split.test.assign(score=scores)
    (found,) = fedfair.audit(rows, label="label", score="score", group=split.group)[
        "models"
    ].values()
    return found["overall"] | {
        "groupings": found["groupings"],
        "auc": roc_auc_score(rows.label, scores),
        "tpr_at_fpr": found["overall"]["tpr"],
    }


def measure(args: argparse.Namespace, splits: Iterator[Split]) -> dict[str, pd.DataFrame]:
    runs, tuned = [], dict[tuple, tuple]()
    for _, folds in groupby(splits, lambda split: (split.data, split.seed)):
        split = next(folds)
        runs += [*ours(split, args), *theirs(split, args, tuned)]
    return {"privacy": summary(runs, ["data", "method", "epsilon"])}


def draw(axes: Axes, table: pd.DataFrame) -> None:
    for method, rows in table.groupby("method", sort=False):
        axes.plot(rows.epsilon.astype(str), rows.auc, "o", label=method)
    axes.set(xlabel="ε", ylabel="AUC")


def main(argv: list[str] | None = None) -> None:
    parser = parser_for(__doc__, ["credit", "adult", "census", "base"])
    add = parser.add_argument
    add("--epsilon", nargs="+", type=float, help="default: 1 and 2, or with --quick 20")
    add("--model", default="xgboost", choices=["xgboost", "logistic", "mlp"])
    add("--fairness", nargs="*", default=["none", "reweight"])
    add("--peers", nargs="*", choices=PRIVATE_PEERS, default=[], help="default: none")
    args = parser.parse_args(argv)
    # The other studies' rows would be too few for this much noise.
    args.epsilon = args.epsilon or ([20] if args.quick else [1, 2])
    args.rows = args.rows or (None if args.quick else 300_000)
    run_study("privacy", args, measure, draw)


if __name__ == "__main__":
    main()
