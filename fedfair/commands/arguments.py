"""Flags and their help, made from the options' declarations."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection
from typing import Any, Literal, get_args, get_origin

from fedfair.options.declaration import Declared, Flag, flag_name, spelled


def add_options(
    parser: ArgumentParser, *sets: type[Declared], without: Collection[str] = ()
) -> None:
    """Values stay text, so that the command and Python check them alike."""
    for options in sets:
        flags = {n: flag for n, flag in options.flags().items() if flag.help and n not in without}
        parts = [part for part in options.__mro__ if issubclass(part, Declared)]
        homes = {name: next(p for p in parts if name in p.__annotations__) for name in flags}
        for part in reversed(parts):
            add = parser.add_argument_group(part.__doc__).add_argument
            for name in (name for name in flags if homes[name] is part):
                flag, default = flags[name], options.model_fields[name].default
                how: dict[str, Any] = {"metavar": flag.metavar}
                if isinstance(default, bool):
                    how = {"action": "store_const", "const": not default}
                elif flag.repeated:
                    how["action"] = "append"
                names = [flag_name(f"no_{name}" if default is True else name), flag.alias]
                add(*filter(None, names), dest=name, help=_help(options, name, flag), **how)


def _help(options: type[Declared], name: str, flag: Flag) -> str:
    field, text = options.model_fields[name], flag.help
    kinds = [
        kind
        for kind in (field.annotation, *get_args(field.annotation))
        if get_origin(kind) is Literal
    ]
    if choices := flag.choices() if flag.choices else kinds and get_args(kinds[0]):
        text += f": {', '.join(choices)}"
    notes = ["may be repeated"] * flag.repeated
    if field.default not in (None, ()) and not isinstance(field.default, bool):
        notes.append(f"default: {spelled(field.default)}")
    return (f"{text} ({'; '.join(notes)})" if notes else text).replace("%", "%%")


def given(args: Namespace, *sets: type[Declared]) -> dict[str, Any]:
    """The keywords that these options' flags stand for."""
    return {name: getattr(args, name, None) for options in sets for name in options.model_fields}


def add_output(parser: ArgumentParser, metavar: str, what: str, *, required: bool = True) -> None:
    parser.add_argument("--out", metavar=metavar, required=required, help=what)
    add_overwrite(parser)


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier output")


def add_study_output(parser: ArgumentParser) -> None:
    parser.add_argument("--no-report", action="store_true", help="do not write report.html")
    add_output(parser, "DIR", "the folder for results.json, the models and the report")


def add_test_file(parser: ArgumentParser, *, for_each: bool = False) -> None:
    more = "; give one file, or one for each site's" if for_each else ""
    action = "append" if for_each else "store"
    parser.add_argument("--test", metavar="FILE", action=action, help=f"test on these rows{more}")


def add_data(parser: ArgumentParser, nargs: str = "+") -> None:
    parser.add_argument("data", nargs=nargs, metavar="DATA", help="a file, or a file for each site")


def add_accept_drift(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--accept-drift", action="store_true", help="score a batch that looks like a broken feed"
    )


def add_id(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--id",
        metavar="COL",
        action="append",
        help="copy this column to the scores or reasons, as it is written (may be repeated)",
    )


def add_background(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--background",
        metavar="FILE",
        help="typical rows, for the reasons of models other than trees (default: DATA)",
    )
