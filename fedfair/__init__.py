"""Train one fair fraud model across institutions without sharing a row."""

import os
from pkgutil import resolve_name
from typing import Any

__version__ = "0.2.0"

# Flower reads these when it is imported. Nothing may call home.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"

# Resolved on first use, so that `fedfair --help` imports nothing heavy.
_PUBLIC = {
    "FairClassifier": "fedfair.api.estimator",
    "FedfairError": "fedfair.errors",
    "FedfairWarning": "fedfair.errors",
    "Model": "fedfair.models.model",
    "NullspaceProjection": "fedfair.api.projection",
    "Options": "fedfair.options",
    "Site": "fedfair.data.sites",
    "Study": "fedfair.training.study",
    "SumStrategy": "fedfair.federation.strategy",
    "adapt": "fedfair.api.adaptation",
    "audit": "fedfair.api.analysis",
    "check": "fedfair.api.simulation",
    "client_app": "fedfair.federation.apps",
    "explain": "fedfair.api.analysis",
    "export": "fedfair.api.exporting",
    "generate": "fedfair.data.generator",
    "load": "fedfair.models.folder",
    "monitor": "fedfair.api.analysis",
    "predict": "fedfair.api.prediction",
    "reasons": "fedfair.evaluation.explanation.reasons",
    "select": "fedfair.api.analysis",
    "server_app": "fedfair.federation.apps",
    "simulate": "fedfair.api.simulation",
    "sweep": "fedfair.api.simulation",
    "write_report": "fedfair.report.page",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'fedfair' has no attribute {name!r}")
    return resolve_name(f"{_PUBLIC[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
