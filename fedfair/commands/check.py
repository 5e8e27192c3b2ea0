"""Show how files will be read, and every disagreement between them, without training.

example:
  fedfair check north.csv south.xlsx --label fraud --group 'age>=50'
"""

from argparse import ArgumentParser, Namespace

from fedfair import progress
from fedfair.commands.arguments import add_data, add_options, add_test_file, given
from fedfair.options.training import DataOptions


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add_test_file(parser, for_each=True)
    add_options(parser, DataOptions)


def run(args: Namespace) -> None:
    from fedfair.api.simulation import check

    with progress.shown():
        checkup = check(args.data, test=args.test, **given(args, DataOptions))
    print(checkup)
