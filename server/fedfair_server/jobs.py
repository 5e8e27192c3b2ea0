"""The commands that put questions to the sites."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedfair import progress
from fedfair.commands.arguments import options_from
from fedfair.federation.documents import FORMAT
from fedfair.federation.handover import Deliver, Receipt
from fedfair.federation.wire import Value
from fedfair.formats import json_text
from fedfair.outputs import new_folder, require_free
from fedfair.report.terminal import print_study
from fedfair.study import RESULTS
from fedfair.training import federated_study
from fedfair_server.consortium import Consortium, meeting
from fedfair_server.grid import HubGrid
from fedfair_server.hub import Hub


def train(args: Namespace) -> None:
    options, out = options_from(args), Path(args.out)
    require_free(out, overwrite=args.overwrite, marker=RESULTS)
    with _sites(args, "train", options) as sites:
        study = sites.run(federated_study(options))
        progress.stage("handing the model to the sites")
        receipts = sites.collect(Deliver(model=study.model), Receipt)
        with new_folder(out, marker=RESULTS, overwrite=args.overwrite) as draft:
            study.save(draft, report=not args.no_report)
            (draft / "consortium.json").write_text(json_text(_record(sites, receipts)), "utf-8")
    print_study(study)
    written = [out / name for name in (RESULTS, "model", "report.html", "consortium.json")]
    print(f"\nWrote {', '.join(str(path) for path in written if path.exists())}")


@contextmanager
def _sites(args: Namespace, job: str, options: Value | None) -> Iterator[Consortium]:
    hub = Hub(args.hub)
    with progress.shown(), meeting(hub, job, options, wait=args.wait, grid=args.grid) as sites:
        yield sites


def _record(sites: Consortium, receipts: dict[str, Receipt]) -> dict[str, Any]:
    """Who took part, and what each released. Traffic is this attempt's, where the hub sees it."""
    traffic = sites.grid.traffic if isinstance(sites.grid, HubGrid) else {}
    return {
        "format": FORMAT,
        "roster": sites.roster.fingerprint,
        "sites": {
            card.name: {
                "card": card.fingerprint,
                **traffic.get(card.name, {}),
                "comparison": receipts[card.name].comparison,
            }
            for card in sites.roster.cards
        },
    }
