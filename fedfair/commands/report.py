"""Write DIR/report.html again, from DIR/results.json alone.

example:
  fedfair report out
"""

from argparse import ArgumentParser, Namespace


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the --out of an earlier command")


def run(args: Namespace) -> None:
    from fedfair.report.page import write_report

    print(f"Wrote {write_report(args.folder)}")
