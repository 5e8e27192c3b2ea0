"""After a run: keep the shared model, finish it on this site's rows, and say what that gains."""

import json
import logging
import warnings
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from fedfair.data.indexing import counts_of
from fedfair.data.sites import Site
from fedfair.errors import FedfairError, FedfairWarning, refusal
from fedfair.evaluation.noisy.assessment import assess_noisily
from fedfair.federation.apps import shareable_reason
from fedfair.federation.wire import Value
from fedfair.metrics.curve import Curve
from fedfair.metrics.leaks import leak_auc
from fedfair.models.model import Model
from fedfair.models.scorer import SCORES, grid_steps, log_odds_at, step_at
from fedfair.options import Options
from fedfair.privacy.accounting import Scope
from fedfair.privacy.budget import Budget
from fedfair.schema.counting import tabulate
from fedfair.schema.preparation import training_bins
from fedfair.schema.thinning import Thinning
from fedfair.storage.formats import json_text
from fedfair.storage.outputs import new_folder
from fedfair.training.private.runs import RELEASE, sides_of
from fedfair.training.site_figures import site_result
from fedfair_client.gate import Gate

_COMPARISON = "comparison.json"
_COMPARISON_FORMAT = 2
_MOSTLY = 0.6
_log = logging.getLogger("fedfair")


def keep_model(model: Value, options: Value | None, site: Site, runs: Path) -> dict[str, Any]:
    """Store the shared model and the site's own, and return the site's figures."""
    if not (isinstance(model, Model) and isinstance(options, Options)):
        raise refusal("A message is malformed: it should deliver a model.")
    if site.private:
        _log_oddities(model, site)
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


def _log_oddities(model: Model, site: Site) -> None:
    """In a private run nobody else may learn them."""
    with warnings.catch_warnings(record=True, action="always", category=FedfairWarning) as found:
        model.warn_of_drift(site.table)
    for warning in found:
        _log.warning("Against all sites' rows: %s", warning.message)
    for role, weights in ("weight", model.schema.weight), ("amount", model.schema.amount):
        if weights and (over := (weights.columns[-1].numbers(site.table) > site.caps[role]).sum()):
            _log.warning("%s rows were cut down to `max_%s` of its policy.toml.", over, role)
    part = model.dataset.part(site, "train")
    thinning = Thinning.of(counts_of(part.labels, 2), 1, None)
    by_bin, _ = training_bins(part, thinning)
    for name, bins in zip(model.features, by_bin, strict=True):
        if leak_auc(bins):
            _log.warning("Suspected leak: %s alone nearly gives the label away.", name)
    kept = part.thinned(thinning)
    steps = grid_steps(model.decision_margins(kept))
    interval = Curve(tabulate(0, 1, kept.labels, steps, len(SCORES))[0]).auc_interval()
    if interval and interval[1] < 0.5:
        _log.warning("This site's label runs the other way than the other sites'.")
    elif (share := by_bin[0, 1].sum() / max(by_bin[0].sum(), 1)) > _MOSTLY:
        # A model that can tell this site from the others has learnt its labels, however wrong.
        _log.warning(
            "%.0f%% of this site's rows are positive. Check that its label does not run the other "
            "way than the other sites'.",
            100 * share,
        )


def noisy_comparison(model: Value, gate: Gate) -> dict[str, Any]:
    """The shared model's figures here, with all the noise. No other model has a bound."""
    assert isinstance(model, Model)
    whole = Budget.of(gate.epsilon, 1)
    _, testing = sides_of(whole, apart=gate.is_apart(Scope("test", model.schema)))
    ladder = (log_odds_at(step_at(model.threshold)) + np.arange(-4, 5)).round(3).tolist()
    assessing = assess_noisily(model, "test", ladder, testing.part(RELEASE))
    released = json.loads(json_text({"federated": gate.alone(assessing)}))
    return released | {"local": None, "skipped": "in a private run, its own models' figures stay"}
