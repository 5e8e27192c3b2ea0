import gc
import weakref

import pytest

import fedfair
from fedfair_client import rows as resident
from fedfair_client.policy import Policy


@pytest.mark.parametrize("private", [False, True])
def test_a_site_frees_its_rows_before_it_reads_them_again(consortium, monkeypatch, private):
    readings, held, read = [], [], resident.open_site

    def watched(*given, **named):
        held.append(sum(reading() is not None for reading in readings))
        site = read(*given, **named)
        site.itself = site  # What a run caches on a site refers back to it.
        readings.append(weakref.ref(site))
        return site

    monkeypatch.setattr(resident, "open_site", watched)
    rows = resident.ResidentRows(consortium[1][0])
    gc.disable()
    try:
        rows.open(None, Policy())
        rows.open(fedfair.Options(label="fraud"), Policy(), private=private)
    finally:
        gc.enable()
    assert held == [0, 0]
