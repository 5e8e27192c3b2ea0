"""The `fedfair` command. Each subcommand is a module with `configure(parser)` and `run(args)`.

Those modules import the library inside `run`, so that `--help` stays quick.
"""

import argparse
import sys
from collections.abc import Callable, Container, Sequence
from importlib import import_module

from fedfair.commands.program import Program
from fedfair.errors import FedfairError
from fedfair.progress import printable

_COMMANDS = {
    "generate": "write synthetic bank-account applications",
    "check": "show how files will be read, without training",
    "simulate": "train across simulated sites, and compare",
    "adapt": "finish a saved model on one site's own rows",
    "predict": "score new rows with a saved model",
    "export": "write a model as one ONNX file, to serve it without fedfair",
    "monitor": "compare new rows with a model's card, and raise alerts",
    "audit": "show whom any model's scores or flags fall on",
    "select": "choose among models and their votes",
    "sweep": "show the price of several target ratios",
    "explain": "show what a model rests on, and the reasons for each flag",
    "report": "write report.html again",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    args = parser(argv[:1]).parse_args(argv)
    return exit_status("fedfair", lambda: args.run(args))


def parser(wanted: Container[str] = _COMMANDS) -> argparse.ArgumentParser:
    """Only the `wanted` commands get their options, which take a moment to import."""
    program = Program(
        "fedfair",
        "Train one fair fraud model across sites without sharing a row.",
        "simulate applications.csv --label fraud --group sex --out out",
    )
    for name, summary in _COMMANDS.items():
        layout = argparse.RawDescriptionHelpFormatter
        command = program.commands.add_parser(name, help=summary, formatter_class=layout)
        if name in wanted:
            module = import_module(f"{__name__}.{name}")
            module.configure(command)
            command.description = module.__doc__
            command.set_defaults(run=module.run)
    return program.parser


def exit_status(program: str, action: Callable[[], int | None]) -> int:
    """Run a command, and turn a user's fault into a message with no traceback."""
    try:
        return action() or 0
    except (FedfairError, OSError) as error:
        print(f"{program}: {printable(str(error))}", file=sys.stderr)
        return 1
    except MemoryError:
        print(f"{program}: out of memory. Use fewer rows or columns.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{program}: interrupted. Nothing half-written was kept.", file=sys.stderr)
        return 130
