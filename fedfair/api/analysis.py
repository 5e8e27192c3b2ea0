"""Audit, select, explain and monitor, on files and frames. Several of them are a site each."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from fedfair import progress
from fedfair.api.repeating import note_command, word_for
from fedfair.api.simulated_sites import Data, SimulatedSites, sources_in
from fedfair.data.baf import is_baf
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.errors import FedfairError
from fedfair.evaluation.audit.exchange import Audit, federated_audit
from fedfair.evaluation.explanation.exchange import Explanation, federated_explanation
from fedfair.evaluation.monitoring.exchange import Monitoring, federated_monitoring
from fedfair.evaluation.monitoring.plan import request_of, require_card
from fedfair.evaluation.request import reading_options
from fedfair.evaluation.result import Result
from fedfair.evaluation.selection import Selection, federated_selection
from fedfair.federation.questions import Exchange, alone
from fedfair.models.folder import load
from fedfair.models.model import MANIFEST, Model
from fedfair.options.analysis import AuditOptions, ExplainOptions, Request, SelectOptions
from fedfair.options.monitoring import MonitorOptions
from fedfair.options.simulation import SiteOptions
from fedfair.report.results import RESULTS
from fedfair.report.results.stored import stored_results
from fedfair.report.results.study import Pick, StudyResults
from fedfair.training.study import Study

T = TypeVar("T", bound=Result)
Saved: TypeAlias = Model | Study | str | Path
Models: TypeAlias = Saved | Sequence[Saved] | Mapping[str, Saved]


def audit(data: Data, *, model: Models | None = None, **given: Any) -> Audit:
    """Every group's rates, ratios and ranges for `score` columns, `flag` columns and models.

    The keywords are the fields of `AuditOptions`, such as `label`, `score`, `group`, `min_group`.
    """
    options, models = AuditOptions.of(**given), models_to_audit(model)
    words = ["audit", *_model_flags("--model", _words(model))]
    return _run(partial(federated_audit, options, models), words, data, options, models)


def select(data: Data, *, model: Models | None = None, **given: Any) -> Selection:
    """Rank columns and models with their k-of-n votes. A study stands for its federated models.

    The keywords are those of `audit`, and `rank`, `min_f1`, `min_ratio` and so on.
    """
    options, models = SelectOptions.of(**given), models_to_select(model)
    words = ["select", *_model_flags("--model", _words(model))]
    return _run(partial(federated_selection, options, models), words, data, options, models)


def explain(model: Models, data: Data, **given: Any) -> Explanation:
    """Importance, proxies and any `effect`. A study gives its accurate and fair models."""
    options, models = ExplainOptions.of(**given), models_to_explain(model)
    named = _words(model)
    words = ["explain", *_model_flags("--beside", named[:-1]), *named[-1:]]
    return _run(partial(federated_explanation, options, models), words, data, options, models)


def monitor(model: Saved, data: Data, **given: Any) -> Monitoring:
    """Compare new rows with the model's card, period by period. See `["alerts"]` in the result.

    The keywords are the fields of `MonitorOptions`, such as `time`, `since` and `label`.
    """
    options, found = MonitorOptions.of(**given), model_to_monitor(model)
    sites = _sites(data, request_of(options), {"model": found})
    return _answered(partial(federated_monitoring, options, found), sites)


def model_to_monitor(given: Saved) -> Model:
    """One without a card is refused before any row is read."""
    require_card(model := one_model(given, "monitor"))
    return model


def one_model(given: Models, purpose: str) -> Model:
    if len(models := list(models_to_audit(given).values())) != 1:
        raise FedfairError(f"Give one model to {purpose}, not {len(models):,}.")
    return models[0]


def models_to_audit(given: Models | None) -> dict[str, Model]:
    return _named(given, StudyResults.recommended_runs)


def models_to_select(given: Models | None) -> dict[str, Model]:
    return _named(given, StudyResults.main_runs)


def models_to_explain(given: Models | None) -> dict[str, Model]:
    return _named(given, StudyResults.compared_runs)


def _named(given: Models | None, pick: Pick) -> dict[str, Model]:
    """The models by name. `pick` says which of a study's runs it stands for."""
    if isinstance(given, Mapping):
        return {str(name): m for name, one in given.items() for m in models_to_audit(one).values()}
    models: dict[str, Model] = {}
    for name, model in (pair for one in _each(given) for pair in _opened(one, pick)):
        while name in models:
            name += "'"
        models[name] = model
    return models


def _opened(saved: Saved, pick: Pick) -> list[tuple[str, Model]]:
    if isinstance(saved, Model):
        return [(saved.recipe.name, saved)]
    if isinstance(saved, Study):
        return list(saved.models(pick).items()) or [("model", saved.model)]
    folder, paths = Path(saved), {}
    if (folder / RESULTS).exists() and not (folder / MANIFEST).exists():
        with stored_results(folder) as results:
            if isinstance(results, StudyResults):
                paths = {run.name: folder / str(run.path) for run in pick(results)}
    return [(name, load(path)) for name, path in (paths or {str(saved): folder}).items()]


def _each(given: Models | None) -> Sequence[Saved]:
    if isinstance(given, Mapping):
        return list(given.values())
    return [given] if isinstance(given, Saved) else given or []


def _words(given: Models | None) -> list[str]:
    return [word_for(one, "MODEL") for one in _each(given)]


def _model_flags(flag: str, names: list[str]) -> list[str]:
    return [word for name in names for word in (flag, name)]


def _run(
    exchange_for: Callable[[int], Exchange[T]],
    words: list[str],
    data: Data,
    request: Request,
    models: dict[str, Model],
) -> T:
    sites = _sites(data, request, models)
    for site, model in product(sites, models.values()):
        model.warn_of_drift(site.table)
    result, sources = _answered(exchange_for, sites), list(sources_in(data).values())
    files = [word_for(source, "FRAME") for source in sources]
    note_command(result, [*words, *files, *request.as_flags()], sources)
    if is_baf(sites[0].table.names):
        result.note(data=result["data"] | {"baf_columns": True})
    return result


def _sites(data: Data, request: Request, models: dict[str, Model]) -> list[Site]:
    options = reading_options(request, models.values())
    return SimulatedSites(data, None, options, SiteOptions(clients=len(sources_in(data)))).sites


def _answered(exchange_for: Callable[[int], Exchange[T]], sites: list[Site]) -> T:
    """One table's owner may see groups of any size, and needs no transport."""
    progress.step("counting")
    if len(sites) == 1:
        return alone(exchange_for(1), sites[0])
    from fedfair.federation.in_process import federate

    return federate(exchange_for(MIN_ROWS_TO_NAME), sites)
