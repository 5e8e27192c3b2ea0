"""The commands that put questions to the sites."""

import hashlib
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedfair import progress
from fedfair.api.analysis import (
    model_to_monitor,
    models_to_audit,
    models_to_explain,
    models_to_select,
)
from fedfair.commands.arguments import given
from fedfair.commands.findings import check_outputs, present
from fedfair.commands.monitor import ALERTS
from fedfair.commands.simulate import present_study
from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.deployment.handover import Deliver, Receipt
from fedfair.deployment.masks import Allowance
from fedfair.deployment.toml_files import FORMAT
from fedfair.evaluation.audit.exchange import federated_audit
from fedfair.evaluation.explanation.exchange import federated_explanation
from fedfair.evaluation.monitoring.exchange import federated_monitoring
from fedfair.evaluation.monitoring.plan import request_of
from fedfair.evaluation.request import reading_options
from fedfair.evaluation.result import Result
from fedfair.evaluation.selection import federated_selection
from fedfair.federation.questions import Exchange
from fedfair.federation.wire import Value, encode
from fedfair.models.model import Model
from fedfair.options import Options
from fedfair.options.analysis import AuditOptions, ExplainOptions, Request, SelectOptions
from fedfair.options.monitoring import MonitorOptions
from fedfair.options.privacy import PrivacyOptions
from fedfair.options.training import DataOptions, sweep_options
from fedfair.report.results import RESULTS
from fedfair.report.results.released import released_by
from fedfair.storage.formats import json_text
from fedfair.storage.outputs import new_folder, require_free
from fedfair.training import federated_study
from fedfair.training.loop import Arms
from fedfair.training.private.study import check_declarations, private_study
from fedfair.training.setup import check_sites
from fedfair_server.consortium import Consortium, meeting
from fedfair_server.grid import HubGrid
from fedfair_server.hub import Hub


def check(args: Namespace) -> None:
    options = DataOptions.of(**given(args, DataOptions))
    with _sites(args, "check", options) as sites:
        checkup = sites.run((check_declarations if sites.budget else check_sites)(options))
    print(checkup)


def train(args: Namespace) -> None:
    _study(args, "train", Options.of(**given(args, Options)))


def sweep(args: Namespace) -> None:
    _study(args, "sweep", *sweep_options(given(args, Options)))


def _study(args: Namespace, job: str, options: Options, targets: Sequence[float] = ()) -> None:
    out = Path(args.out)
    require_free(out, overwrite=args.overwrite, marker=RESULTS)
    with _sites(args, job, options, targets) as sites:
        if sites.budget:
            exchange = private_study(
                options, sites.budget, report=not args.no_report, targets=targets
            )
        else:
            exchange = federated_study(options, report=not args.no_report, arms=Arms(targets))
        study = sites.run(exchange)
        study.give_cards(sites.roster.fingerprint)
        progress.stage("handing the model to the sites")
        receipts, faults = sites.collect(Deliver(model=study.model), Receipt)
        sent = {name: receipt.comparison for name, receipt in receipts.items()}
        study.released = released_by(sent, options)
        with new_folder(out, marker=RESULTS, overwrite=args.overwrite) as draft:
            study.save(draft, report=not args.no_report)
            record = _record(sites, receipts, faults)
            (draft / "consortium.json").write_text(json_text(record), "utf-8")
    present_study(study, out)
    for name, fault in faults.items():
        print(f"\n{name} did not confirm that it holds the model. Send it {out / 'model'}.")
        print(f"{name}: {fault}")


def audit(args: Namespace) -> None:
    request, models = AuditOptions.of(**given(args, AuditOptions)), models_to_audit(args.model)
    _find(args, "audit", federated_audit, request, models)


def select(args: Namespace) -> None:
    request = SelectOptions.of(**given(args, SelectOptions))
    _find(args, "select", federated_selection, request, models_to_select(args.model))


def explain(args: Namespace) -> None:
    request = ExplainOptions.of(**given(args, ExplainOptions))
    models = models_to_explain([*args.beside, args.model])
    _find(args, "explain", federated_explanation, request, models)


def monitor(args: Namespace) -> int:
    options, model = MonitorOptions.of(**given(args, MonitorOptions)), model_to_monitor(args.model)
    check_outputs(args)
    reading = reading_options(request_of(options), [model])
    with _sites(args, "monitor", reading, [options, model]) as sites:
        result = sites.run(federated_monitoring(options, model, MIN_ROWS_TO_NAME, sites.budget))
    present(result, args)
    return ALERTS if result["alerts"] else 0


def _find(
    args: Namespace,
    job: str,
    exchange_for: Callable[..., Exchange[Result]],
    request: Request,
    models: dict[str, Model],
) -> None:
    check_outputs(args)
    with _sites(args, job, reading_options(request, models.values()), [request, models]) as sites:
        result = sites.run(exchange_for(request, models, MIN_ROWS_TO_NAME, sites.budget))
    if sites.budget:
        result.note(epsilon=sites.budget.epsilon)
    named = [args.model] if isinstance(args.model, str) else args.model
    named = [*named, *(word for one in getattr(args, "beside", []) for word in ("--beside", one))]
    flags = request.as_flags() + PrivacyOptions.of(**given(args, PrivacyOptions)).as_flags()
    result.note(command=["fedfair-server", job, "HUB", *named, *flags])
    present(result, args)


@contextmanager
def _sites(
    args: Namespace, job: str, options: Value | None, more: object = ()
) -> Iterator[Consortium]:
    """`more` is whatever else the run's questions follow from."""
    privacy, allowance = PrivacyOptions.of(**given(args, PrivacyOptions)), None
    if not privacy.exact:
        allowance = Allowance(
            epsilon=privacy.epsilon, job=f"{job} {hashlib.sha256(encode(more)).hexdigest()}"
        )
    with (
        progress.shown(),
        meeting(
            Hub(args.hub), job, options, wait=args.wait, grid=args.grid, allowance=allowance
        ) as sites,
    ):
        yield sites


def _record(
    sites: Consortium, receipts: dict[str, Receipt], faults: dict[str, str]
) -> dict[str, Any]:
    """Who took part, and what each released. Traffic is this attempt's, where the hub sees it."""
    traffic = sites.grid.traffic if isinstance(sites.grid, HubGrid) else {}
    return {
        "format": FORMAT,
        "roster": sites.roster.fingerprint,
        "sites": {
            card.name: {
                "card": card.fingerprint,
                **traffic.get(card.name, {}),
                "comparison": receipts[card.name].comparison if card.name in receipts else None,
                "delivery_fault": faults.get(card.name),
            }
            for card in sites.roster.cards
        },
    }
