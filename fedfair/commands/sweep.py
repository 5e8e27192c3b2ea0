"""Train at several target ratios, to show the price of fairness and keep a record of the search.

example:
  fedfair sweep applications.csv --label fraud --group sex --target-ratio 0.6,0.8,0.9 --out sweep
"""

from argparse import ArgumentParser, Namespace

from fedfair.commands.arguments import add_options, add_study_output
from fedfair.commands.simulate import add_sites, run_study


def add_sweep_options(parser: ArgumentParser) -> None:
    """Those of training, but for a list in place of the one target ratio."""
    parser.conflict_handler = "resolve"
    add_options(parser)
    parser.add_argument_group("sweep").add_argument(
        "--target-ratio",
        "--targets",
        dest="targets",
        default="0.5,0.6,0.7,0.8,0.9,0.95",
        metavar="LIST",
        help="the ratios to steer to (default: %(default)s)",
    )
    add_study_output(parser)


def configure(parser: ArgumentParser) -> None:
    add_sites(parser)
    add_sweep_options(parser)


def run(args: Namespace) -> None:
    from fedfair.api.simulation import sweep

    run_study(sweep, args, target_ratio=args.targets)
