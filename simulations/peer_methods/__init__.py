"""The peers, one a file. None is a dependency: each is imported when it is run.

A peer's `run(rows)` yields a setting's name and its scores for the test rows, or its flags if it
gives no scores. A fairness method yields its plain model first, then ever stricter settings.
"""

from typing import NamedTuple


class Peer(NamedTuple):
    title: str
    traces_frontier: bool = False
    """It is a fairness method that needs no group to decide."""
    moves_thresholds: bool = False
    """It adjusts a trained model on the validation rows."""


PEERS = {
    "pooled_xgboost": Peer("XGBoost, pooled"),
    "pooled_lightgbm": Peer("LightGBM, pooled"),
    "flower_bagging": Peer("Flower bagging"),
    "flower_fedavg": Peer("Flower FedAvg"),
    "flare": Peer("FLARE histogram XGBoost"),
    "fair_gbm": Peer("FairGBM", traces_frontier=True),
    "exponentiated_gradient": Peer("ExponentiatedGradient", traces_frontier=True),
    "threshold_optimizer": Peer("ThresholdOptimizer", moves_thresholds=True),
    "oxon_fair": Peer("OxonFair", moves_thresholds=True),
}
