"""The `fedfair` command. Each subcommand is a module with `configure(parser)` and `run(args)`.

Those modules import the library inside `run`, so that `--help` stays quick.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from fedfair.commands.program import Program
from fedfair.errors import FedfairError

_COMMANDS = [
    "generate",
    "check",
    "simulate",
    "predict",
    "audit",
    "select",
    "sweep",
    "explain",
    "report",
]


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    return exit_status("fedfair", lambda: args.run(args))


def parser() -> argparse.ArgumentParser:
    program = Program(
        "fedfair",
        "Train one fair fraud model across sites without sharing a row.",
        "simulate applications.csv --label fraud --group sex --out out",
    )
    for name in _COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = program.commands.add_parser(
            name,
            help=str(module.__doc__).splitlines()[0],
            description=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.configure(command)
        command.set_defaults(run=module.run)
    return program.parser


def exit_status(program: str, action: Callable[[], int | None]) -> int:
    """Run a command, and turn a user's fault into a message with no traceback."""
    try:
        return action() or 0
    except (FedfairError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print(f"{program}: out of memory. Use fewer rows or columns.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{program}: interrupted. Nothing half-written was kept.", file=sys.stderr)
        return 130
