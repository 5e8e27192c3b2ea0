"""After a run: keep the shared model, and work out what it gained over training alone."""

import json
import logging
from datetime import date
from pathlib import Path
from typing import Any

from fedfair.data.sites import Site
from fedfair.deployment.toml_files import FORMAT
from fedfair.errors import FedfairError, refusal
from fedfair.federation.apps import shareable_reason
from fedfair.federation.wire import Value
from fedfair.models.model import Model
from fedfair.options import Options
from fedfair.report.document import Cell, figure_of
from fedfair.report.terminal import format_table
from fedfair.storage.formats import json_text
from fedfair.storage.outputs import new_folder
from fedfair.training.comparison import local_comparison

_COMPARISON = "comparison.json"
_log = logging.getLogger("fedfair")


def keep_model(model: Value, options: Value | None, site: Site, runs: Path) -> dict[str, Any]:
    """Store the model with this site's comparison, and return the comparison."""
    if not (isinstance(model, Model) and isinstance(options, Options)):
        raise refusal("A message is malformed: it should deliver a model.")
    comparison = _comparison(site, model, options)
    site.forget()
    folder = runs / f"{date.today()}-{model.digest[:12]}"
    # The name holds the model's digest, so only a delivery of this same model is ever replaced.
    with new_folder(folder, marker=_COMPARISON, overwrite=True) as draft:
        model.save(draft / "model")
        document = {"format": FORMAT, "comparison": comparison}
        (draft / _COMPARISON).write_text(json_text(document), "utf-8")
    _log.info("The shared model is in %s.\n%s", folder / "model", _summary(comparison, model))
    return comparison


def _comparison(site: Site, model: Model, options: Options) -> dict[str, Any]:
    try:
        return json.loads(json.dumps(local_comparison(site, model.schema, model, options)))
    except Exception as error:  # The consortium's model must not be lost to one site's comparison.
        trace = None if isinstance(error, FedfairError) else error
        _log.error("Could not compare with a local model: %s", error, exc_info=trace)
        return {"federated": None, "local": None, "skipped": shareable_reason(error)}


def _summary(comparison: dict[str, Any], model: Model) -> str:
    columns = {f"TPR@{100 * model.fpr:g}%FPR": "tpr_at_fpr", "FPR ratio": "fpr_ratio", "AUC": "auc"}
    rows: list[list[str | Cell]] = [
        [arm, *(figure_of(comparison[arm], key) for key in columns.values())]
        for arm in ("federated", "local")
        if comparison[arm]
    ]
    table = format_table(["on this site's test rows", *columns], rows)
    return table + (f"\nNo local model: {comparison['skipped']}" if comparison["skipped"] else "")
