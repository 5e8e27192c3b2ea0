"""How one machine stands in for a consortium."""

from typing import Annotated

from fedfair.options.declaration import CommaList, Declared, Flag

ARMS = ("federated", "adapted", "centralized", "local", "xgboost")


class SiteOptions(Declared):
    """simulated sites"""

    clients: Annotated[int | None, Flag("N", "how many sites share one file; 3 unless given")] = (
        None
    )
    partition: Annotated[str, Flag("HOW", "iid, dirichlet:ALPHA or by:COL")] = "iid"


class SimulationOptions(SiteOptions):
    """comparison"""

    arms: Annotated[CommaList, Flag("LIST", "what to compare", choices=lambda: ARMS)] = ARMS
