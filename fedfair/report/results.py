"""results.json."""

import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

FORMAT = 1


RESULTS = "results.json"


@cache
def versions() -> dict[str, str]:
    """Of Python and the libraries that a result rests on."""
    found = {"python": platform.python_version()}
    for name in ("flwr", "numpy", "pandas", "numba", "xgboost", "xgboost-cpu", "torch"):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
