"""An output appears whole or not at all, and a write that fails loses nothing."""

import errno
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from fedfair import FedfairError
from fedfair.storage.outputs import new_file, new_folder, require_free
from tests.storage.folders import EARLIER, LATER, contents, put, write, written

FAULTS = [
    (KeyboardInterrupt(), KeyboardInterrupt),
    (OSError(errno.ENOSPC, "No space left on device"), FedfairError),
]
KILLED_AT_A_STEP = """
import itertools, os, sys
from tests.storage.folders import LATER, write
steps = itertools.count()
def die(event, _):
    if event in ("os.rename", "shutil.rmtree") and next(steps) == int(sys.argv[2]):
        os._exit(9)
sys.addaudithook(die)
write(sys.argv[1], "later", LATER)
"""


def earlier_result(folder):
    write(folder, "earlier", EARLIER)
    put(folder / "model" / "notes.txt")
    return folder


def is_killed(folder, step):
    command = [sys.executable, "-c", KILLED_AT_A_STEP, folder, str(step)]
    status = subprocess.run(command, cwd=Path(__file__).parents[2]).returncode
    assert status in (0, 9)
    return status == 9


@pytest.mark.parametrize(("fault", "seen"), FAULTS)
def test_an_interrupted_write_leaves_the_earlier_result_and_no_litter(tmp_path, fault, seen):
    out = earlier_result(tmp_path / "out")
    before = contents(tmp_path), sorted(tmp_path.rglob("*"))
    for folder in out, tmp_path / "fresh":
        with pytest.raises(seen):
            write(folder, "later", LATER, fault=fault)
    assert (contents(tmp_path), sorted(tmp_path.rglob("*"))) == before


@pytest.mark.parametrize(("fault", "seen"), FAULTS)
@pytest.mark.parametrize("step", range(len(EARLIER) + len(LATER) + 2))
def test_a_fault_at_any_move_puts_the_earlier_result_back(tmp_path, monkeypatch, step, fault, seen):
    before, rename, steps = contents(earlier_result(tmp_path)), Path.rename, count()

    def failing(source, target):
        if next(steps) == step:
            raise fault
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(seen):
        write(tmp_path, "later", LATER)
    assert contents(tmp_path) == before


def test_after_a_kill_at_any_step_nothing_mixed_looks_complete_and_nothing_is_lost(tmp_path):
    write(earlier_result(tmp_path / "later"), "later", LATER)
    whole = [earlier_result(tmp_path / "earlier"), tmp_path / "later"]
    outcomes = []
    for step in count():
        if not is_killed(out := earlier_result(tmp_path / str(step)), step):
            break
        if complete := (out / "results.json").exists():
            assert contents(out, hidden=False) in [contents(one, hidden=False) for one in whole]
        if (out / "model" / "model.json").exists():
            assert len({(out / name).read_text() for name in EARLIER[:2]}) == 1
        with pytest.raises(FedfairError, match="already exists"):
            write(out, "unasked", overwrite=False)
        assert contents(out) in map(contents, whole)
        outcomes.append((complete, written(out)))
    assert set(outcomes) == {(True, "earlier"), (False, "earlier"), (True, "later")}


def test_a_kill_while_clearing_up_after_a_kill_loses_nothing(tmp_path):
    before = contents(earlier_result(tmp_path))
    for step in 11, 2, 2, 2:
        assert is_killed(tmp_path, step)
        assert not (tmp_path / "results.json").exists()
    require_free(tmp_path, overwrite=True, marker="results.json")
    assert contents(tmp_path) == before


def test_a_file_that_the_user_put_there_after_a_kill_is_not_undone(tmp_path):
    before = contents(earlier_result(tmp_path))
    assert is_killed(tmp_path, 11)
    mine = put(tmp_path / "model" / "weights")
    with pytest.raises(FedfairError, match=r"cut short.*model/weights"):
        write(tmp_path, "later", LATER)
    assert mine.read_text() == "mine"
    mine.unlink()
    require_free(tmp_path, overwrite=True, marker="results.json")
    assert contents(tmp_path) == before


def test_a_killed_first_write_leaves_no_folder(tmp_path):
    assert is_killed(tmp_path / "out", 0)
    assert all("partial" in path.name for path in tmp_path.iterdir())


def test_two_programs_never_write_one_folder_at_once(tmp_path):
    with new_folder(tmp_path, marker="results.json") as draft:
        (draft / "results.json").write_text('{"format": 1, "text": "first"}')
        with pytest.raises(FedfairError, match="Another fedfair program is writing"):
            write(tmp_path, "second")
    assert written(tmp_path) == "first"


def test_an_empty_folder_is_filled_in_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(".", "here", overwrite=False)
    assert (set(contents(Path())), written(Path())) == (
        {".fedfair-files.json", "results.json"},
        "here",
    )


def test_a_file_is_replaced_only_when_asked_and_its_link_and_privacy_stay(tmp_path):
    (file := put(tmp_path / "scores.csv")).chmod(0o600)
    (link := tmp_path / "latest.csv").symlink_to(file)
    with pytest.raises(FedfairError, match="already exists"), new_file(link):
        pass
    with new_file(link, overwrite=True) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), file.read_text(), file.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_a_place_that_cannot_be_written_is_refused_at_once(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FedfairError, match="cannot be written"):
        require_free(tmp_path / "file" / "out", overwrite=False, marker="results.json")
    with pytest.raises(FedfairError, match="not a folder"):
        require_free(tmp_path / "file", overwrite=True, marker="results.json")
    with pytest.raises(FedfairError, match="not a file"):
        require_free(tmp_path, overwrite=True)
