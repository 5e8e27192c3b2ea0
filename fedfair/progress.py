"""Progress and notes, shown only inside `with shown():`, as the commands do."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fedfair.errors import FedfairWarning

_listener: ContextVar[tuple[Callable[[str], None], Callable[[str], None]] | None] = ContextVar(
    "progress", default=None
)
_stage: ContextVar[str] = ContextVar("stage", default="")


def step(text: str) -> None:
    """Replace the status line."""
    if listener := _listener.get():
        listener[0](_stage.get() + text)


def stage(name: str) -> None:
    """Name the work that the next steps belong to."""
    _stage.set(f"{name}: " if name else "")
    step("starting")


def note(text: str) -> None:
    """Say something that the user should read now, and that stays on the screen."""
    if listener := _listener.get():
        listener[1](text)


def printable(text: str) -> str:
    """Users' text, without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


@contextmanager
def shown() -> Iterator[None]:
    """Notes go to standard output. The status line goes to standard error, on a terminal only."""
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("starting") as status:
        token = _listener.set(
            (
                lambda text: status.update(Text(printable(text))),
                lambda text: print(printable(text), flush=True),
            )
        )
        try:
            yield
        finally:
            _listener.reset(token)
            _stage.set("")


def warn(text: str) -> None:
    """A doubt about the user's rows: a note for a command, and a warning in Python."""
    if _listener.get():
        note(f"Warning: {text}")
    else:
        warnings.warn(printable(text), FedfairWarning, stacklevel=3)
