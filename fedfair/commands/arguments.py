"""The command-line form of `Options`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from fedfair.catalog import FAMILIES, METHODS, RESAMPLERS

if TYPE_CHECKING:
    from fedfair.options import Options


def add_data_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    add("--label", metavar="COL", help="the column to predict")
    add("--positive", metavar="VALUE", help="its positive value, unless 1, true or yes")
    add(
        "--group",
        metavar="SPEC",
        action="append",
        help="sex, 'age>=50', age:30,50 or 'sex*race'; the first is trained for, all are reported",
    )
    add("--drop", metavar="COL", action="append", help="a column that is no input")
    add("--keep", metavar="COL", action="append", help="use a group, time or id column as an input")
    add("--time", metavar="COL", help="test on the latest periods of this column")


def add_options(parser: ArgumentParser) -> None:
    add_data_options(parser)
    add = parser.add_argument_group("method (lists are separated by commas)").add_argument
    models = [name for name in FAMILIES if name != "own"]  # Only Python can pass a module.
    add("--model", metavar="LIST", help=f"{', '.join(models)} (default: xgboost)")
    add("--fairness", metavar="LIST", help=f"{', '.join(METHODS)} (default: none,reweight)")
    add("--resample", metavar="LIST", help=f"{', '.join(['none', *RESAMPLERS])} (default: none)")
    add(
        "--balance", choices=["label", "group"], help="resample overall (default), or in each group"
    )
    add("--resample-ratio", type=float, metavar="R", help="rare label to common, 1 being even")
    add("--eraser", choices=["leace", "inlp"], help="for nullspace (default: leace)")
    add("--layer", choices=["inputs", "hidden"], help="of a net, for nullspace (default: hidden)")
    add("--constraint", choices=["fpr", "parity"], help="the rate to equalise (default: fpr)")
    add("--fpr", type=float, help="the false positive rate to flag at (default: 0.05)")
    add("--target-ratio", type=float, metavar="R", help="the ratio to steer to (default: 0.9)")
    add("--seed", type=int, metavar="S", help="for the split and the training (default: 0)")
    add("--seeds", type=int, metavar="N", help="repeat with N seeds, from S up (default: 1)")
    add = parser.add_argument_group("nets").add_argument
    add("--aggregation", metavar="NAME", help="fedadam (the default), fedavg or fedprox")
    add("--scaling", metavar="NAME", help="quantile (the default), standard, log or none")
    add("--rounds", type=int, metavar="N", help="train for N rounds, and keep the best one")
    add("--local-steps", type=int, metavar="N", help="in a round (default: 1 for fedadam, else 16)")
    add("--device", help="where each site trains, such as cuda (default: cpu)")
    add("--adversary-weight", type=float, metavar="L", help="a fixed λ (default: steered)")


def add_output(parser: ArgumentParser, metavar: str, what: str) -> None:
    parser.add_argument("--out", metavar=metavar, required=True, help=what)
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier output")


def add_study_output(parser: ArgumentParser) -> None:
    parser.add_argument("--no-report", action="store_true", help="do not write report.html")
    add_output(parser, "DIR", "the folder for results.json, the models and the report")


def given_options(args: Namespace) -> dict[str, Any]:
    from fedfair.options import Options

    return {name: getattr(args, name, None) for name in Options.model_fields}


def options_from(args: Namespace) -> Options:
    from fedfair.options import Options

    return Options.of(**given_options(args))
