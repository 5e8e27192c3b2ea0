"""How often the monitor finds planted faults, how often it cries wolf, and its time.

    python -m simulations.monitoring [--quick] [--only faults|calm|time] [--evidently PYTHON]

The targets: each fault is found and its column named, at most 5 of 100 undisturbed batches raise
any alert, and a million rows take at most a tenth of Evidently's time. PYTHON is that of another
environment, with `evidently`, `pyarrow` and `pandas<3`. Time it on a quiet machine.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import fedfair
from fedfair.data.sites import open_site
from fedfair.evaluation.monitoring.exchange import federated_monitoring
from fedfair.evaluation.monitoring.plan import request_of
from fedfair.evaluation.request import reading_options
from fedfair.federation.questions import alone
from fedfair.options.monitoring import MonitorOptions
from fedfair.privacy.accounting import noise_share
from fedfair.privacy.budget import Budget
from simulations.speed import medians

CONTINUOUS = ["name_email_similarity", "credit_risk_score", "zip_count_4w", "income"]
EMPTIED = ["session_length_in_minutes", "employment_status", "bank_months_count", "email_is_free"]
TEXT = ["payment_type", "employment_status", "housing_status", "device_os"]
Watch = Callable[[pd.DataFrame], list[dict]]


def shifted(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    return rows.assign(**{column: rows[column] + rows[column].std() / 2})


def emptied(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    return rows.assign(**{column: None})


def with_new_category(rows: pd.DataFrame, column: str, share: float = 0.03) -> pd.DataFrame:
    new = np.random.default_rng(len(rows)).random(len(rows)) < share
    return rows.assign(**{column: rows[column].astype("str").mask(new, "new")})


def flagged_more(
    rows: pd.DataFrame, spare: pd.DataFrame, flags: Callable, group: Callable
) -> pd.DataFrame:
    """Some of the group's rows that are not flagged give way to flagged ones from `spare`."""
    flagged, extra = flags(rows) == 1, spare[(flags(spare) == 1) & group(spare)]
    extra = extra[: (flagged & group(rows)).sum() // 2]
    return pd.concat([rows.drop(rows.index[~flagged & group(rows)][: len(extra)]), extra])


def repeated(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """As many rows, from customers who each have some 6 that are nearly the same."""
    rng = np.random.default_rng(seed)
    owners = np.repeat(np.arange(len(rows)), rng.geometric(1 / 6, len(rows)))[: len(rows)]
    minutes = rng.permutation(rows.session_length_in_minutes.to_numpy())
    copies = rows.iloc[owners].reset_index(drop=True)
    return copies.assign(customer_id=seed * 10**7 + owners, session_length_in_minutes=minutes)


def with_noise(model: fedfair.Model, rows: pd.DataFrame) -> list[dict]:
    """As three sites would answer at ε 2."""
    options, seed = MonitorOptions(), int(rows.velocity_6h.abs().sum())
    site = open_site("all sites", rows, reading_options(request_of(options), [model]))
    budget = Budget.of(2, 3 * noise_share(3), seed)
    return alone(federated_monitoring(options, model, 10, budget), site)["alerts"]


def settings(trained: int) -> Iterator[tuple[str, fedfair.Model, Callable, Watch, int]]:
    """Each with its model, its maker of batches, its monitor, and the least rows that it takes."""

    def timeless(rows: int, seed: int) -> pd.DataFrame:
        return fedfair.generate(rows, seed=seed).drop(columns="month")

    def by_month(rows: int, seed: int) -> pd.DataFrame:
        return fedfair.generate(rows, seed=seed)

    def customers(rows: int, seed: int) -> pd.DataFrame:
        return repeated(timeless(rows, seed), seed)

    for name, batch, arm in [
        ("one batch", timeless, "federated"),
        ("8 months", by_month, "federated"),
        ("repeated customers", customers, "federated"),
        ("private, 8 months", by_month, "private"),
    ]:
        named = {"customer": "customer_id"} if batch is customers else {}
        model = fedfair.simulate(batch(trained, 0), arms=arm, clients=3, **named).model
        if arm == "private":
            yield name, model, batch, lambda rows, model=model: with_noise(model, rows), 10_000
        else:
            yield name, model, batch, lambda rows, m=model: fedfair.monitor(m, rows)["alerts"], 0


def faults(model: fedfair.Model, batch: Callable, watch: Watch, size: int, tries: int) -> Counter:
    found: Counter = Counter()
    for seed in range(1000, 1000 + tries):
        rows, pick = batch(size, seed), seed % 4
        more = flagged_more(
            rows, batch(size, 2 * seed), model.predict, lambda one: one.customer_age >= 50
        )
        for fault, kind, column, planted in [
            ("half a deviation", "drift", CONTINUOUS[pick], shifted(rows, CONTINUOUS[pick])),
            ("empty feed", "gaps", EMPTIED[pick], emptied(rows, EMPTIED[pick])),
            ("new category in 3%", "unseen", TEXT[pick], with_new_category(rows, TEXT[pick])),
            ("group flagged 1.5 times", "group", "customer_age", more),
        ]:
            found[fault] += any((a["kind"], a["column"]) == (kind, column) for a in watch(planted))
    return found


def timed(rows: int, repeats: int, evidently: str | None) -> None:
    known = fedfair.generate(min(rows, 100_000)).drop(columns="month")
    model = fedfair.simulate(known, arms="federated").model
    batch = shifted(fedfair.generate(rows, seed=1).drop(columns="month"), CONTINUOUS[0])
    result, inputs = fedfair.monitor(model, batch), model.features
    ours = medians(repeats, ours=lambda: fedfair.monitor(model, batch))["ours"]
    print(f"{rows:,} rows, {len(inputs)} inputs: fedfair {ours:.2f} s, scoring and labels included")
    if not evidently:
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in ("known", known), ("batch", batch):
            frame[inputs].to_parquet(Path(folder, f"{name}.parquet"))
            binned(model, frame).to_parquet(Path(folder, f"{name}-bins.parquet"))
        script = Path(__file__).with_name("evidently_drift.py")
        subprocess.run(
            [evidently, script, folder, str(repeats)],
            env=os.environ | {"DO_NOT_TRACK": "1", "PYTHONPATH": ""},
            check=True,
        )
        theirs = json.loads(Path(folder, "found.json").read_text())
    for method, seconds in theirs["seconds"].items():
        print(
            f"Evidently {theirs['version']}, {method}: {seconds:.2f} s, {seconds / ours:.1f} times"
        )
    gap = max(abs(result["overall"]["inputs"][n]["psi"] - psi) for n, psi in theirs["psi"].items())
    print(f"On the same bins, the PSIs of {len(theirs['psi'])} inputs differ by at most {gap:.1e}")


def binned(model: fedfair.Model, rows: pd.DataFrame) -> pd.DataFrame:
    """Each input as the name of its bin on the card."""
    edges = model.card["reference"]["edges"]
    features = pd.DataFrame(model.transform(rows, accept_drift=True), columns=model.features)
    return features.apply(
        lambda one: pd.cut(one, [-np.inf, *edges[one.name], np.inf], right=False, labels=False)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few rows, once")
    parser.add_argument("--only", choices=["faults", "calm", "time"])
    parser.add_argument("--evidently", metavar="PYTHON")
    args = parser.parse_args()
    trained, sizes = (60_000, [10_000]) if args.quick else (200_000, [200, 2000, 20_000, 100_000])
    tries, batches = (1, 1) if args.quick else (20, 100)
    for name, model, batch, watch, least in () if args.only == "time" else settings(trained):
        for size in (size for size in sizes if size >= least):
            line = {}
            if args.only != "faults":
                calm = [watch(batch(size, seed)) for seed in range(5000, 5000 + batches)]
                line["undisturbed"] = f"{sum(map(bool, calm))}/{batches}"
            if args.only != "calm":
                found = faults(model, batch, watch, size, tries)
                line |= {fault: f"{count}/{tries}" for fault, count in found.items()}
            print(f"{name}, {size:,} rows:", "; ".join(map(" ".join, line.items())), flush=True)
    if args.only in (None, "time"):
        timed(*((5000, 0) if args.quick else (10**6, 3)), args.evidently)


if __name__ == "__main__":
    main()
