import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedfair import FedfairError, Site
from fedfair.data.table import Table
from fedfair.federation.questions import alone, counted
from fedfair_server.journal import Heading, journaled, read_heading, rounds_in
from tests.deployment.folders import histograms

SITE = Site("north", Table(pd.DataFrame({"amount": np.arange(50) ** 2})))
SIZES = (2, 3, 4, 5, 6)
EXPECTED = alone(histograms(*SIZES), SITE)
HEADING = Heading(version="0.1.0", roster="r", options="o", data_tags={"north": "1", "south": "2"})
EXAMPLE = Path(__file__).parent / "examples" / "train.journal"


def run(path, heading=HEADING, sizes=SIZES):
    """The result, and how many rounds the site was asked."""
    return alone(counted(journaled(histograms(*sizes), path, heading)), SITE)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "train.journal"
    assert run(path, sizes=SIZES[:3]) == (EXPECTED[:3], 3)
    return path


def test_only_the_missing_rounds_are_asked(path, notes):
    assert run(path) == (EXPECTED, 2)
    assert "Resuming after round 3" in notes()
    assert run(path) == (EXPECTED, 0)


def test_the_saved_example_still_resumes(tmp_path):
    path = tmp_path / "train.journal"
    path.write_bytes(EXAMPLE.read_bytes())
    assert run(path) == (EXPECTED, 2)


def test_a_torn_record_is_named_and_asked_again(path, notes):
    path.write_bytes(path.read_bytes()[:-5])
    assert run(path) == (EXPECTED, 3)
    assert f"{path} is torn or damaged after round 2" in notes()
    assert rounds_in(path) == 5


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"options": "other"}, "the options"),
        ({"roster": "other"}, "the roster"),
        ({"version": "9"}, "the version of fedfair"),
        ({"data_tags": {"north": "1", "south": "3"}}, "the data of south"),
    ],
)
def test_a_change_is_named_and_nothing_old_is_used(path, notes, change, named):
    assert run(path, HEADING.but(**change)) == (EXPECTED, 5)
    assert f"Changed since the unfinished run: {named}." in notes()


def test_a_total_is_replayed_only_for_its_own_question(path):
    assert run(path, sizes=(2, 7, 4)) == (alone(histograms(2, 7, 4), SITE), 2)


def test_a_newer_journal_is_named_and_left_alone(path):
    newer = json.dumps({"format": 2}).encode() + b"\nunknown"
    path.write_bytes(newer)
    with pytest.raises(FedfairError, match=r"train\.journal has format 2, and this fedfair reads"):
        run(path)
    assert path.read_bytes() == newer


@pytest.mark.parametrize("heading", [b"", b"[]\n", b'{"format": 1}\n', b"\xff\n", b"[" * 99999])
def test_a_damaged_heading_is_named(path, heading):
    path.write_bytes(heading)
    with pytest.raises(FedfairError, match=r"train\.journal is damaged"):
        read_heading(path)


def test_no_damage_ever_changes_the_result(path):
    whole, random = path.read_bytes(), np.random.default_rng(0)
    damaged = [whole[:size] for size in range(len(whole))]
    for _ in range(1000):
        start, size = random.integers(len(whole)), random.integers(1, 40)
        filler = [random.bytes(size), bytes(size), b"", whole[start : start + size] * 2]
        damaged.append(whole[:start] + filler[random.integers(4)] + whole[start + size :])
    asked = set()
    for content in damaged:
        path.write_bytes(content)
        try:
            result, rounds = run(path)
        except FedfairError as error:
            assert str(path) in str(error)
        else:
            assert (result, rounds_in(path)) == (EXPECTED, 5)
            asked.add(rounds)
    assert asked == {2, 3, 4, 5}
