"""A site that cannot take the model is named, and costs nobody else the result."""

import errno
import json
import os

import pytest

import fedfair
from fedfair.deployment.handover import Present, Receipt
from fedfair.federation.questions import Disclosure
from fedfair_server.cli import parser
from tests.deployment.folders import edit, gathered, grid_of, model_files, new_consortium
from tests.samples import applicants


class Confirm(Disclosure):
    def disclose(self, site):
        return Present(card="") if site.name == "west" else Receipt(comparison={"at": site.name})


def test_a_silent_site_and_a_malformed_reply_do_not_hide_the_others_receipt(
    consortium, monkeypatch
):
    with gathered(*consortium) as met:
        pull = met.grid.pull_messages
        monkeypatch.setattr(met.grid, "pull_messages", lambda ids: list(pull(ids))[1:])
        monkeypatch.setattr(met, "_wait", 0)
        receipts, faults = met.collect(Confirm(), Receipt)
    assert receipts == {"south": Receipt(comparison={"at": "south"})}
    assert list(faults) == ["north", "west"]
    assert "no reply" in faults["north"] and "malformed" in faults["west"]


def put_a_file_in_the_way(site, _):
    (site.path / "runs").touch()


def fill_its_disk(site, monkeypatch):
    mkdir = os.mkdir

    def short_of_room(path, *mode):
        if str(path).startswith(str(site.path / "runs")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)
        mkdir(path, *mode)

    monkeypatch.setattr(os, "mkdir", short_of_room)


@pytest.mark.parametrize(
    ("hinder", "reason"),
    [(put_a_file_in_the_way, "may not write"), (fill_its_disk, "No space left on device")],
)
def test_the_result_is_written_though_a_site_cannot_store_it(
    tmp_path, monkeypatch, capsys, hinder, reason
):
    hub, sites = new_consortium(tmp_path, [applicants(500, seed) for seed in range(3)])
    north, south, west = sites
    edit(north.path / "policy.toml", "release_figures = false", "release_figures = true")
    hinder(south, monkeypatch)
    out, options = tmp_path / "out", {"label": "fraud", "model": "logistic", "rounds": "2"}
    flags = [f"--{name}={value}" for name, value in options.items()]
    args = parser().parse_args(
        ["train", str(hub.folder), "--exact", *flags, "--no-report", f"--out={out}"]
    )
    args.grid = grid_of(sites)
    args.run(args)

    shown = capsys.readouterr().out
    assert "south did not confirm" in shown and reason in shown and str(south.path) not in shown
    assert shown.count("did not confirm") == 1
    record = json.loads((out / "consortium.json").read_text())["sites"]
    assert reason in record["south"]["delivery_fault"]
    assert record["north"]["delivery_fault"] is record["west"]["delivery_fault"] is None
    (run,) = json.loads((out / "results.json").read_text())["runs"]
    assert 0 < record["north"]["comparison"]["federated"]["rows"] < run["test"]["rows"]
    for site in north, west:
        (kept,) = site.path.glob("runs/*")
        assert model_files(kept).items() <= model_files(out).items()
    assert fedfair.load(out).recipe.model == "logistic"
    assert not hub.journal_path("train").exists()
