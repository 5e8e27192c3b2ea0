"""The `fedfair-client` command. The library is imported on use, so that `--help` is quick."""

import argparse
import logging
import signal
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from fedfair.commands import exit_status
from fedfair.commands.arguments import add_options, add_test_file
from fedfair.commands.program import Program
from fedfair.options.training import DataOptions


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    return exit_status("fedfair-client", lambda: args.run(args))


def parser() -> argparse.ArgumentParser:
    program = Program(
        "fedfair-client",
        "Take part in a consortium. Only masked, noisy sums leave this site, never a row.",
        "run site",
    )
    command = partial(program.folder_command, "site")
    new = command(init, "--invite invite.toml --name north --data applications.csv")
    new.add_argument("--invite", required=True, metavar="FILE", help="from the coordinator")
    new.add_argument("--name", required=True, help="how this site is known to its partners")
    new.add_argument("--data", required=True, metavar="FILE", help="its rows, which stay in place")
    add_test_file(new)
    new.add_argument(
        "--customer", metavar="COL", help="whose row it is; this prevails over the hub's"
    )
    new.add_argument(
        "--time",
        metavar="COL",
        help="whose months each get the privacy budget; else that of the first run",
    )
    new.add_argument("--exact", action="store_true", help="consent to sums without noise too")
    new.add_argument(
        "--min-sites",
        type=int,
        default=3,
        metavar="N",
        help="the smallest roster to join (default: %(default)s); with fewer, masks hide little",
    )
    checking = command(check, "--label fraud --group sex")
    add_options(checking, DataOptions)
    checking.add_argument("--offline", action="store_true", help="do not try the hub")
    checking.add_argument(
        "--pin", action="store_true", help="pin this purpose and these columns now, to review them"
    )
    command(run)
    command(status)
    command(accept, "1a2b-...").add_argument(
        "fingerprint",
        metavar="FINGERPRINT",
        help="the new roster's, as your partners see it, or the new purpose's",
    )
    return program.parser


def init(args: argparse.Namespace) -> None:
    """Make a site's folder, with keys that never leave it."""
    from fedfair_client.folder import SiteFolder

    folder = SiteFolder.create(
        args.site,
        args.invite,
        args.name,
        args.data,
        args.test,
        args.min_sites,
        args.customer,
        args.time,
        exact=args.exact,
    )
    print(folder.fingerprints())
    print(f"Send {folder.path / 'card.toml'} to the coordinator, and compare both fingerprints.")
    print(f"Review {folder.path / 'policy.toml'}, then start `fedfair-client run {folder.path}`.")


def check(args: argparse.Namespace) -> int:
    """Show how this site's file will be read, and whether the hub lets the site in."""
    from fedfair_client.checking import check_site

    return 0 if check_site(args) else 1


def run(args: argparse.Namespace) -> None:
    """Serve the hub's runs until stopped."""
    from fedfair.deployment.toml_files import in_use_by_one
    from fedfair_client.folder import SiteFolder

    folder = SiteFolder(args.site)
    folder.policy()
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log = logging.getLogger("fedfair")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with in_use_by_one(folder.path), suppress(KeyboardInterrupt):
        from fedfair_client.flower_app import app
        from fedfair_client.resident import serve

        roster = folder.roster()
        log.info("Site %s. %s", folder.name, roster.listing() if roster else "No roster yet.")
        serve(folder, app)
    log.info("Stopped.")


def status(args: argparse.Namespace) -> None:
    """Show this site's fingerprints, roster, purpose, spent budget and models."""
    from fedfair_client.folder import SiteFolder
    from fedfair_client.spending import privacy_status

    folder = SiteFolder(args.site)
    folder.policy()
    print(folder.fingerprints())
    roster, offered = folder.roster(), folder.offered_roster()
    print(roster.listing() if roster else "No roster yet: the first run pins it.")
    if offered:
        print(f"Offered, and refused until you accept it:\n{offered.listing()}")
    print(privacy_status(folder))
    for model in sorted(folder.path.glob("runs/*/model")):
        print(f"Model {model}")


def accept(args: argparse.Namespace) -> None:
    """Accept the changed roster or purpose that the hub last offered."""
    from fedfair_client.folder import SiteFolder

    print(f"Accepted. {SiteFolder(args.site).accept(args.fingerprint)}")
