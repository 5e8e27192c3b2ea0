"""Explain a model: importance, proxies for the group, causal effects, and reasons for each flag.

Given a study's folder, it sets the most accurate model beside the recommended one.

examples:
  fedfair explain out applications.csv --effect 'income>=0.5' --out explained
  fedfair explain out/model new.csv --reasons reasons.csv
"""

from argparse import ArgumentParser, Namespace

from fedfair.commands.findings import add_request, add_result_outputs, check_outputs, given, present
from fedfair.errors import FedfairError


def add_explain_options(parser: ArgumentParser, rows: str = "all") -> None:
    """All that works through sums, so that the server's command can share it."""
    add_request(parser, rows)
    add = parser.add_argument_group("explanation").add_argument
    add("--beside", metavar="MODEL", action="append", default=[], help="a model to compare with")
    add(
        "--effect",
        metavar="SPEC",
        action="append",
        help="estimate the causal effect on the label of a column, 'income>=0.5' or os=linux",
    )
    add("--ignore", metavar="COL", action="append", help="an input to adjust no effect for")
    add("--sample", type=int, metavar="N", help="rows to measure importance on (default: 4000)")
    add_result_outputs(parser)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model's folder, or a study's")
    parser.add_argument("data", nargs="+", metavar="DATA", help="a file, or a file for each site")
    add_explain_options(parser)
    add = parser.add_argument_group("reasons (for one file; they need no label)").add_argument
    add("--reasons", metavar="FILE", help="write four reasons for each flagged row here")
    add(
        "--background",
        metavar="FILE",
        help="typical rows, for models other than trees (default: DATA)",
    )


def run(args: Namespace) -> None:
    from fedfair import progress
    from fedfair.api.analysis import explain, models_to_audit
    from fedfair.data.writing import write_table
    from fedfair.evaluation.explanation.exchange import ExplainOptions
    from fedfair.evaluation.explanation.reasons import reasons_in_chunks

    check_outputs(args)
    if args.reasons and len(args.data) > 1:
        raise FedfairError(
            "Reasons describe single rows, so they stay at their site. Give one file."
        )
    if not args.reasons or args.out or args.json or args.effect or args.beside:
        with progress.shown():
            result = explain([*args.beside, args.model], args.data, **given(args, ExplainOptions))
        present(result, args)
    if args.reasons:
        (model,) = models_to_audit(args.model).values()
        with progress.shown():
            chunks = reasons_in_chunks(model, args.data[0], args.background)
            flagged = write_table(chunks, args.reasons, overwrite=args.overwrite)
        print(f"Wrote the reasons for {flagged:,} flagged rows to {args.reasons}")
