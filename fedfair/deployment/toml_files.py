"""The small TOML files of a deployment. Each carries a format version, and names itself if bad."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar

import tomli_w
from filelock import FileLock, Timeout
from pydantic import ValidationError

from fedfair.errors import FedfairError
from fedfair.federation.wire import Value
from fedfair.storage.formats import damaged, require_format
from fedfair.storage.outputs import new_file

D = TypeVar("D", bound="TomlFile")
FORMAT = 1
_MAX_BYTES = 4 << 20


class TomlFile(Value):
    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise FedfairError(f"{path} is missing. Check the path, or restore the file.")
        if path.stat().st_size > _MAX_BYTES:
            raise damaged(path, "it is far too large")
        return cls._parsed(path, path.read_bytes())

    @classmethod
    def read_if_any(cls, path: Path) -> Self | None:
        return cls.read(path) if path.exists() else None

    @classmethod
    @lru_cache(maxsize=32)
    def _parsed(cls, path: Path, content: bytes) -> Self:
        """A site consults its files for every question, and they seldom change."""
        try:
            fields = tomllib.loads(content.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise damaged(path, str(error)) from error
        require_format(path, fields.pop("format", None), FORMAT)
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise damaged(path, faults_of(error)) from error

    def write(self, path: Path, comment: str) -> None:
        fields = {"format": FORMAT} | {
            name: value
            for name, value in self.model_dump(exclude_none=True).items()
            if value not in ({}, ())
        }
        with new_file(path, overwrite=True) as draft:
            text = f"# {comment}\n{tomli_w.dumps(fields, multiline_strings=True)}"
            draft.write_text(text, "utf-8")


def faults_of(error: ValidationError) -> str:
    return "; ".join(
        ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])
        for fault in error.errors()[:5]
    )


def from_user(kind: type[D], **fields: Any) -> D:
    """A document built from what a user typed."""
    try:
        return kind(**fields)
    except ValidationError as error:
        raise FedfairError(f"That cannot be used ({faults_of(error)}).") from error


def require_new(folder: Path) -> None:
    """A folder of keys is never replaced, even when asked."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FedfairError(f"{folder} already exists, and may hold keys. Choose a new folder.")


@contextmanager
def in_use_by_one(folder: Path) -> Iterator[None]:
    """Hold a hub's or a site's folder. The lock ends with the process, however that ends."""
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(timeout=1)
    except Timeout as error:
        raise FedfairError(
            f"Another fedfair program is using {folder}. Let it finish, or stop it first."
        ) from error
    try:
        yield
    finally:
        lock.release()
