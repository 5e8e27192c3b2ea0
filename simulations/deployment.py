"""Time, bytes and memory of a deployed `train`, exact and private, and Flower's XGBoost bagging.

    python -m simulations.deployment [--quick]

Every program is a real process on this machine, and they talk TLS over loopback. The sites are
running when the clock starts, as a service would be, but have not yet read their files.
"""

import argparse
import asyncio
import json
import logging
import math
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

import fedfair  # First: it turns off the telemetry that Flower sets up when imported.

# isort: split
import numpy as np
import pandas as pd
import psutil
import xgboost
from flwr.clientapp import ClientApp
from sklearn.metrics import roc_auc_score

from fedfair.federation.in_process import InProcessGrid
from fedfair_client.folder import SiteFolder
from fedfair_server.hub import Hub
from simulations.bagging_app.bagging import add_tree, grow
from simulations.processes import Program, Programs, consortium_of, free_port, wait_until

FIRST_TEST_MONTH = 6
PEER = Path(__file__).parent / "bagging_app"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few rows and sites, to see it run")
    parser.add_argument("--rows", type=int, help="over all sites (default 1,000,000)")
    parser.add_argument("--no-peer", action="store_true", help="leave Flower's bagging out")
    args = parser.parse_args()
    rows = fedfair.generate(args.rows or (60_000 if args.quick else 1_000_000))
    # The kernels are compiled once after installation, and that is not what is measured.
    fedfair.simulate(rows[:15_000], arms="federated", report=False)

    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        cases = product([(3, 0), (5 if args.quick else 20, 0), (3, 100)], (True, False))
        runs = [
            deploy(root / f"{n}-{latency}-{exact}", rows, n, latency, exact)
            for (n, latency), exact in cases
        ]
        print(f"{len(rows):,} generated rows, {psutil.cpu_count()} cores for all programs\n")
        print(pd.DataFrame(runs).round(2).to_string(index=False), end="\n\n", flush=True)
        if not args.no_peer:
            compare(root / "peer", rows, root / "3-0-True" / "out", runs[0]["seconds"], args.quick)


def consortium(root: Path, rows: pd.DataFrame, sites: int) -> tuple[Hub, list[SiteFolder]]:
    shares = {f"site{index:02}": rows[index::sites] for index in range(sites)}
    return consortium_of(root, shares, exact=True)


def deploy(
    root: Path, rows: pd.DataFrame, sites: int, latency_ms: int, exact: bool
) -> dict[str, float]:
    hub, folders = consortium(root, rows, sites)
    with Programs(root) as programs, added_latency(hub, latency_ms / 1000):
        clients = [programs.start("fedfair-client", "run", folder.path) for folder in folders]
        wait_until(lambda: all("does not answer" in client.output for client in clients), *clients)
        began = time.monotonic()
        flags = "--out", "out", "--no-report", *["--exact"] * exact
        train = programs.start("fedfair-server", "train", hub.folder, *flags)
        hub_memory = site_memory = 0.0
        while train.poll() is None:
            hub_memory = max(hub_memory, megabytes(train))
            site_memory = max(site_memory, *map(megabytes, clients))
            time.sleep(0.2)
        seconds = time.monotonic() - began
        train.succeeded()
    traffic = json.loads((root / "out" / "consortium.json").read_text())["sites"].values()
    rounds = len((folders[0].path / "audit.jsonl").read_text().splitlines())
    return {
        "sites": sites,
        "exact": exact,
        "added ms": latency_ms,
        "seconds": seconds,
        "rounds": rounds,
        "MB sent by a site": max(site["bytes_sent"] for site in traffic) / 1e6,
        "MB received by a site": max(site["bytes_received"] for site in traffic) / 1e6,
        "peak MB, hub": hub_memory,
        "peak MB, a site": site_memory,
    }


def megabytes(program: Program) -> float:
    resident = 0
    for process in program.family():
        with suppress(psutil.NoSuchProcess):
            resident += process.memory_info().rss
    return resident / 1e6


@contextmanager
def added_latency(hub: Hub, round_trip: float) -> Iterator[None]:
    """Move the hub to another port, and put a relay that delays every byte where it was."""
    if not round_trip:
        yield
        return
    behind = hub.settings.but(port=free_port())
    behind.write(hub.folder / "hub.toml", "Behind a relay.")
    loop = asyncio.new_event_loop()

    async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while chunk := await source.read(1 << 20):
                loop.call_later(round_trip / 2, target.write, chunk)
        loop.call_later(round_trip / 2, target.close)

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            hub_reader, hub_writer = await asyncio.open_connection("127.0.0.1", behind.port)
        except OSError:
            writer.close()
            return
        await asyncio.gather(carry(reader, hub_writer), carry(hub_reader, writer))

    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", hub.invite.port))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(server.close)


def compare(root: Path, rows: pd.DataFrame, out: Path, seconds: float, quick: bool) -> None:
    peer_rounds = 2 if quick else 6
    runs = {run["fairness"]: run for run in json.loads((out / "results.json").read_text())["runs"]}
    fair = out / runs["reweight"]["path"]
    learner = json.loads((fair / "xgboost.json").read_text())["learner"]
    trees = len(learner["gradient_booster"]["model"]["trees"])
    rounds = math.ceil(trees / 3)

    inputs, labels = np.asarray(fedfair.load(fair).transform(rows)), rows["fraud_bool"].to_numpy()
    test = rows["month"].to_numpy() >= FIRST_TEST_MONTH
    older = rows["customer_age"].to_numpy() >= 50
    columns = {"inputs": inputs, "labels": labels, "older": older}
    shares = [~test & (np.arange(len(rows)) % 3 == index) for index in range(3)]
    *encoded, held_out = ({k: v[at] for k, v in columns.items()} for at in [*shares, test])

    print(f"fedfair: {seconds:.1f} s for both models. The fair one has {trees} trees.")
    for name, run in runs.items():
        figures = run["test"]
        assert figures["rows"] == test.sum(), "Both sides must be scored on the same rows."
        print(f"  {name}: AUC {figures['auc']:.4f}, FPR ratio {figures['fpr_ratio']:.2f}")

    each = stock_round_seconds(root, encoded, peer_rounds)
    print(
        f"Bagging: {rounds * each:.0f} s, extrapolated to {rounds} rounds of 3 trees from a median "
        f"of {each:.1f} s over {peer_rounds} rounds on stock SuperNodes, start-up left out.\n"
        f"fedfair is done {rounds * each / seconds:.1f} times sooner.\n"
        "Bagging after all its rounds, run in one process. It has no fairness method, so the\n"
        "setting with its best test AUC is also run with more weight on the older negatives."
    )
    aucs = {
        setting: bagging_auc(encoded, held_out, rounds, *setting)
        for setting in ([(4, 0.1)] if quick else product((4, 6), (0.03, 0.1)))
    }
    for weight in [4] if quick else [2, 4, 8]:
        bagging_auc(encoded, held_out, rounds, *max(aucs, key=aucs.get), weight)


def bagging_auc(
    sites: list[dict], test: dict, rounds: int, depth: int, eta: float, weight: float = 1
) -> float:
    logging.getLogger("flwr").setLevel(logging.ERROR)
    matrices = [
        xgboost.DMatrix(
            site["inputs"],
            site["labels"],
            weight=np.where(site["older"] & (site["labels"] == 0), weight, 1),
        )
        for site in sites
    ]
    app = ClientApp()
    app.train()(lambda message, node: add_tree(message, matrices[node.node_id - 2], depth, eta))
    scores = grow(InProcessGrid(app, [2, 3, 4]), rounds, 3).predict(xgboost.DMatrix(test["inputs"]))

    auc, negative = roc_auc_score(test["labels"], scores), test["labels"] == 0
    flagged = scores > np.quantile(scores[negative], 0.95)
    rates = [flagged[negative & (test["older"] == older)].mean() for older in (False, True)]
    setting = f"depth {depth}, learning rate {eta}, weight {weight}"
    print(f"  {setting}: AUC {auc:.4f}, FPR ratio {min(rates) / max(rates):.2f}", flush=True)
    return auc


def stock_round_seconds(root: Path, encoded: list[dict], rounds: int) -> float:
    hub, folders = consortium(root, pd.DataFrame({"unused": range(3)}), 3)
    for folder, site in zip(folders, encoded, strict=True):
        np.savez(folder.path / "encoded.npz", **site)
    timings = root / "timings.json"
    with Programs(root) as programs:
        stock = programs.stock_flower(hub, folders)
        config = f'rounds={rounds} timings="{timings}"'
        programs.start("flwr", "run", PEER.resolve(), "stock", "--run-config", config).succeeded()
        wait_until(lambda: timings.exists() and timings.read_text(), *stock, timeout=120 * rounds)
    return statistics.median(json.loads(timings.read_text()))


if __name__ == "__main__":
    main()
