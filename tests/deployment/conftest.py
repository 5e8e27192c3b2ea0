import pytest

from fedfair import progress


@pytest.fixture
def notes(capsys):
    """Call it for what the coordinator has told its user since the last call."""
    with progress.shown():
        yield lambda: capsys.readouterr().out
