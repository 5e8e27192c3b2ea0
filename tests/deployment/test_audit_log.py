"""A site's audit log always parses, whatever happened to its disk."""

import hashlib
import os
import resource
from contextlib import contextmanager

import pytest

from fedfair import FedfairError
from fedfair_client.partner import Partner
from tests.deployment.folders import edit, gathered, histograms, log_of, run


@contextmanager
def full_disk(monkeypatch, name, room):
    """While that site answers, the kernel writes a file up to `room` bytes, and then fails."""
    reply, limits = Partner.reply, resource.getrlimit(resource.RLIMIT_FSIZE)

    def short_of_room(partner, received):
        if partner._folder.name == name:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            return reply(partner, received)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with monkeypatch.context() as patch:
        patch.setattr(Partner, "reply", short_of_room)
        yield


@pytest.mark.parametrize("column", ["amount", "absent"], ids=["an answer", "a refusal"])
def test_a_disk_that_fills_gives_a_message_and_no_torn_line(
    consortium, monkeypatch, caplog, column
):
    hub, sites = consortium
    log = sites[0].path / "audit.jsonl"
    with gathered(hub, sites) as met:
        before = log.read_bytes()
        with (
            full_disk(monkeypatch, "north", len(before) + 40),
            pytest.raises(FedfairError, match=r"^north: .* audit log \(File too large\)") as told,
        ):
            met.run(histograms(8, column=column))
    assert log.read_bytes() == before
    assert f"Could not write {log}" in caplog.text and "Traceback" not in caplog.text
    assert str(sites[0].path) not in str(told.value)
    run(hub, sites)
    assert log_of(sites[0])[-1]["questions"] == ["tests.Histogram"]


def test_no_kept_message_is_torn(consortium, monkeypatch):
    hub, sites = consortium
    edit(sites[0].path / "policy.toml", "keep_messages = false", "keep_messages = true")
    with (
        pytest.raises(FedfairError, match=r"^north: .* audit log"),
        full_disk(monkeypatch, "north", 20_000),
    ):
        run(hub, sites, histograms(10_000))
    kept = list((sites[0].path / "sent").iterdir())
    assert kept and all(file.name == hashlib.sha256(file.read_bytes()).hexdigest() for file in kept)


@pytest.mark.parametrize(("lost", "whole"), [(1, 3), (30, 2)], ids=["its end", "part of a record"])
def test_a_line_that_a_kill_tore_is_not_glued_to_the_next(consortium, lost, whole):
    hub, sites = consortium
    run(hub, sites)
    log, before = sites[0].path / "audit.jsonl", log_of(sites[0])
    os.truncate(log, log.stat().st_size - lost)
    run(hub, sites)
    after = log_of(sites[0])
    assert (after[:whole], len(after)) == (before[:whole], whole + len(before))


def test_an_append_only_log_goes_on_from_a_new_line(consortium, monkeypatch):
    def refuse(*_):
        raise PermissionError

    hub, sites = consortium
    (log := sites[0].path / "audit.jsonl").write_text('{"format": 1, "ti')
    monkeypatch.setattr(os, "truncate", refuse)
    run(hub, sites)
    torn, rest = log.read_text().split("\n", 1)
    log.write_text(rest)
    assert (torn, len(log_of(sites[0]))) == ('{"format": 1, "ti', 3)
