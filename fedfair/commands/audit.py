"""Show who is flagged, by any model's scores or flags: each group's rates, and the five ratios.

examples:
  fedfair audit scored.csv --label fraud --score score --group sex --group 'age>=50' --out audit
  fedfair audit north.csv south.csv --model out/model --rows test --json audit.json
"""

from argparse import ArgumentParser, Namespace

from fedfair import progress
from fedfair.commands.arguments import add_data, add_options, given
from fedfair.commands.findings import add_models, add_result_outputs, check_outputs, present
from fedfair.options.analysis import AuditOptions


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add_models(parser)
    add_options(parser, AuditOptions)
    add_result_outputs(parser)


def run(args: Namespace) -> None:
    from fedfair.api.analysis import audit

    check_outputs(args)
    with progress.shown():
        result = audit(args.data, model=args.model, **given(args, AuditOptions))
    present(result, args)
