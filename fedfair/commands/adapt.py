"""Finish a saved model on one site's rows: more trees, its own columns, steering and threshold.

DIR/model is the site's own model. Nothing is sent anywhere.

example:
  fedfair adapt out/model north.csv --out north
"""

from argparse import ArgumentParser, Namespace

from fedfair import progress
from fedfair.commands.arguments import add_options, add_output, add_test_file, given
from fedfair.commands.findings import MODEL, check_outputs, present
from fedfair.options.adaptation import AdaptOptions


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL)
    parser.add_argument("data", nargs=1, metavar="DATA", help="the site's labelled rows")
    add_test_file(parser)
    add_options(parser, AdaptOptions)
    add_output(parser, "DIR", "the folder for the model, results.json and report.html")
    parser.set_defaults(json=None)


def run(args: Namespace) -> None:
    from fedfair.api.adaptation import adapt

    check_outputs(args)
    with progress.shown():
        result = adapt(args.model, args.data[0], test=args.test, **given(args, AdaptOptions))
    present(result, args)
