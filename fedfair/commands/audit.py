"""Show who is flagged, by any model's scores or flags: each group's rates, and the five ratios.

examples:
  fedfair audit scored.csv --label fraud --score score --group sex --group 'age>=50' --out audit
  fedfair audit north.csv south.csv --model out/model --rows test --json audit.json
"""

from argparse import ArgumentParser, Namespace

from fedfair.commands.findings import add_request, add_result_outputs, check_outputs, given, present


def add_candidates(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help="a file, or a file for each site")
    add = parser.add_argument_group("models (each may be repeated)").add_argument
    add("--score", metavar="COL", action="append", help="a column of scores; higher is riskier")
    add("--flag", metavar="COL", action="append", help="a column of decisions: 0/1 or yes/no")
    add("--model", metavar="MODEL", action="append", help="a model's folder, or a study's")


def add_audit_options(parser: ArgumentParser, rows: str | None = "all") -> None:
    """All but the data and the models, so that the server's command can share them."""
    add_request(parser, rows)
    add = parser.add_argument_group("audit").add_argument
    add("--intersections", action="store_true", help="add every pair of the groupings")
    add(
        "--min-group",
        type=int,
        metavar="N",
        help="leave smaller groups out of ratios and ranges (default: 30, and any rate on too few)",
    )
    add(
        "--fpr",
        type=float,
        help="flag at this false positive rate (default: 0.05; a model keeps its own threshold)",
    )
    add("--threshold", type=float, metavar="T", help="flag the scores of T and more instead")
    add_result_outputs(parser)


def configure(parser: ArgumentParser) -> None:
    add_candidates(parser)
    add_audit_options(parser)


def run(args: Namespace) -> None:
    from fedfair import progress
    from fedfair.api.analysis import audit
    from fedfair.evaluation.audit.exchange import AuditOptions

    check_outputs(args)
    with progress.shown():
        result = audit(args.data, model=args.model, **given(args, AuditOptions))
    present(result, args)
