"""Permutation importance from a model alone, on rows drawn from its inputs' profiles.

So an estimator can give it on demand, and keeps none of its training rows.
"""

import numpy as np

from fedfair.data.names import column_key
from fedfair.evaluation.explanation.contributions import replacement_effects
from fedfair.models.model import Model
from fedfair.schema.profile import Profile

_ROWS = 2000


def reliance(model: Model) -> dict[str, float]:
    """By `column_key`: the mean change in log-odds when that input takes another row's value."""
    rng = np.random.default_rng(0)
    inputs = np.column_stack([_drawn(profile, rng) for profile in model.profiles])
    moved = np.abs(replacement_effects(model, inputs, np.roll(inputs, 1, axis=0))).mean(axis=0)
    names = (column_key(one.column.name) for one in model.encoding.inputs)
    return dict(zip(names, moved.tolist(), strict=True))


def _drawn(profile: Profile, rng: np.random.Generator) -> np.ndarray:
    """A bin's lower edge stands for it. The first bin is taken to be as wide as the second."""
    first, second, *_ = *profile.edges, np.nan, np.nan
    width = np.nan_to_num(second - first, nan=max(abs(first), 1))
    values = np.array([np.nan, np.nan_to_num(first - width), *profile.edges], np.float32)
    return rng.choice(values, _ROWS, p=np.divide(profile.shares, sum(profile.shares)))
