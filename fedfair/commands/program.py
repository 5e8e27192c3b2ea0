"""What the three programs' command lines share."""

import atexit
import gc
import io
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any

from fedfair import __version__

_OBJECTS_A_COLLECTION = 200_000


class Program:
    def __init__(self, name: str, description: str, example: str) -> None:
        # Importing makes a million objects that stay, and each full collection walks them all.
        gc.set_threshold(_OBJECTS_A_COLLECTION)
        atexit.register(gc.freeze)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # A pipe's encoding may lack some letters.
                stream.reconfigure(errors="backslashreplace")
        self.parser = ArgumentParser(
            prog=name, description=description, epilog=f"example: {name} {example}"
        )
        self.parser.add_argument("--version", action="version", version=__version__)
        self.commands = self.parser.add_subparsers(required=True, metavar="COMMAND")

    def folder_command(
        self, folder: str, run: Callable[..., Any], example: str = ""
    ) -> ArgumentParser:
        """A command that is named and described by `run`, and takes a hub's or a site's folder."""
        added = self.commands.add_parser(
            run.__name__,
            help=run.__doc__,
            description=run.__doc__,
            epilog=f"example: {self.parser.prog} {run.__name__} {folder} {example}",
        )
        added.add_argument(folder, metavar=folder.upper(), help=f"the {folder}'s folder")
        added.set_defaults(run=run)
        return added
