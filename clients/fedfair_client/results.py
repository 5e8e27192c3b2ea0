"""After a run: keep the shared model, finish it on this site's rows, and say what that gains."""

import logging
from datetime import date
from pathlib import Path
from typing import Any

from fedfair.data.sites import Site
from fedfair.errors import FedfairError, refusal
from fedfair.federation.apps import shareable_reason
from fedfair.federation.wire import Value
from fedfair.models.model import Model
from fedfair.options import Options
from fedfair.storage.formats import json_text
from fedfair.storage.outputs import new_folder
from fedfair.training.site_figures import site_result

_COMPARISON = "comparison.json"
_COMPARISON_FORMAT = 2
_log = logging.getLogger("fedfair")


def keep_model(model: Value, options: Value | None, site: Site, runs: Path) -> dict[str, Any]:
    """Store the shared model and the site's own, and return the site's figures."""
    if not (isinstance(model, Model) and isinstance(options, Options)):
        raise refusal("A message is malformed: it should deliver a model.")
    result, comparison = None, dict[str, Any]()
    try:
        result = site_result(site, model, options, path="site-model")
    except Exception as error:  # The consortium's model must not be lost to one site's own.
        trace = None if isinstance(error, FedfairError) else error
        _log.error("Could not adapt the shared model: %s", error, exc_info=trace)
        comparison = {"federated": None, "local": None, "skipped": shareable_reason(error)}
    site.forget()
    folder = runs / f"{date.today()}-{model.digest[:12]}"
    # The name holds the model's digest, so only a delivery of this same model is ever replaced.
    with new_folder(folder, marker=_COMPARISON, overwrite=True) as draft:
        model.write_into(draft / "model")
        if result:
            result.write_into(draft, "site-model")
            comparison = _comparison(result["site"])
        document = {"format": _COMPARISON_FORMAT, "comparison": comparison}
        (draft / _COMPARISON).write_text(json_text(document), "utf-8")
    _log.info("The shared model is in %s.", folder / "model")
    if result:
        _log.info("This site's own is in %s.\n%s", folder / "site-model", result)
        if result["site"]["shared_verdict"] == "unfair":
            _log.warning(
                "The shared model is unfair to this site's customers. Do not serve it here."
            )
    return comparison


def _comparison(figures: dict[str, Any]) -> dict[str, Any]:
    """Only figures may be released: the notes and the names of the site's own columns stay."""
    released = ("kept", "verdict", "shared_verdict", "adapted", "gain", "gain_interval")
    return {name: figures[name] for name in released} | {
        "federated": figures["shared"],
        "local": figures["alone"],
        "skipped": None if figures["alone"] else "not enough data to train alone",
    }
