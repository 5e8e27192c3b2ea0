"""What the commands that give a `Result` share: their outputs, and how they end."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from fedfair.commands.arguments import add_output
from fedfair.errors import FedfairError
from fedfair.storage.outputs import require_free

if TYPE_CHECKING:
    from fedfair.evaluation.result import Result


MODEL = "a model's folder, or a study's"


def add_result_outputs(parser: ArgumentParser) -> None:
    parser.add_argument("--json", metavar="FILE", help="write every figure here")
    add_output(parser, "DIR", "the folder for results.json and report.html", required=False)


def add_models(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="MODEL", action="append", help=f"{MODEL} (may be repeated)"
    )


def check_outputs(args: Namespace) -> None:
    """Refuse before the work, not after it."""
    from fedfair.report.results import RESULTS

    files = [path for path in (args.json, getattr(args, "reasons", None)) if path]
    models = getattr(args, "model", None) or []
    read = [*getattr(args, "data", []), *([models] if isinstance(models, str) else models)]
    taken = {Path(path).resolve() for path in read}
    taken |= {path.parent for path in taken if path.is_dir() and (path.parent / RESULTS).exists()}
    for path in filter(None, [*files, args.out]):
        if Path(path).resolve() in taken:
            raise FedfairError(f"{path} is already an input or an output. Choose another name.")
        taken.add(Path(path).resolve())
    for path in files:
        require_free(Path(path), overwrite=args.overwrite)
    if args.out:
        require_free(Path(args.out), overwrite=args.overwrite, marker=RESULTS)


def present(result: Result, args: Namespace) -> None:
    """Write what `--out` and `--json` ask for, and print the result."""
    written = []
    if args.out:
        result.save(args.out, overwrite=args.overwrite)
        names = ["results.json", *["model"] * bool(result.model), "report.html"]
        written += [Path(args.out, name) for name in names]
    if args.json:
        result.save_json(args.json, overwrite=args.overwrite)
        written.insert(0, args.json)
    print(result)
    if written:
        print(f"\nWrote {', '.join(map(str, written))}")
