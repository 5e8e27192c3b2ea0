"""Kernels: compiled to release the GIL, and spread over the cores.

A plain pool rather than OpenMP, whose spinning workers slow down every other site on the machine.
"""

import inspect
import os
import stat
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numba

T = TypeVar("T")
U = TypeVar("U")
_WORKER = "fedfair worker"
_MIN_ROWS = 8192  # Below this, handing work over costs more than it saves.
CORES: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile with Numba. With no safe place for its cache, each process compiles anew."""
    cached = _has_cache(Path(inspect.getfile(function)))
    return numba.njit(function, cache=cached, nogil=True, **options)


inlined_kernel = partial(kernel, inline="always")


def _has_cache(source: Path) -> bool:
    """Whether one of Numba's places will do, in its own order. It fails if it finds none.

    The cache holds pickles, and with no real home Numba would take /tmp or the working folder,
    where anybody could have put some.
    """
    if not source.is_file():
        return False
    chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    if (chosen and _can_hold(Path(chosen))) or _can_hold(source.parent / "__pycache__"):
        return True
    users = os.getenv("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))  # noqa: PTH111
    folder = Path(users, "numba")
    return folder.is_absolute() and _can_hold(folder) and _is_private(_nearest(folder))


def _can_hold(folder: Path) -> bool:
    return (nearest := _nearest(folder)).is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _nearest(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if os.access(place, os.F_OK))


def _is_private(folder: Path) -> bool:
    found = folder.stat()
    return os.name != "posix" or (found.st_uid == os.geteuid() and not found.st_mode & stat.S_IWOTH)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(CORES, thread_name_prefix=_WORKER)


def _in_pool() -> bool:
    """A worker that waited for the others might wait for ever."""
    return threading.current_thread().name.startswith(_WORKER)


def over_items(work: Callable[[T], U], items: Iterable[T], rows: int) -> list[U]:
    """`work(item)` for each item, where each takes a pass over `rows` rows."""
    if CORES == 1 or rows < 4 * _MIN_ROWS or _in_pool():
        return [work(item) for item in items]
    return list(_pool(os.getpid()).map(work, items))


def over_rows(work: Callable[[int, int], U], rows: int) -> list[U]:
    """`work(start, stop)` for one span of rows on each core."""
    spans = min(CORES, rows // _MIN_ROWS)
    if spans <= 1 or _in_pool():
        return [work(0, rows)]
    cuts = [rows * span // spans for span in range(spans + 1)]
    others = [_pool(os.getpid()).submit(work, *cuts[span : span + 2]) for span in range(1, spans)]
    return [work(0, cuts[1]), *(other.result() for other in others)]
