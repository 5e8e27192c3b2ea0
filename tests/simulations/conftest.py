import numpy as np
import pytest
from matplotlib.figure import Figure

import fedfair


@pytest.fixture(autouse=True)
def generated_rows(monkeypatch):
    monkeypatch.delenv("FEDFAIR_DATA", raising=False)


@pytest.fixture
def trained(monkeypatch):
    """Every run that a script trains, so that an oracle can score the very same models."""
    runs, simulate = [], fedfair.simulate

    def recording(*data, **options):
        study = simulate(*data, **options)
        runs.extend(study.runs)
        return study

    monkeypatch.setattr(fedfair, "simulate", recording)
    return runs


@pytest.fixture
def is_drawn(monkeypatch):
    """Whether each of some values is a coordinate of a point or a bar in a saved figure."""
    coordinates, save = [], Figure.savefig

    def recording(figure, *place, **options):
        for axes in figure.axes:
            coordinates.extend(value for line in axes.lines for value in line.get_xydata().flat)
            coordinates.extend(size for bar in axes.patches for size in bar.get_bbox().size)
        save(figure, *place, **options)

    monkeypatch.setattr(Figure, "savefig", recording)
    return lambda values: all(np.isclose(coordinates, value, atol=1e-4).any() for value in values)
