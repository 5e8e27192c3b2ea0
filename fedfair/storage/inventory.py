"""Which files in an output folder fedfair wrote. Everything else there is the user's."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from fedfair.errors import FedfairError
from fedfair.storage.formats import json_text, stored_document

RECORD = ".fedfair-files.json"
_FORMAT = 1
_RESULTS, _MANIFEST, _COMPARISON = "results.json", "model.json", "comparison.json"
_PAGE = "report.html"
_PAGE_START = (
    b'<!doctypehtml><htmllang="en"><head><metacharset="utf-8">'
    b'<metahttp-equiv="Content-Security-Policy"'
)
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Inventory:
    marker: str
    """The file whose presence says that the output is complete."""
    kind: str
    files: dict[str, str]
    """The SHA-256 of each file, by its path in the folder."""

    def __post_init__(self) -> None:
        for name in self.files.keys() | {self.marker}:
            if Path(name).anchor or ".." in Path(name).parts or not Path(name).parts:
                raise ValueError(f"{name!r} is not in the folder")

    @classmethod
    def of_draft(cls, draft: Path, marker: str) -> Self:
        files = sorted(file for file in draft.rglob("*") if file.is_file() and file.name != RECORD)
        digests = {file.relative_to(draft).as_posix(): _digest(file) for file in files}
        return cls(marker, _kind(draft / marker), digests)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            with stored_document(folder / RECORD, "list of fedfair's files", _FORMAT) as record:
                return cls(record["marker"], record["kind"], record["files"])
        except FedfairError as error:
            raise FedfairError(f"{error} Or write to another folder.") from error

    def text(self) -> str:
        return json_text({"format": _FORMAT} | asdict(self))

    def present(self, folder: Path) -> list[str]:
        return [name for name in self.files if is_taken(folder / name)]

    def is_unchanged(self, folder: Path, name: str) -> bool:
        """A file behind a link is the user's arrangement, whatever it holds."""
        file = folder.resolve() / name
        return file.is_file() and file.resolve() == file and _digest(file) == self.files[name]


def earlier_output(folder: Path) -> Inventory | None:
    """The output that the folder holds, or what is left of it."""
    found = Inventory.read(folder) if is_taken(folder / RECORD) else _as_listed(folder)
    return found if found and found.present(folder) else None


def with_redrawn_page(path: Path) -> Inventory | None:
    """The folder's new record, if `path` is the page of its results, which is drawn on request."""
    with suppress(FedfairError):  # The page does not need the record.
        if path.name == _PAGE and (record := Inventory.read(path.parent)).marker == _RESULTS:
            return replace(record, files=record.files | {_PAGE: _digest(path)})
    return None


def is_taken(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _as_listed(folder: Path) -> Inventory | None:
    """An output with no record, as 0.1.0 wrote them: its main document lists the rest."""
    markers = (name for name in (_RESULTS, _COMPARISON, _MANIFEST) if _is_ours(folder / name))
    if (marker := next(markers, None)) is None:
        return None
    try:
        if marker == _MANIFEST:
            files = _model_files(folder, "")
        elif marker == _COMPARISON:
            files = {marker: _digest(folder / marker)} | _model_files(folder, "model/")
        else:
            files = _result_files(folder)
        return Inventory(marker, _kind(folder / marker), files)
    except _UNREADABLE as error:
        raise FedfairError(
            f"{folder} holds a damaged output, so fedfair cannot tell its own files there from "
            f"yours ({type(error).__name__}: {str(error)[:200]}). Delete the ones that you do not "
            "need, or write to another folder."
        ) from error


def _result_files(folder: Path) -> dict[str, str]:
    results = _document(folder / _RESULTS)
    names = [_RESULTS]
    if _is_ours(folder / "consortium.json"):
        names.append("consortium.json")
    if _begins_with(folder / _PAGE, _PAGE_START):
        names.append(_PAGE)
    files = {name: _digest(folder / name) for name in names}
    for run in results.get("runs", []):
        files |= _model_files(folder, f"{run['path']}/") if run["path"] else {}
    if recommended := results.get("recommended"):
        # model/ was a copy of that run's folder, so a difference shows that one of them changed.
        run = f"{recommended['path']}/"
        copied = {f"model/{n.removeprefix(run)}": files[n] for n in files if n.startswith(run)}
        files |= copied or _model_files(folder, "model/")
    elif results.get("chosen") and not (results["options"]["score"] or results["options"]["flag"]):
        files |= _model_files(folder, "model/")
    return files


def _model_files(folder: Path, prefix: str) -> dict[str, str]:
    manifest = folder / f"{prefix}{_MANIFEST}"
    if not manifest.is_file():
        return {}
    files = _document(manifest)["files"] | {_MANIFEST: _digest(manifest)}
    card, page = (folder / f"{prefix}card.{suffix}" for suffix in ("json", "html"))
    if _is_ours(card) and _document(card).get("kind") == "card":
        files[card.name] = _digest(card)
        if _begins_with(page, _PAGE_START):
            files[page.name] = _digest(page)
    return {prefix + name: digest for name, digest in files.items()}


def _kind(marker: Path) -> str:
    return _document(marker).get("kind", "study") if marker.name == _RESULTS else marker.stem


def _is_ours(path: Path) -> bool:
    """Names such as results.json are common, but ours begin with their format's version."""
    return _begins_with(path, b'{"format":')


def _begins_with(path: Path, start: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return b"".join(stream.read(256).split()).startswith(start)


def _document(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
