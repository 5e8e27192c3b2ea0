import errno
import json
import subprocess
import sys
from pathlib import Path

import pytest

from fedfair import FedfairError
from fedfair.storage.outputs import new_file, new_folder, require_free


def write(folder, text, fault=None):
    with new_folder(folder, marker="results.json", overwrite=True) as draft:
        (draft / "results.json").write_text(json.dumps({"format": 1, "text": text}))
        if fault:
            raise fault


def written(folder):
    return json.loads((folder / "results.json").read_text())["text"]


@pytest.mark.parametrize(
    ("fault", "seen"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "No space left on device"), FedfairError),
    ],
)
def test_an_interrupted_write_leaves_the_earlier_result_and_no_litter(tmp_path, fault, seen):
    write(tmp_path / "out", "earlier")
    with pytest.raises(seen):
        write(tmp_path / "out", "later", fault)
    assert written(tmp_path / "out") == "earlier"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_an_interrupt_between_the_two_renames_puts_the_earlier_result_back(tmp_path, monkeypatch):
    write(tmp_path / "out", "earlier")
    rename = Path.rename

    def interrupted(self, target):
        if "partial" in str(self):
            raise KeyboardInterrupt
        return rename(self, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", "later")
    assert written(tmp_path / "out") == "earlier"


def test_a_kill_leaves_nothing_that_looks_complete(tmp_path):
    write(tmp_path / "out", "earlier")
    script = (
        "import os; from fedfair.storage.outputs import new_folder\n"
        "with new_folder('out', marker='results.json', overwrite=True) as draft:\n"
        "    (draft / 'results.json').write_text('half'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert written(tmp_path / "out") == "earlier"
    assert all("partial" in path.name for path in tmp_path.iterdir() if path.name != "out")


def test_overwriting_keeps_the_users_own_files(tmp_path):
    write(tmp_path / "out", "earlier")
    (tmp_path / "out" / "notes.txt").write_text("mine")
    write(tmp_path / "out", "later")
    assert written(tmp_path / "out") == "later"
    assert (tmp_path / "out" / "notes.txt").read_text() == "mine"


def test_what_is_not_ours_is_never_replaced(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    (tmp_path / "results.json").write_text('{"accuracy": 0.9}')
    with pytest.raises(FedfairError, match="will not be replaced"):
        write(tmp_path, "later")
    with pytest.raises(FedfairError, match="already exists"), new_file(tmp_path / "thesis.txt"):
        pass
    assert (tmp_path / "thesis.txt").read_text() == "mine"


def test_an_empty_folder_is_filled_in_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(".", "here")
    assert ([path.name for path in Path().iterdir()], written(Path())) == (["results.json"], "here")


def test_a_place_that_cannot_be_written_is_refused_at_once(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FedfairError, match="cannot be written"):
        require_free(tmp_path / "file" / "out", overwrite=False, marker="results.json")
