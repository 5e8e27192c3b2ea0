"""Train across simulated sites, and compare with each site alone and with pooled rows.

example:
  fedfair simulate applications.csv --label fraud --group 'age>=50' --clients 3 --out out
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fedfair.commands.arguments import add_options, add_study_output, given_options


def add_sites(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="*",
        metavar="DATA",
        help="one file to split among sites, or a file for each site (default: generated rows)",
    )
    add = parser.add_argument_group("sites").add_argument
    add("--clients", type=int, metavar="N", help="how many sites share one file (default: 3)")
    add("--partition", metavar="HOW", help="iid (default), dirichlet:ALPHA or by:COL")
    add("--test", metavar="FILE", help="test on these rows")


def configure(parser: ArgumentParser) -> None:
    add_sites(parser)
    add_options(parser)
    parser.add_argument(
        "--arms",
        metavar="LIST",
        default="federated,centralized,local,xgboost",
        help="what to compare (default: %(default)s)",
    )
    add_study_output(parser)


def run(args: Namespace) -> None:
    from fedfair.api.simulation import simulate

    run_study(simulate, args, arms=args.arms)


def run_study(action: Callable[..., Any], args: Namespace, **more: Any) -> None:
    from fedfair import progress
    from fedfair.report.terminal import results_text

    shared = {
        name: getattr(args, name) for name in ("clients", "partition", "test", "out", "overwrite")
    }
    with progress.shown():
        study = action(
            args.data or None, report=not args.no_report, **shared, **given_options(args) | more
        )
    print(f"\n{results_text(study.results())}")
    written = [Path(args.out, name) for name in ("results.json", "model", "report.html")]
    print(f"\nWrote {', '.join(str(path) for path in written if path.exists())}")
