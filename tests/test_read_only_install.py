"""Scoring as a container does it: from a read-only install, by a user with no home."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fedfair

PACKAGE = Path(fedfair.__file__).parent
SAVED = Path(__file__).parent / "saved" / "format-1"
SCORE = """
import json, pwd, sys
pwd.getpwuid = {}.__getitem__  # The user's number is in no passwd file.
import fedfair
saved, *models = sys.argv[1:]
scores = [fedfair.load(f"{saved}/{name}").score(f"{saved}/rows.csv").score for name in models]
print(json.dumps([fedfair.__file__, [score for part in scores for score in part.tolist()]]))
"""


def test_every_kind_of_model_loads_and_scores_and_nothing_is_written(tmp_path):
    install, work = tmp_path / "install", tmp_path / "work"
    shutil.copytree(PACKAGE, install / "fedfair", ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(install.rglob("__init__.py")):
        module.with_name("__pycache__").touch()  # A file in its place stops even root.
    work.mkdir()
    before, expected = sorted(tmp_path.rglob("*")), pd.read_csv(SAVED / "scores.csv")

    command = [sys.executable, "-c", SCORE, SAVED, *expected.model.unique()]
    output = subprocess.check_output(command, cwd=work, env={"PYTHONPATH": str(install)})
    imported, scores = json.loads(output)
    assert Path(imported).is_relative_to(install)
    assert scores == pytest.approx(expected.score.tolist(), rel=5e-4)
    assert sorted(tmp_path.rglob("*")) == before


def test_no_kernel_bypasses_the_shared_decorator():
    direct = [file.name for file in PACKAGE.rglob("*.py") if "njit" in file.read_text("utf-8")]
    assert direct == ["threads.py"]
