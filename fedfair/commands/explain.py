"""Explain a model: importance, proxies for the group, causal effects, and reasons for each flag.

Given a study's folder, it sets the most accurate model beside the recommended one.

examples:
  fedfair explain out applications.csv --effect 'income>=0.5' --out explained
  fedfair explain out/model new.csv --reasons reasons.csv
"""

from argparse import ArgumentParser, Namespace

from fedfair import progress
from fedfair.commands.arguments import (
    add_accept_drift,
    add_background,
    add_data,
    add_id,
    add_options,
    given,
)
from fedfair.commands.findings import MODEL, add_result_outputs, check_outputs, present
from fedfair.errors import FedfairError
from fedfair.options.analysis import ExplainOptions


def add_explain_options(parser: ArgumentParser) -> None:
    """All that works through sums, so that the server's command can share it."""
    parser.add_argument(
        "--beside", metavar="MODEL", action="append", default=[], help="a model to compare with"
    )
    add_options(parser, ExplainOptions)
    add_result_outputs(parser)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL)
    add_data(parser)
    add_explain_options(parser)
    add_accept_drift(parser)
    add = parser.add_argument_group("reasons (for one file; they need no label)").add_argument
    add("--reasons", metavar="FILE", help="write four reasons for each flagged row here")
    add_background(parser)
    add_id(parser)


def run(args: Namespace) -> None:
    from fedfair.api.analysis import explain, one_model
    from fedfair.data.writing import write_table
    from fedfair.evaluation.explanation.reasons import reasons_in_chunks

    check_outputs(args)
    if args.reasons and len(args.data) > 1:
        raise FedfairError(
            "Reasons describe single rows, so they stay at their site. Give one file."
        )
    if (args.background or args.id or args.accept_drift) and not args.reasons:
        raise FedfairError(
            "--background, --id and --accept-drift apply only with --reasons. Add that."
        )
    asked = ExplainOptions.of(**given(args, ExplainOptions)).changed()
    if not args.reasons or args.out or args.json or args.beside or asked:
        with progress.shown():
            result = explain([*args.beside, args.model], args.data, **given(args, ExplainOptions))
        present(result, args)
    if args.reasons:
        model = one_model(args.model, "explain")
        with progress.shown():
            chunks = reasons_in_chunks(
                model, args.data[0], args.background, id=args.id, accept_drift=args.accept_drift
            )
            flagged = write_table(chunks, args.reasons, overwrite=args.overwrite)
        print(f"Wrote the reasons for {flagged:,} flagged rows to {args.reasons}")
