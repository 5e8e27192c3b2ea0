"""Show how files will be read, and every disagreement between them, without training.

example:
  fedfair check north.csv south.xlsx --label fraud --group 'age>=50'
"""

from argparse import ArgumentParser, Namespace

from fedfair.commands.arguments import add_data_options, given_options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help="a file for each site")
    parser.add_argument("--test", metavar="FILE", help="test on these rows")
    add_data_options(parser)


def run(args: Namespace) -> None:
    from fedfair import progress
    from fedfair.api.simulation import check

    with progress.shown():
        checkup = check(args.data, test=args.test, **given_options(args))
    print(checkup)
