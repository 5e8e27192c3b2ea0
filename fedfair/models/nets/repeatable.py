"""Run torch so that its results depend on a seed alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import torch

CPU = torch.device("cpu")
LOCK = RLock()
"""Threads share torch's generator and thread count, and each network's bound modules."""


@contextmanager
def repeatable(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seeded and on one thread, with the caller's generator and thread count put back after."""
    others = [] if device == CPU else [device.index]
    with LOCK, torch.random.fork_rng(others, device_type=device.type):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        (torch.manual_seed if others else torch.default_generator.manual_seed)(seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
