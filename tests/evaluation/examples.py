"""Small tables whose truth is known."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import fedfair


def scored(rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], rows), "age": rng.integers(18, 88, rows)})
    frame["y"] = (rng.random(rows) < 0.3).astype(int)
    frame["s"] = rng.normal(size=rows) + 1.5 * frame["y"] + 0.5 * (frame["age"] >= 50)
    return frame


def from_counts(cells, columns):
    """`cells` maps the values of `columns` to their TP, FP, FN and TN."""
    outcomes = [(1, 1), (0, 1), (1, 0), (0, 0)]
    rows = [
        (*values, *outcome)
        for values, counts in cells.items()
        for outcome, count in zip(outcomes, counts, strict=True)
        for _ in range(count)
    ]
    return pd.DataFrame(rows, columns=[*columns, "y", "f"])


def wellcome():
    """The Wellcome Trust's winner. Only the margins of these cells were published."""
    cells = {
        ("Golden triangle", "London"): (13, 2, 2, 13),
        ("Golden triangle", "other UK"): (4, 1, 0, 6),
        ("other", "other UK"): (28, 2, 5, 21),
        ("other", "international"): (3, 2, 0, 5),
    }
    return from_counts(cells, ["organisation", "region"])


def applicants(rows=6000, seed=0):
    """`proxy` stands in for the group, `income` confounds `offer`, and `noise` does nothing.

    Returned beside the rows: the true mean effect of `offer` on `y`.
    """
    rng = np.random.default_rng(seed)
    old, income, noise = rng.random(rows) < 0.35, rng.normal(size=rows), rng.normal(size=rows)
    proxy, channel = 1.5 * old + rng.normal(size=rows), rng.choice(["web", "app", "shop"], rows)
    offer = rng.random(rows) < expit(1.2 * income)
    log_odds = -2 + 1.5 * income + 0.6 * proxy + 0.5 * (channel == "web")
    frame = pd.DataFrame(
        {
            "group": np.where(old, "old", "young"),
            "income": income.round(3),
            "proxy": proxy.round(3),
            "noise": noise.round(3),
            "channel": channel,
            "offer": offer.astype(int),
            "y": (rng.random(rows) < expit(log_odds + 0.6 * offer)).astype(int),
        }
    )
    return frame, float(np.mean(expit(log_odds + 0.6) - expit(log_odds)))


@cache
def trained():
    """The applicants, and a study of trees and logistic regression on them."""
    frame = applicants()[0]
    methods = {"model": "xgboost,logistic", "fairness": "none,reweight,nullspace,thresholds"}
    return frame, fedfair.simulate(frame, label="y", group="group", arms="federated", **methods)


def model_of(name):
    return next(run.fitted for run in trained()[1].runs if run.fitted.recipe.name == name)


def thirds(frame, by):
    """Three unlike sites."""
    ordered = frame.sort_values(by)
    return [ordered.iloc[at] for at in np.split(np.arange(len(frame)), [20, len(frame) // 2])]
