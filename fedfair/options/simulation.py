"""How one machine stands in for a consortium."""

from typing import Annotated

from fedfair.options.declaration import CommaList, Declared, Flag, Need
from fedfair.options.privacy import EPSILON, Epsilon

ARMS = ("federated", "private", "adapted", "centralized", "local", "xgboost")


class SiteOptions(Declared):
    """simulated sites"""

    clients: Annotated[int | None, Flag("N", "how many sites share one file; 3 unless given")] = (
        None
    )
    partition: Annotated[str, Flag("HOW", "iid, dirichlet:ALPHA or by:COL")] = "iid"


class SimulationOptions(SiteOptions):
    """comparison"""

    arms: Annotated[CommaList, Flag("LIST", "what to compare", choices=lambda: ARMS)] = ARMS
    epsilon: Annotated[
        Epsilon,
        Flag(
            "E",
            "the privacy budget of the arm private",
            Need("the arm private", lambda one: "private" in one.arms),
        ),
    ] = EPSILON
