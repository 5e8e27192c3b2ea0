"""Small seeded tables for the tests."""

import numpy as np
import pandas as pd

import fedfair


def applicants(rows=4000, seed=0, bias=1.0, groups=("F", "M")):
    """Each later group has more fraud, and `tenure` gives the group away."""
    rng = np.random.default_rng(seed)
    group = rng.integers(len(groups), size=rows)
    level = bias * group / (len(groups) - 1)
    risk, channel = rng.normal(size=rows), rng.choice(["app", "branch", "web"], rows)
    amount = np.where(rng.random(rows) < 0.6, 0, rng.lognormal(5, 2, rows).round(2))
    log_odds = -3 + 1.5 * risk + 1.3 * level + (channel == "web") + 0.5 * (amount > 200)
    return pd.DataFrame(
        {
            "fraud": (rng.random(rows) < 1 / (1 + np.exp(-log_odds))).astype(int),
            "risk": np.where(rng.random(rows) < 0.05, np.nan, risk),
            "tenure": (2.5 * level * (len(groups) - 1) + rng.normal(size=rows)).round(3),
            "amount": amount,
            "channel": np.where(rng.random(rows) < 0.03, None, channel),
            "age": rng.integers(18, 88, rows),
            "sex": np.array(groups)[group],
        }
    )


def federated(data, **options):
    """A study of the federated arm alone, unmitigated unless the options say otherwise."""
    defaults = {"label": "fraud", "group": "sex", "arms": "federated", "fairness": "none"}
    return fedfair.simulate(data, **(defaults | options))


def scores(study, rows):
    return study.model.predict_proba(rows)[:, 1]


def transactions(customers=1500, each=12, seed=0):
    """A customer's traits and label are the same in every row. Merchants are shared."""
    rng, people = np.random.default_rng(seed), applicants(customers, seed)
    people["home_risk"] = rng.random(customers).round(4)
    people["customer_id"] = seed * 10**6 + rng.permutation(customers)
    rows = people.loc[people.index.repeat(each)].reset_index(drop=True)
    rows["amount"] = rng.gamma(2, 30, len(rows)).round(2)
    rows["merchant_id"] = [f"M{number}" for number in rng.integers(120, size=len(rows))]
    return rows.sample(frac=1, random_state=seed, ignore_index=True)
