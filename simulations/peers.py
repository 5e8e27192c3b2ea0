"""fedfair beside its peers on the same rows, and what each pays for an FPR ratio of 0.8.

example: python -m simulations.peers --data credit --peers pooled_xgboost fair_gbm

Most peers need simulations/peers-requirements.txt. One that does not run is named, with the cause.
"""

import logging
import time
from collections import defaultdict
from importlib import import_module
from itertools import groupby
from textwrap import shorten

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import fedfair
from simulations.peer_methods import PEERS
from simulations.peer_methods.frontier import price_of_fairness, rates
from simulations.peer_methods.rows import Rows, flags_of
from simulations.studies import parser_for, run_study

SITES = {"clients": 3, "partition": "iid"}
TARGETS = [0.6, 0.7, 0.8, 0.9, 1.0]
OURS = "fedfair reweight"
FRONTIERS = [OURS, *(peer.title for peer in PEERS.values() if peer.traces_frontier)]


def ours(split, quick):
    """The rows that it used, and its outputs by method and setting."""
    given = split.options() | SITES
    study = fedfair.sweep(split.train, **given, target_ratio=TARGETS[::4] if quick else TARGETS)
    net = fedfair.simulate(split.train, **given, model="mlp", fairness="none", arms="federated")
    by_group = fedfair.simulate(split.train, **given, fairness="thresholds", arms="federated")
    outputs = {
        (OURS, f"target {run.target_ratio}" if run.target_ratio else "plain"): run.fitted
        for run in study.runs
    } | {("fedfair mlp", "plain"): net.model}
    outputs = {key: model.predict_proba(split.test)[:, 1] for key, model in outputs.items()}
    outputs["fedfair thresholds", "equal FPR"] = by_group.model.predict(split.test) == 1
    return Rows.of(split, study, SITES, quick), outputs


def peers(names, rows, failures):
    outputs = {}
    for name in names:
        title, started = PEERS[name].title, time.process_time()
        try:
            ran = import_module(f"simulations.peer_methods.{name}").run(rows)
            outputs |= {(title, setting): scores for setting, scores in ran}
        except Exception as error:  # Other people's code may raise anything.
            failures[title] = shorten(f"{type(error).__name__}: {error}", 400)
        print(f"  {title}: {failures.get(title) or f'{time.process_time() - started:.1f} CPU s'}")
    return outputs


def compare(data, splits, args):
    """The points, the prices and the failures of one data set, from the flags of all its folds."""
    flags, aucs, tests, failures = defaultdict(list), defaultdict(list), [], {}
    for split in splits:
        print(f"{data}, split {len(tests) + 1}", flush=True)
        rows, outputs = ours(split, args.quick)
        outputs |= peers([n for n in args.peers if PEERS[n].title not in failures], rows, failures)
        labels = rows.test.labels
        tests.append((labels, rows.test.group(0)))
        for key, output in outputs.items():
            flags[key].append(flags_of(output, labels))
            aucs[key].append(np.nan if output.dtype == bool else roc_auc_score(labels, output))

    keys = [key for key in flags if key[0] not in failures]
    counted = np.array([np.concatenate(flags[key]) for key in keys]), *np.hstack(tests)
    tpr, fpr, quotient = rates(*counted)
    points = pd.DataFrame(keys, columns=["method", "setting"]).assign(
        tpr=tpr,
        fpr=fpr,
        fpr_ratio=np.minimum(quotient, 1 / quotient),
        auc=[np.mean(aucs[key]) for key in keys],
    )
    frontiers = points.groupby("method").indices
    prices = price_of_fairness({n: frontiers[n] for n in FRONTIERS if n in frontiers}, *counted)
    return points, prices, pd.DataFrame(failures.items(), columns=["method", "cause"])


def measure(args, splits):
    results = {
        data: compare(data, alike, args) for data, alike in groupby(splits, lambda s: s.data)
    }
    return {
        name: pd.concat(dict(zip(results, tables, strict=True)), names=["data"]).reset_index("data")
        for name, *tables in zip(
            ["peers", "peers_price", "peers_not_run"], *results.values(), strict=True
        )
    }


def draw(axes, table):
    for method, rows in table.groupby("method", sort=False):
        marker = "-o" if method in FRONTIERS else "s" if rows.auc.isna().all() else "x"
        axes.plot(rows.fpr_ratio, rows.tpr, marker, label=method, markersize=5)
    for row in table[table.auc.isna()].itertuples():  # Flags cannot be moved to 5% FPR.
        axes.annotate(f"{row.fpr:.1%} FPR  ", (row.fpr_ratio, row.tpr), ha="right", size=8)
    axes.axvline(0.8, color="grey", linestyle=":")
    axes.set(xlabel="FPR ratio", ylabel="TPR at 5% FPR", xlim=(0, 1.03))


def main(argv=None):
    parser = parser_for(__doc__, None)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    args = parser.parse_args(argv)
    args.data = args.data or (["base"] if args.quick else ["base", "baf-sample", "credit", "adult"])
    run_study("peers", args, measure, draw, more_tables=["peers_price", "peers_not_run"])


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # Flower's strategies log a dozen lines a round.
    main()
