"""The command line that repeats a call, and the digests of the files that it read."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fedfair.data.reading.parts import sha256_of
from fedfair.evaluation.result import Result


def word_for(given: object, otherwise: str) -> str:
    """What was given in Python has no name on a command line."""
    return str(given) if isinstance(given, str | Path) else otherwise


def digests(sources: Iterable[object]) -> dict[str, str]:
    """A pipe cannot be read twice, and has none."""
    paths = {str(one): Path(one) for one in sources if isinstance(one, str | Path)}
    return {
        name: sha256_of(path) for name, path in paths.items() if path.is_file() or path.is_dir()
    }


def note_command(result: Result, words: Sequence[str], sources: Iterable[object]) -> None:
    result.note(command=["fedfair", *words], sha256=digests(sources))
