import pytest

from fedfair import progress
from tests.deployment.folders import new_consortium


@pytest.fixture
def consortium(tmp_path):
    return new_consortium(tmp_path)


@pytest.fixture
def notes(capsys):
    """Call it for what the coordinator has told its user since the last call."""
    with progress.shown():
        yield lambda: capsys.readouterr().out
