"""Compare new rows with a model's card: drift, gaps, unseen values, flags, and rates on labels.

It exits with 0 if nothing departs from the card, with 3 if there are alerts, and with 1 or 2 if
it could not tell.

examples:
  fedfair monitor out/model march.csv --out march
  fedfair monitor out/model year.parquet --time applied_on --since 2024-07 --json year.json
"""

from argparse import ArgumentParser, Namespace

from fedfair import progress
from fedfair.commands.arguments import add_data, add_options, given
from fedfair.commands.findings import MODEL, add_result_outputs, check_outputs, present
from fedfair.options.monitoring import MonitorOptions

ALERTS = 3
"""The exit status. An error has 1, and a mistyped command 2."""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL)
    add_data(parser)
    add_options(parser, MonitorOptions)
    add_result_outputs(parser)


def run(args: Namespace) -> int:
    from fedfair.api.analysis import monitor

    check_outputs(args)
    with progress.shown():
        result = monitor(args.model, args.data, **given(args, MonitorOptions))
    present(result, args)
    return ALERTS if result["alerts"] else 0
