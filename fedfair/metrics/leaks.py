"""Inputs that alone nearly give the label away."""

import numpy as np

from fedfair.metrics.curve import Curve

_LEAK_AUC = 0.98


def leak_auc(bins: np.ndarray) -> float | None:
    """From rows by label and bin: the input's AUC, if it is suspect.

    So is one that nearly every positive shares with few negatives, as a chargeback is, and one
    that many positives share with nobody else.
    """
    if bins.sum(axis=1).min() < 20 or bins.sum() < 5 * bins.any(axis=0).sum():
        return None
    curve = Curve(bins[:, np.argsort(bins[1] / np.maximum(bins.sum(axis=0), 1))])
    (false, true), (fpr, tpr) = curve.flagged, curve.flagged / curve.flagged[:, :1]
    needed = (tpr >= 0.99) & (fpr <= 0.15) & (true >= 50)
    enough = (
        (tpr >= 0.4)
        & (false <= 0.01 * true)
        & (true >= 50)
        & (curve.positives < curve.negatives / 3)
    )
    auc = curve.auc() or 0.5
    return auc if auc >= _LEAK_AUC or needed.any() or enough.any() else None
