"""Atomic outputs: a file or folder appears whole or not at all, and replaces nothing unasked."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fedfair.errors import FedfairError

_DOCUMENTS = ("results.json", "model.json", "consortium.json", "comparison.json")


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
    if not (_is_our_document(path / marker) if marker else path.is_file()):
        kind = f"a folder with fedfair's {marker}" if marker else "a file"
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
def new_folder(path: str | Path, *, marker: str, overwrite: bool = False) -> Iterator[Path]:
    """Yield a folder to fill, which becomes `path` when the block ends without an error.

    In a folder that is replaced, every file that fedfair did not write is kept.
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
        _carry_over(path, draft)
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


def _is_our_document(path: Path) -> bool:
    """Names such as results.json are common, but ours begin with their format's version."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return b"".join(stream.read(64).split()).startswith(b'{"format":')


def _written_by_us(folder: Path) -> set[Path]:
    """Our documents, the files that a model's manifest lists, and the page beside the results."""
    ours: set[Path] = set()
    for place in (folder, folder / "model", *folder.glob("runs/*")):
        for document in (place / name for name in _DOCUMENTS if _is_our_document(place / name)):
            ours.add(document)
            if document.name == "results.json":
                ours.add(place / "report.html")
            elif document.name == "model.json":
                with suppress(ValueError, LookupError):
                    ours |= {place / name for name in json.loads(document.read_bytes())["files"]}
    return ours


def _carry_over(folder: Path, draft: Path) -> None:
    """Copy the user's own files. One that would give way to a new file stops the replacement."""
    ours = _written_by_us(folder)
    for entry in list(folder.rglob("*")):
        if entry in ours or (entry.is_dir() and not entry.is_symlink()):
            continue
        if (target := draft / entry.relative_to(folder)).exists():
            raise FedfairError(
                f"{entry} was not written by fedfair, so nothing was replaced. Move it away."
            )
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(entry, target, follow_symlinks=False)
