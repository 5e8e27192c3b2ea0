"""Outputs appear whole or not at all, and replace only what fedfair wrote, when asked."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fedfair.errors import FedfairError
from fedfair.storage.inventory import RECORD, Inventory, earlier_output, is_taken, with_redrawn_page
from fedfair.storage.replacement import draft_within, keep_private, not_ours, recover, swap


def require_free(path: Path, *, overwrite: bool, marker: str | None = None) -> None:
    """Refuse a path that is taken: by a file, or with a `marker`, by a folder's earlier output."""
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not os.access(nearest, os.W_OK) or not (nearest == path or nearest.is_dir()):
        raise FedfairError(
            f"{path} cannot be written, because of {nearest}. Choose another place.",
            shareable="It may not write where it should. Its own log has the path.",
        )
    if nearest != path:
        return
    if not (path.is_dir() if marker else path.is_file()):
        raise FedfairError(
            f"{path} already exists and is not a {'folder' if marker else 'file'}, so it will not "
            "be replaced. Choose another name."
        )
    if marker:
        with _writing(path):
            recover(path)
            _replaceable(path, marker, overwrite)
    elif not overwrite:
        raise _exists(path)


@contextmanager
def new_file(path: str | Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` when the block ends without an error."""
    path = Path(path)
    require_free(path, overwrite=overwrite)
    target = path.resolve()  # A link stays a link.
    with _writing(path), _draft_beside(target) as draft:
        yield draft
        _flush(draft)
        require_free(path, overwrite=overwrite)
        if target.exists():
            keep_private(target, draft)
        draft.replace(target)
    if record := with_redrawn_page(target):
        with new_file(target.parent / RECORD, overwrite=True) as draft:
            draft.write_text(record.text(), encoding="utf-8")


@contextmanager
def new_folder(path: str | Path, *, marker: str, overwrite: bool = False) -> Iterator[Path]:
    """Yield a folder to fill, whose files move to `path` when the block ends without an error.

    `marker` is the file that says an output is complete. A folder that exists stays in place, with
    everything in it but the files of its earlier output.
    """
    require_free(Path(path), overwrite=overwrite, marker=marker)
    path = Path(path).resolve()
    if path.exists():
        with _writing(path), draft_within(path) as draft:
            yield draft
            later = _sealed(draft, marker)
            earlier = _replaceable(path, marker, overwrite)
            if earlier and earlier.kind != later.kind:
                raise _of_another_kind(path, earlier)
            swap(path, earlier, later)
    else:
        with _writing(path), _draft_beside(path) as draft:
            draft.mkdir()
            yield draft
            _sealed(draft, marker)
            draft.rename(path)


def _replaceable(folder: Path, marker: str, overwrite: bool) -> Inventory | None:
    """The folder's earlier output, if it has one. It is refused unless all of it may go."""
    earlier = earlier_output(folder)
    if earlier is None:
        if is_taken(folder / marker):
            raise not_ours(folder / marker)
        return None
    if earlier.marker != marker:
        raise _of_another_kind(folder, earlier)
    if not overwrite:
        raise _exists(folder)
    if changed := [n for n in earlier.present(folder) if not earlier.is_unchanged(folder, n)]:
        named = ", ".join(changed[:5]) + (f" and {len(changed) - 5} more" if changed[5:] else "")
        raise FedfairError(
            f"In {folder}, {named} changed after fedfair's last write, so nothing will be "
            "replaced. Move away what you want to keep and delete what you do not, or write to "
            "another folder."
        )
    return earlier


def _sealed(draft: Path, marker: str) -> Inventory:
    """Record the draft's files, those of outputs saved inside it too, and flush them to disk."""
    for inner in list(draft.rglob(RECORD)):
        inner.unlink()
    inventory = Inventory.of_draft(draft, marker)
    (draft / RECORD).write_text(inventory.text(), encoding="utf-8")
    for name in [*inventory.files, RECORD]:
        _flush(draft / name)
    return inventory


@contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    staging = path.with_name(f".{path.name}.partial-{secrets.token_hex(4)}")
    try:
        staging.mkdir(parents=True)
        yield staging / path.name
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FedfairError(
            f"Could not write {path}: {error.strerror or error}. Nothing was replaced. "
            "Check the free space and the permissions, or choose another place.",
            shareable=f"It could not write a file ({error.strerror}). Its own log has the path.",
        ) from error


def _flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())


def _exists(path: Path) -> FedfairError:
    return FedfairError(
        f"{path} already exists. Choose another name, or replace it with --overwrite "
        "(overwrite=True in Python)."
    )


def _of_another_kind(folder: Path, earlier: Inventory) -> FedfairError:
    return FedfairError(
        f"{folder} holds the {earlier.kind} of another command, so it will not be replaced. "
        "Choose another name."
    )
