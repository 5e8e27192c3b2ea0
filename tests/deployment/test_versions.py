"""A site on another version of Flower is named before it answers any question."""

import flwr
import pytest

from fedfair import FedfairError
from fedfair.deployment.masks import Masker
from tests.deployment.folders import log_of, run


@pytest.fixture
def running(monkeypatch):
    """Call it with the version of Flower that some sites have. The others have the hub's."""
    greeting, versions = Masker.greeting, {}

    def on_its_own_flower(masker, digest):
        with monkeypatch.context() as site:
            site.setattr(flwr, "__version__", versions.get(masker._name, "1.42.0"))
            return greeting(masker, digest)

    monkeypatch.setattr(flwr, "__version__", "1.42.0")
    monkeypatch.setattr(Masker, "greeting", on_its_own_flower)
    return versions.update


def test_every_site_on_another_release_is_named_and_nothing_is_asked(consortium, running):
    running(north="1.4.2", west=None)
    with pytest.raises(FedfairError) as refusal:
        run(*consortium)
    north, west = str(refusal.value).splitlines()
    assert north.startswith("north: It runs Flower 1.4.2, and the hub 1.42.0.")
    assert west.startswith("west: It runs an older fedfair.")
    assert not any("masked_sums" in entry for site in consortium[1] for entry in log_of(site))


def test_another_patch_release_is_named_and_takes_part(consortium, running, notes):
    expected = run(*consortium)
    assert "Flower" not in notes()
    running(south="1.42.1\x1b[2J")
    assert run(*consortium) == expected
    assert r"south: It runs Flower 1.42.1\x1b[2J, and the hub 1.42.0." in notes()
