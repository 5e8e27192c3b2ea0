"""The real programs, talking TLS over loopback. One consortium serves every test in turn."""

import json
import os
import sqlite3
import sys
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair.federation import strategy
from fedfair.federation.wire import decode
from fedfair.privacy.accounting import rho_of
from fedfair.schema.agreement import agree_schema
from fedfair.training import federated_study
from fedfair_client.ledger import Ledger
from fedfair_server.cli import main as server
from fedfair_server.consortium import meeting
from simulations.processes import Programs, wait_until
from tests.deployment.folders import edit, is_uniform, model_files, new_consortium, new_site

RARE, COMMON, NUMBER = "zq-jane-roe-4417", "zq-shared-9926", 987654.3125
# Flower's own defaults, which call home: the programs must turn them off by themselves.
FLOWER_DEFAULTS = dict.fromkeys(
    [
        "FLWR_TELEMETRY_ENABLED",
        "FLWR_DISABLE_UPDATE_CHECK",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION",
    ]
)


class Deployment:
    def __init__(self, root, programs):
        rows = fedfair.generate(9000).astype({"device_os": object})
        rows = rows.sort_values("month", ignore_index=True)
        rows.loc[:5, "device_os"] = [f"{RARE}{index}" for index in range(6)]
        rows.loc[0, "velocity_6h"] = NUMBER
        rows.loc[10:69, "device_os"] = COMMON
        self.root, self.programs = root, programs
        self.hub, self.sites = new_consortium(root, [rows[index::3] for index in range(3)])
        self.journal = self.hub.journal_path("train")
        self.clients = [self.start("fedfair-client", "run", site.path) for site in self.sites]
        self.trees = self.simulated("trees")

    def start(self, *command):
        return self.programs.start(*command, **FLOWER_DEFAULTS)

    def simulated(self, name, **options):
        files = [site.files[0] for site in self.sites]
        study = fedfair.simulate(files, arms="federated", report=False, **options)
        study.save(self.root / f"simulated-{name}", report=False)
        return self.root / f"simulated-{name}"

    def train(self, out, *options):
        flags = "--out", out, "--no-report", *options, *["--exact"] * ("--epsilon" not in options)
        return self.start("fedfair-server", "train", "hub", *flags)

    def asked(self):
        log = self.sites[0].path / "audit.jsonl"
        return log.read_text().count("\n") if log.exists() else 0

    def in_mid_run(self, out, *options):
        before, train = self.asked(), self.train(out, *options)
        wait_until(lambda: self.asked() >= before + 15, train)
        return train

    def kill_site(self, index):
        self.clients[index].kill()
        self.clients[index].wait()

    def restart_site(self, index):
        self.clients[index] = self.start("fedfair-client", "run", self.sites[index].path)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    root = tmp_path_factory.mktemp("deployment")
    observed = {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent / "observer"), *sys.path]),
        "OBSERVER_LOG": str(root / "observed.jsonl"),
    }
    with Programs(root, **observed) as programs:
        yield Deployment(root, programs)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_deployed_trees_equal_simulated_trees(deployment):
    root, north = deployment.root, deployment.sites[0]
    edit(north.path / "policy.toml", "release_figures = false", "release_figures = true")
    train = deployment.in_mid_run("trees")
    (link,) = train.children()
    train.succeeded()
    assert model_files(root / "trees") == model_files(deployment.trees)
    assert has_ended(link)
    assert not deployment.journal.exists()

    def figures(folder):
        runs = json.loads((folder / "results.json").read_text())["runs"]
        return [(run["path"], run["test"]) for run in runs]

    assert figures(root / "trees") == figures(deployment.trees)
    released = json.loads((root / "trees" / "consortium.json").read_text())["sites"]
    for site in deployment.sites:
        (kept,) = site.path.glob("runs/*")
        assert model_files(kept).items() <= model_files(root / "trees").items()
        own = json.loads((kept / "comparison.json").read_text())["comparison"]
        test = pd.read_csv(site.files[0]).query("month >= 6")
        scores = fedfair.load(kept).predict_proba(test)[:, 1]
        assert own["federated"]["rows"] == own["local"]["rows"] == len(test)
        assert own["federated"]["auc"] == pytest.approx(roc_auc_score(test.fraud_bool, scores))
        assert own["local"]["auc"] != own["federated"]["auc"]
        assert released[site.name]["comparison"] == (own if site is north else None)


def test_a_deployed_net_equals_the_simulated_net(deployment):
    train = deployment.train("net", "--model", "mlp", "--fairness", "none", "--rounds", "6")
    simulated = deployment.simulated("net", model="mlp", fairness="none", rounds=6)
    train.succeeded()
    assert model_files(deployment.root / "net") == model_files(simulated)


@pytest.mark.parametrize("command", ["audit", "select", "explain"])
def test_deployed_findings_equal_those_from_the_files(deployment, command):
    model, found = deployment.trees / "model", deployment.root / f"{command}.json"
    assert (
        server([command, str(deployment.hub.folder), str(model), "--exact", "--json", str(found)])
        == 0
    )
    files = [site.files[0] for site in deployment.sites]
    expected = getattr(fedfair, command)(data=files, model=str(model))
    deployed, expected = json.loads(found.read_text()), dict(expected)
    assert deployed.pop("sha256") == {} != expected.pop("sha256")  # A hub sees no file.
    assert deployed.pop("command")[0] != expected.pop("command")[0]
    assert expected["data"].pop("baf_columns") and deployed == expected


def test_a_deployed_sweep_equals_the_simulated_sweep(deployment):
    out, simulated = deployment.root / "sweep", deployment.root / "simulated-sweep"
    options = "--model", "logistic", "--rounds", "8", "--fairness", "reweight", "--no-report"
    command = [
        "sweep",
        str(deployment.hub.folder),
        "--exact",
        *options,
        "--target-ratio",
        "0.6,0.9",
    ]
    assert server([*command, "--out", str(out)]) == 0
    runs = json.loads((out / "results.json").read_text())["runs"]
    assert [run["target_ratio"] for run in runs] == [0.6, 0.9]
    assert runs[0]["test"] != runs[1]["test"]
    files = [site.files[0] for site in deployment.sites]
    given = {"model": "logistic", "rounds": 8, "fairness": "reweight", "target_ratio": [0.6, 0.9]}
    fedfair.sweep(files, **given).save(simulated, report=False)
    assert model_files(out) == model_files(simulated)


def test_the_deployed_check_shows_what_the_files_check_shows(deployment, capsys):
    assert server(["check", str(deployment.hub.folder), "--exact"]) == 0
    shown = capsys.readouterr().out
    assert str(fedfair.check([site.files[0] for site in deployment.sites])) in shown


def test_a_site_that_is_killed_rejoins_the_same_run(deployment):
    train = deployment.in_mid_run("rejoined", "--fairness", "none")
    deployment.kill_site(1)
    deployment.restart_site(1)
    train.succeeded()
    rejoined = model_files(deployment.root / "rejoined", "runs/*-none/*")
    assert rejoined == model_files(deployment.trees, "runs/*-none/*")


def test_the_same_command_finishes_after_every_kind_of_crash(deployment):
    out = deployment.root / "resumed"

    train = deployment.in_mid_run(out)
    (link,) = train.children()
    train.kill()
    wait_until(lambda: has_ended(link))

    train = deployment.in_mid_run(out)
    train.children()[0].kill()
    assert train.wait(300) == 1
    assert "Resuming after round" in train.output
    assert "The SuperLink stopped working" in train.output
    assert "Traceback" not in train.output

    os.truncate(deployment.journal, deployment.journal.stat().st_size - 9)
    train = deployment.in_mid_run(out)
    train.terminate()
    train.wait()
    assert f"{deployment.journal.name} is torn" in train.output
    assert not out.exists()

    before = deployment.asked()
    resumed = deployment.train(out).succeeded()
    assert model_files(out) == model_files(deployment.trees)
    assert int(resumed.split("Resuming after round ")[1].split(",")[0]) > 30
    asked = (deployment.sites[0].path / "audit.jsonl").read_text().splitlines()
    assert "Describe" in "".join(asked[:before])
    assert "Describe" not in "".join(asked[before:])


def test_no_crash_draws_fresh_noise_or_loses_a_charge(deployment):
    def books():
        found = {}
        for site in deployment.sites:
            with closing(sqlite3.connect(site.path / "ledger.sqlite")) as ledger:
                rows = ledger.execute("SELECT run, question, reply FROM answers")
                found |= {(site.name, *row[:2]): row[2] for row in rows}
        return found

    def charged():
        return [[one.cost for one in Ledger(site.path).accounts()] for site in deployment.sites]

    for site in deployment.sites:
        edit(site.path / "policy.toml", "budget = 8", "budget = 40")
    command, seen = ("private", "--epsilon", "30", "--fairness", "none", "--rounds", "24"), []
    for victim in range(2):
        train = deployment.in_mid_run(*command)
        deployment.kill_site(victim)
        (link,) = train.children()
        train.kill()
        wait_until(partial(has_ended, link))
        seen.append(books())
        deployment.restart_site(victim)
    deployment.journal.unlink()  # A coordinator that asks everything again, to average the noise.
    deployment.train(*command).succeeded()
    assert 0 < len(seen[0]) < len(seen[1]) and seen[0].items() <= seen[1].items() <= books().items()
    asked = Counter(site for site, *_ in books())
    assert asked["south"] == asked["west"] <= 85
    costs = charged()
    assert all(0.9 < cost / rho_of(30) <= 1 for (cost,) in costs)

    refused = deployment.train("again", "--epsilon", "30", "--seed", "1")
    assert refused.wait(300) == 1 and "leaves room for a run of ε" in refused.output
    assert charged() == costs


def test_a_site_that_stays_away_is_named_and_no_model_is_made(deployment):
    options = fedfair.Options()

    def losing_west(exchange):
        yield from agree_schema(options)
        deployment.kill_site(2)
        sites.grid.wait = 0.1
        yield from exchange

    try:
        with (
            pytest.raises(fedfair.FedfairError, match="west: It went silent"),
            meeting(deployment.hub, "away", options) as sites,
        ):
            sites.run(losing_west(federated_study(options)))
        train = deployment.train("partial", "--wait", "1")
        assert train.wait(300) == 1
        assert "west: It never connected" in train.output
        assert not (deployment.root / "partial").exists()
    finally:
        deployment.restart_site(2)


def test_the_coordinator_receives_noise_and_nothing_of_a_marked_row(deployment, monkeypatch):
    received, options = [], fedfair.Options(fairness="none", rounds=2)
    monkeypatch.setattr(strategy, "decode", lambda data: received.append(data) or decode(data))
    with meeting(deployment.hub, "train", options) as sites:
        sites.run(federated_study(options, report=True)).save(deployment.root / "marked")
        totals = deployment.journal.read_bytes()
        stored = [deployment.hub.folder, deployment.root / "marked"]
        files = [file for folder in stored for file in folder.rglob("*") if file.is_file()]
        seen = [*received, *(file.read_bytes() for file in files)]

    def is_seen(*forms):
        return any(form in content for content in seen for form in forms)

    def spelled(text, rows=1):
        return (rows * np.array([ord(char) for char in text])).tobytes()

    assert not is_seen(RARE.encode(), spelled(RARE), b"987654")
    assert not is_seen(np.float64(NUMBER).tobytes(), np.int64(NUMBER).tobytes())
    assert np.float32(NUMBER).tobytes() not in totals  # Four bytes would occur in the noise.
    # The control: a label that many rows share is found in both of those forms.
    assert is_seen(COMMON.encode())
    assert any(spelled(COMMON, rows) in totals for rows in range(10, 61))

    sums = [reply for reply in map(decode, received) if isinstance(reply, dict)]
    assert is_uniform(np.concatenate([part.ravel() for reply in sums for part in reply.values()]))
    assert not is_uniform(np.frombuffer(totals[: len(totals) // 8 * 8], np.int64))


def test_a_site_that_is_not_admitted_is_told_so(deployment):
    stranger = new_site(deployment.root, deployment.hub, "stranger")
    with meeting(deployment.hub, "idle", None):
        client = deployment.start("fedfair-client", "run", stranger.path)
        admitted, refused = (
            deployment.start("fedfair-client", "check", site.path)
            for site in (deployment.sites[0], stranger)
        )
        assert "lets this site in" in admitted.succeeded()
        assert (refused.wait(300), "not on the hub's roster" in refused.output) == (1, True)
        wait_until(lambda: "not on the hub's roster" in client.output, client)
    client.terminate()
    assert client.wait(300) == 0


def test_no_program_connects_to_anything_but_the_hub(deployment):
    train = deployment.in_mid_run("observed", "--fairness", "none", "--rounds", "14")
    (link,) = train.children()
    assert [link.environ()[name] for name in FLOWER_DEFAULTS] == ["0", "1", "1"]
    listening = [line.laddr for line in link.net_connections() if line.status == "LISTEN"]
    assert [address.ip for address in listening] == ["127.0.0.1"] * 2
    hub = ("127.0.0.1", deployment.hub.invite.port)
    (inner,) = set(listening) - {hub}

    # The kernel's view, which also covers sockets that native code opens.
    peers = {program: set() for program in [train, *deployment.clients]}
    while True:
        for program, seen in peers.items():
            with suppress(psutil.Error):
                seen.update(line.raddr for line in program.net_connections() if line.raddr)
        with suppress(psutil.TimeoutExpired):
            train.succeeded(timeout=0.2)
            break
    assert list(peers.values()) == [{inner}, {hub}, {hub}, {hub}]

    # Python's view of every attempt, by every process that these tests have started.
    events = map(json.loads, (deployment.root / "observed.jsonl").read_text().splitlines())
    kinds = set()
    for program, event, target in (entry.values() for entry in events):
        role = next(word for word in ("superlink", "-client", "-server") if word in program)
        kinds.add((role, event))
        if event == "subprocess.Popen":
            assert (role, target[3]) == ("-server", "fedfair_server.superlink")
        elif event == "socket.connect" and role == "-client":
            assert tuple(target) == hub
        else:
            assert (target if isinstance(target, str) else target[0]) in ("127.0.0.1", "::1")
    assert {("-client", "socket.connect"), ("superlink", "socket.bind")} <= kinds
    assert ("superlink", "socket.connect") not in kinds
