"""SURE's .npz: training and test arrays, and subgroups that may overlap.

`X_train`, `y_train` and `X_train_sensitive` have a row each, as do those of `test`. The last has a
0/1 column for each subgroup, and `sensitive_cols` is a pickled {grouping: [(name, column), ...]}.
"""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import pandas as pd

from fedfair.data.names import column_key, spec_parts
from fedfair.data.pickled_literal import read_literal
from fedfair.data.reading.limits import MAX_COLUMNS
from fedfair.errors import FedfairError
from fedfair.options.training import AnyOptions

LABEL = "y"
MAX_ARRAY_BYTES = 8 << 30
_MAX_PICKLE_BYTES = 1 << 20
_DAMAGED = (ValueError, OSError, EOFError, RuntimeError, SyntaxError, TokenError, zlib.error)


@dataclass(frozen=True)
class SureData:
    """The inputs are x0, x1 and so on, the label is y, and each of `groups` is a column too."""

    train: pd.DataFrame
    test: pd.DataFrame
    groups: tuple[str, ...]

    def with_conventions(self, options: AnyOptions) -> AnyOptions:
        """The label and groups, where the user named none. No group becomes an input unasked."""
        group = options.group or tuple(name for name in self.groups if name not in options.watch)
        keys = set(map(column_key, self.train))
        grouped = [key for spec in (*group, *options.watch) for key, *_ in spec_parts(spec, keys)]
        named = set(map(column_key, [*grouped, *options.keep]))
        unused = tuple(name for name in self.groups if column_key(name) not in named)
        return options.but(label=options.label or LABEL, group=group, drop=options.drop + unused)


def unpack_sure(data: Any, test: Any, options: AnyOptions) -> tuple[Any, Any, AnyOptions]:
    """The training rows, test rows and options that an .npz stands for. Others pass through."""
    sources = list(data) if isinstance(data, list | tuple) else [data]
    if not any(isinstance(s, str | Path) and Path(s).suffix.lower() == ".npz" for s in sources):
        return data, test, options
    if len(sources) > 1 or test is not None or options.time:
        raise FedfairError(
            "An .npz in SURE's format holds its own test rows, and is split among --clients sites. "
            "Give it as the only file, without --test or --time."
        )
    found = read_sure(sources[0])
    return found.train, found.test, found.with_conventions(options)


def read_sure(path: str | Path) -> SureData:
    try:
        with zipfile.ZipFile(path) as archive:
            parts = [_part(archive, part) for part in ("train", "test")]
            subgroups = _subgroups(archive)
        return _frames(parts, subgroups)
    except (*_DAMAGED, zipfile.BadZipFile) as error:
        raise FedfairError(
            f"{path} cannot be read as SURE's format: {error}. It should hold X_train, y_train and "
            "X_train_sensitive, the same for test, and sensitive_cols."
        ) from None


def _part(archive: zipfile.ZipFile, part: str) -> tuple[np.ndarray, ...]:
    names = {f"X_{part}": 2, f"y_{part}": 1, f"X_{part}_sensitive": 2}
    inputs, labels, members = (_numbers(archive, *entry) for entry in names.items())
    if not len(inputs) == len(labels) == len(members):
        raise ValueError(f"{', '.join(names)} differ in their numbers of rows")
    if not np.isin(members, (0, 1)).all():
        raise ValueError(f"X_{part}_sensitive holds values other than 0 and 1")
    return inputs, labels, members.astype(bool)


def _opened(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    if f"{name}.npy" not in archive.namelist():
        raise ValueError(f"it has no {name}")
    member = archive.getinfo(f"{name}.npy")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is not compressed as NumPy does it")
    if member.file_size > MAX_ARRAY_BYTES:
        raise ValueError(f"{name} is over the limit of {MAX_ARRAY_BYTES >> 30} GiB")
    return archive.open(member)


def _numbers(archive: zipfile.ZipFile, name: str, dimensions: int) -> np.ndarray:
    file = _opened(archive, name)
    try:
        values = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, MemoryError, OverflowError):
        raise ValueError(f"{name} is not numbers of the size that its header gives") from None
    values = values[:, 0] if dimensions == 1 and values.shape[1:] == (1,) else values
    if values.dtype.kind not in "biuf" or values.ndim != dimensions or file.read(1):
        raise ValueError(f"{name} is not a {dimensions}-dimensional array of numbers")
    if max(values.shape[1:], default=0) > MAX_COLUMNS:
        raise ValueError(f"{name} is over the limit of {MAX_COLUMNS:,} columns")
    return values.astype(np.float64, copy=False)


def _subgroups(archive: zipfile.ZipFile) -> dict[str, list[tuple[str, int]]]:
    file = _opened(archive, "sensitive_cols")
    np.lib.format.read_magic(file)
    np.lib.format.read_array_header_1_0(file)
    try:
        found = read_literal(file.read(_MAX_PICKLE_BYTES))
    except ValueError as error:
        raise ValueError(f"sensitive_cols {error}") from None
    wrong = ValueError("sensitive_cols is not {grouping: [(name, column), ...]}")
    # References let a small pickle repeat one list many times over.
    if not (isinstance(found, dict) and all(isinstance(v, list | tuple) for v in found.values())):
        raise wrong
    if sum(map(len, found.values())) > MAX_COLUMNS:
        raise ValueError(f"sensitive_cols names more than {MAX_COLUMNS:,} subgroups")
    for pair in (pair for pairs in found.values() for pair in pairs):
        match pair:
            case (str() | int() | float(), int()):
                continue
        raise wrong
    return {str(key): [(str(n), int(c)) for n, c in pairs] for key, pairs in found.items() if pairs}


def _frames(
    parts: list[tuple[np.ndarray, ...]], subgroups: dict[str, list[tuple[str, int]]]
) -> SureData:
    if any(a.shape[1:] != b.shape[1:] for a, b in zip(*parts, strict=True)):
        raise ValueError("the training and test arrays differ in their numbers of columns")
    inputs, labels, members = map(np.concatenate, zip(*parts, strict=True))
    groups: list[tuple[str, pd.Series]] = []
    for grouping, pairs in subgroups.items():
        names, columns = zip(*pairs, strict=True)
        if not all(0 <= column < members.shape[1] for column in columns):
            raise ValueError(f"{grouping!r} names a column that X_train_sensitive lacks")
        chosen = members[:, columns]
        if (chosen.sum(axis=1) <= 1).all():
            groups.append((grouping, _named(names, chosen)))
        else:  # A row has one group in each grouping, so each subgroup becomes a grouping.
            groups += [
                (f"{grouping}/{name}", _named((name, f"not {name}"), np.column_stack([of, ~of])))
                for name, of in zip(names, chosen.T, strict=True)
            ]
    frame = pd.DataFrame(inputs).add_prefix("x").assign(**{LABEL: labels})
    frame = pd.concat([frame, *(values.rename(name) for name, values in groups)], axis=1)
    if frame.columns.map(column_key).has_duplicates:
        raise ValueError("a grouping has the name of another, of an input (x0, x1, ...) or y")
    cut = len(parts[0][0])
    return SureData(frame[:cut], frame[cut:].reset_index(drop=True), tuple(dict(groups)))


def _named(names: tuple[str, ...], members: np.ndarray) -> pd.Series:
    """Each row's subgroup, which is missing where it is in none."""
    return (
        pd.Series(names, dtype="str")[members.argmax(axis=1)]
        .reset_index(drop=True)
        .where(members.any(axis=1))
    )
