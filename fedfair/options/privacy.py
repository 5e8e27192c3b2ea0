"""How much a command may learn about any one customer."""

from typing import Annotated

from pydantic import Field

from fedfair.options.declaration import Declared, Flag, Need

EPSILON = 2.0
Epsilon = Annotated[float, Field(ge=0.01, le=1000)]


class PrivacyOptions(Declared):
    """privacy"""

    epsilon: Annotated[
        Epsilon,
        Flag(
            "E",
            "the privacy budget of this whole command",
            Need("no --exact", lambda one: not one.exact),
        ),
    ] = EPSILON
    exact: Annotated[
        bool, Flag("", "ask for sums without noise; every site must have consented")
    ] = False
