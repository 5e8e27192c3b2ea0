"""Spread kernels that release the GIL over the cores.

A plain pool rather than OpenMP, whose spinning workers slow down every other site on the machine.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numba

T = TypeVar("T")
U = TypeVar("U")
_MIN_ROWS = 8192  # Below this, handing work over costs more than it saves.
CORES: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(CORES, thread_name_prefix="fedfair")


def over_items(work: Callable[[T], U], items: Iterable[T], rows: int) -> list[U]:
    """`work(item)` for each item, where each takes a pass over `rows` rows."""
    if CORES == 1 or rows < 4 * _MIN_ROWS:
        return [work(item) for item in items]
    return list(_pool(os.getpid()).map(work, items))


def over_rows(work: Callable[[int, int], U], rows: int) -> list[U]:
    """`work(start, stop)` for one span of rows on each core."""
    spans = min(CORES, rows // _MIN_ROWS)
    if spans <= 1:
        return [work(0, rows)]
    cuts = [rows * span // spans for span in range(spans + 1)]
    others = [_pool(os.getpid()).submit(work, *cuts[span : span + 2]) for span in range(1, spans)]
    return [work(0, cuts[1]), *(other.result() for other in others)]
