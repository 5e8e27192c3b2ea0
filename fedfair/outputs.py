"""Atomic outputs: a file or folder appears whole or not at all, and replaces nothing unasked."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from fedfair.errors import FedfairError


def require_free(path: Path, *, overwrite: bool, marker: str | None = None) -> None:
    """Refuse a path that is taken. A folder is replaced only if `marker` shows it to be ours."""
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not os.access(nearest, os.W_OK) or not (nearest == path or nearest.is_dir()):
        raise FedfairError(f"{path} cannot be written, because of {nearest}. Choose another place.")
    if nearest != path or (marker and _is_empty_folder(path)):
        return
    if not overwrite:
        raise FedfairError(
            f"{path} already exists. Choose another name, or replace it with --overwrite "
            "(overwrite=True in Python)."
        )
    if not ((path / marker).is_file() if marker else path.is_file()):
        kind = f"a folder with a {marker}" if marker else "a file"
        raise FedfairError(
            f"{path} is not {kind}, so it will not be replaced. Choose another name."
        )


@contextmanager
def new_file(path: str | Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` when the block ends without an error."""
    path = Path(path)
    require_free(path, overwrite=overwrite)
    with _staging(path, path.parent) as draft:
        yield draft
        _flush(draft)
        require_free(path, overwrite=overwrite)
        draft.replace(path)


@contextmanager
def new_folder(
    path: str | Path, *, marker: str, overwrite: bool = False, ours: Collection[str] = ()
) -> Iterator[Path]:
    """Yield a folder to fill, which becomes `path` when the block ends without an error.

    In a folder that is replaced, entries that the new one lacks are the user's, and are kept,
    unless `ours` names them.
    """
    path = Path(path).resolve()
    require_free(path, overwrite=overwrite, marker=marker)
    # An empty folder may be a mount point or somebody's working folder, so it is filled in place.
    in_place = _is_empty_folder(path)
    with _staging(path, path if in_place else path.parent) as draft:
        draft.mkdir()
        yield draft
        for file in draft.rglob("*"):
            if file.is_file():
                _flush(file)
        require_free(path, overwrite=overwrite, marker=marker)
        if in_place and _is_empty_folder(path):
            for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == marker):
                entry.rename(path / entry.name)
            return
        if not path.exists():
            draft.rename(path)
            return
        for entry in path.iterdir():
            if entry.name not in ours and not (draft / entry.name).exists():
                _copy(entry, draft / entry.name)
        # Beside the target, not in the staging folder: a kill between the renames loses nothing.
        earlier = path.with_name(f"{path.name}.earlier-{secrets.token_hex(4)}")
        try:
            path.rename(earlier)
            draft.rename(path)
        finally:
            if not path.exists():
                earlier.rename(path)
        shutil.rmtree(earlier)


@contextmanager
def _staging(path: Path, within: Path) -> Iterator[Path]:
    staging = within / f".{path.name}.partial-{secrets.token_hex(4)}"
    try:
        staging.mkdir(parents=True)
        yield staging / path.name
    except OSError as error:
        raise FedfairError(
            f"Could not write {path}: {error.strerror or error}. Nothing was replaced. "
            "Check the free space and the permissions, or choose another place."
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _is_empty_folder(path: Path) -> bool:
    drafts = f".{path.resolve().name}.partial-"
    return path.is_dir() and all(entry.name.startswith(drafts) for entry in path.iterdir())


def _flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())


def _copy(source: Path, target: Path) -> None:
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)
