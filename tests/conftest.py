import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data, which no licence lets the project hold. `make test` looks for it."""
    if not os.environ.get("FEDFAIR_DATA"):
        pytest.skip("FEDFAIR_DATA does not name a folder of real data")
    return Path(os.environ["FEDFAIR_DATA"]).resolve()
