"""Choose among models and their k-of-n votes, and say why each other one was dropped.

With models, the choice is made on their validation rows, and --out DIR saves it as DIR/model.

examples:
  fedfair select applications.csv --model out --out chosen
  fedfair select scored.csv --label y --flag a --flag b --flag c --group region \\
      --rank ranges --min-f1 0.8 --min-precision 0.82 --min-recall 0.82
"""

from argparse import ArgumentParser, Namespace

from fedfair import progress
from fedfair.commands.arguments import add_data, add_options, given
from fedfair.commands.findings import add_models, add_result_outputs, check_outputs, present
from fedfair.options.analysis import SelectOptions


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add_models(parser)
    add_options(parser, SelectOptions)
    add_result_outputs(parser)


def run(args: Namespace) -> None:
    from fedfair.api.analysis import select

    check_outputs(args)
    with progress.shown():
        result = select(args.data, model=args.model, **given(args, SelectOptions))
    present(result, args)
