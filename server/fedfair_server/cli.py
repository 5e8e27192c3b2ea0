"""The `fedfair-server` command. The library is imported on use, so that `--help` is quick."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial

from fedfair.commands import exit_status
from fedfair.commands.arguments import add_options, add_study_output
from fedfair.commands.explain import add_explain_options
from fedfair.commands.findings import MODEL, add_result_outputs
from fedfair.commands.program import Program
from fedfair.commands.sweep import add_sweep_options
from fedfair.options.analysis import AuditOptions, SelectOptions
from fedfair.options.monitoring import MonitorOptions
from fedfair.options.privacy import PrivacyOptions
from fedfair.options.training import DataOptions, Options


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    return exit_status("fedfair-server", lambda: args.run(args))


def parser() -> argparse.ArgumentParser:
    program = Program(
        "fedfair-server",
        "Coordinate a consortium. Only noisy totals over all sites are seen here, unless --exact.",
        "train hub --label fraud --group sex --out out",
    )
    program.parser.set_defaults(grid=None)
    command = partial(program.folder_command, "hub")

    def job(run: Callable[..., int | None], example: str) -> argparse.ArgumentParser:
        added = command(run, example)
        added.add_argument(
            "--wait",
            type=_seconds,
            default=600,
            metavar="SECONDS",
            help="how long a site may stay away before the run stops (default: %(default)s)",
        )
        add_options(added, PrivacyOptions, without=["epsilon"] if run is check else [])
        return added

    new = command(init, "--host hub.example.org --port 8443")
    new.add_argument("--host", required=True, metavar="NAME", help="how the sites reach the hub")
    new.add_argument(
        "--port", required=True, type=int, metavar="P", help="the port that they reach"
    )
    new.add_argument(
        "--listen",
        metavar="ADDRESS",
        help="the local address to listen on (default: all, or loopback for a loopback host)",
    )
    command(admit, "north.toml south.toml").add_argument(
        "cards", nargs="+", metavar="CARD", help="a site's card.toml"
    )
    command(remove, "north").add_argument("names", nargs="+", metavar="NAME")
    command(status)
    command(renew)
    add_options(job(check, "--label fraud --group sex"), DataOptions)
    training = job(train, "--label fraud --group sex --out out")
    add_options(training, Options)
    add_study_output(training)
    add_sweep_options(job(sweep, "--label fraud --group sex --target-ratio 0.7,0.9 --out sweep"))
    auditing = job(audit, "out/model --rows test --group sex --json audit.json")
    selecting = job(select, "out --out chosen")
    for added, options in (auditing, AuditOptions), (selecting, SelectOptions):
        added.add_argument("model", nargs="*", metavar="MODEL", help=MODEL)
        add_options(added, options)
        add_result_outputs(added)
    explaining = job(explain, "out --effect 'income>=0.5' --out explained")
    explaining.add_argument("model", metavar="MODEL", help=MODEL)
    add_explain_options(explaining)
    monitoring = job(monitor, "out/model --since 2024-07 --out july")
    monitoring.add_argument("model", metavar="MODEL", help=MODEL)
    add_options(monitoring, MonitorOptions)
    add_result_outputs(monitoring)
    return program.parser


def init(args: argparse.Namespace) -> None:
    """Make a hub's folder, with its certificate authority and the invite for partners."""
    from fedfair_server.hub import Hub

    hub = Hub.create(args.hub, args.host, args.port, args.listen)
    print(f"Hub {hub.invite.fingerprint}  {hub.invite.address}")
    print(f"Send {hub.folder / 'invite.toml'} to each partner, and admit the card that it returns.")


def admit(args: argparse.Namespace) -> None:
    """Add sites to the roster, by their cards."""
    from fedfair_server.hub import Hub

    hub = Hub(args.hub)
    hub.admit(args.cards)
    print(hub.roster.listing())


def remove(args: argparse.Namespace) -> None:
    """Take sites off the roster. The others must then accept the new one."""
    from fedfair_server.hub import Hub

    hub = Hub(args.hub)
    hub.remove(args.names)
    print(hub.roster.listing())


def status(args: argparse.Namespace) -> None:
    """Show the hub's address, certificate, roster and unfinished runs."""
    from fedfair_server.hub import Hub
    from fedfair_server.journal import rounds_in

    hub = Hub(args.hub)
    print(f"Hub {hub.invite.fingerprint}  {hub.invite.address}")
    print(f"Its certificate is valid until {hub.expiry():%Y-%m-%d}.")
    print(hub.roster.listing() if hub.roster.cards else "No site is admitted yet.")
    for journal in sorted(hub.folder.glob(hub.journal_path("*").name)):
        print(f"Unfinished: {journal.stem}, with {rounds_in(journal)} rounds in {journal}")


def renew(args: argparse.Namespace) -> None:
    """Issue a new server certificate for the invite's host. The sites need no change."""
    from fedfair_server.hub import Hub

    hub = Hub(args.hub)
    hub.renew()
    print(f"The certificate for {hub.invite.host} is valid until {hub.expiry():%Y-%m-%d}.")


def check(args: argparse.Namespace) -> None:
    """Gather the sites, and show how their rows will be read, without training."""
    from fedfair_server import jobs

    jobs.check(args)


def train(args: argparse.Namespace) -> None:
    """Train on the admitted sites. After a crash, the same command resumes."""
    from fedfair_server import jobs

    jobs.train(args)


def audit(args: argparse.Namespace) -> None:
    """Show whom a model flags among the sites' rows, as `fedfair audit` does."""
    from fedfair_server import jobs

    jobs.audit(args)


def select(args: argparse.Namespace) -> None:
    """Choose among models and their votes on the sites' rows, as `fedfair select` does."""
    from fedfair_server import jobs

    jobs.select(args)


def sweep(args: argparse.Namespace) -> None:
    """Train at several target ratios, as `fedfair sweep` does."""
    from fedfair_server import jobs

    jobs.sweep(args)


def explain(args: argparse.Namespace) -> None:
    """Explain a model on the sites' rows, as `fedfair explain` does. Reasons stay at the sites."""
    from fedfair_server import jobs

    jobs.explain(args)


def monitor(args: argparse.Namespace) -> int:
    """Compare the sites' rows with a model's card, as `fedfair monitor` does. Alerts exit 3."""
    from fedfair_server import jobs

    return jobs.monitor(args)


def _seconds(text: str) -> float:
    if not 0 < float(text) <= 36000:  # Flower drops a message after 12 hours.
        raise argparse.ArgumentTypeError("give more than 0 and at most 36000 seconds")
    return float(text)
