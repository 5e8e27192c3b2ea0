"""Train at several target ratios, to show the price of fairness and keep a record of the search.

example:
  fedfair sweep applications.csv --label fraud --group sex --target-ratio 0.6,0.8,0.9 --out sweep
"""

from argparse import ArgumentParser, Namespace

from fedfair.commands.arguments import add_data, add_options, add_study_output, add_test_file
from fedfair.commands.simulate import run_study
from fedfair.options.simulation import SiteOptions
from fedfair.options.training import Options, SweepOptions


def add_sweep_options(parser: ArgumentParser) -> None:
    """Those of training, but for a list in place of the one target ratio."""
    add_options(parser, Options, without=SweepOptions.model_fields)
    add_options(parser, SweepOptions)
    add_study_output(parser)


def configure(parser: ArgumentParser) -> None:
    add_data(parser, "*")
    add_test_file(parser, for_each=True)
    add_options(parser, SiteOptions)
    add_sweep_options(parser)


def run(args: Namespace) -> None:
    from fedfair.api.simulation import sweep

    run_study(sweep, args, SiteOptions)
