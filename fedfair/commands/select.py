"""Choose among models and their k-of-n votes, and say why each other one was dropped.

With models, the choice is made on their validation rows, and --out DIR saves it as DIR/model.

examples:
  fedfair select applications.csv --model out --out chosen
  fedfair select scored.csv --label y --flag a --flag b --flag c --group region \\
      --rank ranges --min-f1 0.8 --min-precision 0.82 --min-recall 0.82
"""

from argparse import ArgumentParser, Namespace

from fedfair.commands.audit import add_audit_options, add_candidates
from fedfair.commands.findings import check_outputs, given, present


def add_select_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("choice").add_argument
    add(
        "--rank",
        choices=["tpr", "ranges"],
        help="the highest TPR (default), or the lowest summed ranges",
    )
    for rate in ("f1", "precision", "recall"):
        add(f"--min-{rate}", type=float, metavar="X", help=f"drop those whose {rate} is lower")
    add(
        "--min-ratio",
        type=float,
        metavar="R",
        help="the FPR ratio to require (default by TPR: 0.8)",
    )
    add(
        "--max-fpr",
        type=float,
        metavar="X",
        help="the FPR to allow (default by TPR: the target, or the highest of a single model)",
    )
    add("--drop-worse-half", action="store_true", help="on both precision and recall")
    add("--no-ensembles", dest="ensembles", action="store_false", help="add no votes")
    add_audit_options(parser, rows=None)


def configure(parser: ArgumentParser) -> None:
    add_candidates(parser)
    add_select_options(parser)


def run(args: Namespace) -> None:
    from fedfair import progress
    from fedfair.api.analysis import select
    from fedfair.evaluation.selection import SelectOptions

    check_outputs(args)
    with progress.shown():
        result = select(args.data, model=args.model, **given(args, SelectOptions))
    present(result, args)
