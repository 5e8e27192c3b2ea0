"""A SuperLink that is paused holds a run up for as long as --wait allows, and no longer."""

import subprocess
import threading

import psutil
import pytest
from flwr.app import Message

from fedfair import FedfairError
from fedfair.federation.messages import MESSAGE_TYPE, as_content
from fedfair_server import grid as hub_grids
from fedfair_server.cli import main as server


@pytest.fixture
def links(monkeypatch):
    """Each SuperLink that the test starts."""
    started = []

    class Watched(subprocess.Popen):
        def __init__(self, *command, **options):
            super().__init__(*command, **options)
            started.append(psutil.Process(self.pid))

    monkeypatch.setattr(subprocess, "Popen", Watched)
    return started


def test_train_stops_after_its_wait_and_leaves_no_process(consortium, links, monkeypatch, capsys):
    pull = hub_grids.HubGrid.pull_messages
    monkeypatch.setattr(hub_grids, "_SILENT_SECONDS", 3)
    monkeypatch.setattr(
        hub_grids.HubGrid, "pull_messages", lambda *given: links[0].suspend() or pull(*given)
    )
    hub = consortium[0].folder
    assert (
        server(["train", str(hub), "--exact", "--wait", "4", "--out", str(hub.parent / "out")]) == 1
    )
    assert "did not answer for 4 s" in capsys.readouterr().err
    assert not links[0].is_running() and not (hub.parent / "out").exists()


def test_a_pause_as_it_starts_is_not_waited_out(consortium, links, monkeypatch):
    first_line = hub_grids._first_line
    monkeypatch.setattr(hub_grids, "_START_SECONDS", 0)
    monkeypatch.setattr(
        hub_grids, "_first_line", lambda *given: links[0].suspend() or first_line(*given)
    )
    with (
        pytest.raises(FedfairError, match=r"did not answer for 0\.2 s"),
        hub_grids.hub_grid(consortium[0], wait=0.2),
    ):
        pass
    assert not links[0].is_running()


def test_a_pause_within_the_wait_does_no_harm(consortium, links, monkeypatch):
    monkeypatch.setattr(hub_grids, "_SILENT_SECONDS", 0.1)
    with hub_grids.hub_grid(consortium[0], wait=600) as grid:
        links[0].suspend()
        threading.Timer(0.5, links[0].resume).start()
        questions = [Message(as_content(b""), node, MESSAGE_TYPE) for node in grid.names]
        assert len(grid.push_messages(questions)) == 3
