"""`fedfair-client check`: is the file fit, and does the hub let this site in? No sum is sent."""

import sys
from argparse import Namespace
from collections.abc import Callable

from fedfair import progress
from fedfair.commands.arguments import given
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.federation.questions import alone
from fedfair.options.training import DataOptions
from fedfair.training.setup import check_sites
from fedfair_client.connection import Connection
from fedfair_client.declaration import FILE as DECLARED
from fedfair_client.folder import SiteFolder
from fedfair_client.purpose import PINNED, Purpose, require_purpose
from fedfair_client.rows import ResidentRows


def check_site(args: Namespace) -> bool:
    folder, options = SiteFolder(args.site), DataOptions.of(**given(args, DataOptions))
    fit = _passes(lambda: _check_data(folder, options))
    if fit and args.pin:
        fit = _passes(lambda: _pin(folder, options))
    return (args.offline or _passes(lambda: _check_hub(folder))) and fit


def _passes(check: Callable[[], None]) -> bool:
    try:
        check()
    except FedfairError as error:
        print(f"fedfair-client: {progress.printable(str(error))}", file=sys.stderr)
        return False
    return True


def _check_data(folder: SiteFolder, options: DataOptions) -> None:
    with progress.shown():
        site, _ = ResidentRows(folder).open(options, folder.policy())
        site.simulated = True  # The operator holds the rows, so a fault may quote a cell.
        try:
            checkup = str(alone(check_sites(options), site))
        except NotEnoughData as error:
            checkup = f"The file is not enough to train on alone, but it can take part. ({error})"
    print(checkup, flush=True)


def _check_hub(folder: SiteFolder) -> None:
    with Connection(folder) as hub:
        hub.join()
    print(f"The hub at {folder.invite.address} has the right certificate, and lets this site in.")


def _pin(folder: SiteFolder, options: DataOptions) -> None:
    rows, policy = ResidentRows(folder), folder.policy()
    site, _ = rows.open(options, policy, private=True)
    require_purpose(Purpose.of_options(options, site.table.names), folder.path, policy, pin=True)
    rows.pin(options, policy)
    print(f"Pinned. Review {folder.path / PINNED} and {folder.path / DECLARED}.")
