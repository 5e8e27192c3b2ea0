"""Put an output into a folder that stays where it is, file by file.

The earlier files move aside, marker first, and the new ones move in, marker last. So the folder
never looks complete while it is mixed. If that is cut short, even by a kill, `_settle` undoes it.
"""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fedfair.errors import FedfairError
from fedfair.storage.inventory import RECORD, Inventory, is_taken

_STAGING = ".fedfair-partial"
_DRAFT, _ASIDE = f"{_STAGING}/new", f"{_STAGING}/earlier"


@contextmanager
def draft_within(folder: Path) -> Iterator[Path]:
    """Yield an empty draft for `swap`. It lies inside, as the folder may be a mount point."""
    with _alone_in(folder):
        _settle(folder)
        try:
            (folder / _DRAFT).mkdir()
            yield folder / _DRAFT
        finally:
            _settle(folder)


def recover(folder: Path) -> None:
    """Clear up after a write that was killed."""
    if (folder / _STAGING).is_dir():
        with _alone_in(folder):
            _settle(folder)


def swap(folder: Path, earlier: Inventory | None, later: Inventory) -> None:
    """Replace the earlier output's files by the draft's. One of the user's in the way stops it."""
    leaving = _in_order(earlier.present(folder), later.marker) if earlier else []
    for name in later.files:
        if blocking := _in_the_way(folder, Path(name), leaving):
            raise not_ours(blocking)
        if name in leaving:
            keep_private(folder / name, folder / _DRAFT / name)
    (folder / _ASIDE).mkdir()
    for name in reversed(leaving):
        _move(name, folder, folder / _ASIDE)
    for name in _in_order(later.files, later.marker):
        _move(name, folder / _DRAFT, folder)


def keep_private(earlier: Path, draft: Path) -> None:
    """Let nobody read the draft who could not read the file that it replaces."""
    with suppress(PermissionError):  # Some file systems have no permissions to set.
        draft.chmod(draft.stat().st_mode & (earlier.stat().st_mode | 0o700))


def not_ours(path: Path) -> FedfairError:
    return FedfairError(
        f"{path} was not written by fedfair, so it will not be replaced. Move it away, or write "
        "to another folder."
    )


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout  # It takes longer to import than `--help` to run.

    staging = folder / _STAGING
    staging.mkdir(exist_ok=True)
    lock = FileLock(staging / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise FedfairError(
            f"Another fedfair program is writing {folder}. Let it finish, or write to another "
            "folder."
        ) from error
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (staging / "lock").unlink(missing_ok=True)
            staging.rmdir()


def _settle(folder: Path) -> None:
    """Finish a swap whose marker has moved in, or else undo it. This too may be cut short."""
    draft, aside = folder / _DRAFT, folder / _ASIDE
    if aside.is_dir() and (draft / RECORD).exists():
        later = Inventory.read(draft)
        left = [file.relative_to(aside).as_posix() for file in aside.rglob("*") if file.is_file()]
        if (draft / later.marker).exists():
            _undo(folder, left, later)
        else:
            (draft / RECORD).replace(folder / RECORD)
            _remove_emptied(folder, left)
    for leftover in aside, draft:
        shutil.rmtree(leftover, ignore_errors=True)


def _undo(folder: Path, left: list[str], later: Inventory) -> None:
    draft, aside = folder / _DRAFT, folder / _ASIDE
    arrived = [n for n in later.files if not (draft / n).exists() and later.is_unchanged(folder, n)]
    try:
        for name in reversed(_in_order(arrived, later.marker)):
            _move(name, folder, draft)
        for name in _in_order(left, later.marker):
            _move(name, aside, folder)
    except OSError as error:
        raise FedfairError(
            f"A write to {folder} was cut short, and cannot be undone ({error}). The earlier "
            f"output's missing files are in {aside}. Remove the cause and give the command again, "
            "and they are put back."
        ) from error
    _remove_emptied(folder, arrived)


def _in_order(names: Iterable[str], marker: str) -> list[str]:
    """The order of arrival. A model's manifest is the marker of its own folder."""
    return sorted(names, key=lambda n: (n == marker, -n.count("/"), Path(n).name == "model.json"))


def _in_the_way(folder: Path, name: Path, leaving: list[str]) -> Path | None:
    for part in [*reversed(name.parents[:-1]), name]:
        place = folder / part
        leads_on = part != name and place.is_dir() and not place.is_symlink()
        if is_taken(place) and not leads_on and part.as_posix() not in leaving:
            return place
    return None


def _move(name: str, source: Path, target: Path) -> None:
    if is_taken(target / name):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target / name))
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (source / name).rename(target / name)


def _remove_emptied(folder: Path, removed: list[str]) -> None:
    for name in removed:
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()
