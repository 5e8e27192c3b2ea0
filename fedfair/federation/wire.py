"""Values that travel between the coordinator and the sites, and their bytes.

A value is JSON plus raw numeric arrays. Decoding builds only `Value` classes that are installed
here, and validates their fields, so a message can carry data but never code.
"""

import hashlib
import json
import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from fedfair.errors import FedfairError, refusal

MAX_MESSAGE_BYTES = 256 << 20
MAX_HEADER_BYTES = 64 << 20  # Parsed, JSON takes up to 30 times its size.
_DTYPES = {"|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8"}
_AS_THEY_ARE = {str, int, float, bool, type(None)}
_CLASSES: dict[str, type["Value"]] = {}


class _Absent:
    def __get__(self, *_: object) -> NoReturn:
        raise AttributeError("schema")


class Value(BaseModel):
    """An immutable record of numbers, text, arrays, tuples, dicts and other values."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        arbitrary_types_allowed=True,
        defer_build=True,
        ignored_types=(_Absent,),
    )

    if TYPE_CHECKING:

        @property
        def schema(self) -> Any: ...

    else:
        schema = _Absent()  # Frees the name of a deprecated pydantic method for our fields.

    recurs: ClassVar[bool] = False
    """Whether it is sent round after round, and so is worth encoding and decoding only once."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _CLASSES[_class_name(cls)] = cls

    @cached_property
    def digest(self) -> str:
        """Equal for equal values, so it serves as a cache key."""
        return hashlib.sha256(encode(self)).hexdigest()

    @cached_property
    def _encoded(self) -> np.ndarray:
        return np.frombuffer(encode(self, outermost=False), np.uint8)

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed. Unlike `model_copy`, it drops cached properties."""
        return type(self)(**(_fields(self) | changes))


def encode(value: Any, *, outermost: bool = True) -> bytes:
    """The bytes of a value, an array, or a container of them."""
    buffers: list[Any] = []
    header = json.dumps(_plain(value, buffers, outermost), separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return b"".join([len(header).to_bytes(8, "little"), header, *buffers])


def _plain(item: Any, buffers: list[Any], outermost: bool) -> Any:
    """No closure: one that calls itself would keep the arrays alive until a collection."""
    if type(item) in _AS_THEY_ARE:
        return item
    if isinstance(item, Value):
        if item.recurs and outermost:
            return {"encoded": _plain(item._encoded, buffers, outermost)}
        fields = {name: _plain(field, buffers, outermost) for name, field in _fields(item).items()}
        return {"value": _class_name(type(item)), "fields": fields}
    if isinstance(item, np.ndarray):
        buffers.append(item.ravel().view(np.uint8))
        buffers.append(bytes(-item.nbytes % 8))  # Keeps every array aligned.
        return {"array": item.dtype.str, "shape": item.shape}
    if isinstance(item, dict):
        return {"dict": {key: _plain(entry, buffers, outermost) for key, entry in item.items()}}
    if isinstance(item, list | tuple):
        return [_plain(entry, buffers, outermost) for entry in item]
    return item.item() if isinstance(item, np.generic) else item


def decode(data: bytes, *, outermost: bool = True) -> Any:
    """The inverse of `encode`. Arrays are read-only views of `data`."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise _refusal(f"has {len(data):,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}")
    offset = 8 + int.from_bytes(data[:8], "little")
    if MAX_HEADER_BYTES < offset <= len(data):
        raise _refusal(f"has {offset:,} bytes of text, and the limit is {MAX_HEADER_BYTES:,}")

    builder = _Builder(data, offset, outermost)
    try:
        value = builder.built(json.loads(data[8:offset]))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as e:
        raise _refusal(f"is malformed ({str(e)[:200]})") from e
    if builder.offset != len(data):
        raise _refusal("is malformed (its length does not match its content)")
    return value


@dataclass
class _Builder:
    data: bytes
    offset: int
    outermost: bool

    def built(self, item: Any) -> Any:
        if isinstance(item, list):
            return [self.built(entry) for entry in item]
        if not isinstance(item, dict):
            return item
        if "dict" in item:
            return {key: self.built(entry) for key, entry in item["dict"].items()}
        if "encoded" in item and self.outermost:
            return _decode_recurring(self.built(item["encoded"]).tobytes())
        if "array" in item:
            array = _array(self.data, self.offset, item["array"], item["shape"])
            self.offset += array.nbytes + -array.nbytes % 8
            return array
        fields = {name: self.built(field) for name, field in item["fields"].items()}
        return _installed_class(item["value"])(**fields)


@lru_cache(maxsize=32)
def _decode_recurring(data: bytes) -> Any:
    return decode(data, outermost=False)


def _array(data: bytes, offset: int, dtype: str, shape: list[int]) -> np.ndarray:
    sizes_fit = all(type(size) is int and 0 <= size <= MAX_MESSAGE_BYTES for size in shape)
    if dtype not in _DTYPES or len(shape) > 32 or not sizes_fit:
        raise ValueError("an array has a bad type or shape")
    array = np.frombuffer(data, dtype, math.prod(shape), offset)
    if dtype == "|b1" and array.view(np.uint8).max(initial=0) > 1:
        raise ValueError("a truth value is neither 0 nor 1")
    return array.reshape(shape)


def _fields(value: Value) -> dict[str, Any]:
    return {name: getattr(value, name) for name in type(value).model_fields}


def _class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _installed_class(name: str) -> type[Value]:
    if name not in _CLASSES and name.startswith("fedfair.") and "__" not in name:
        with suppress(ModuleNotFoundError):
            import_module(name.partition(":")[0])
    if name not in _CLASSES:
        raise ValueError(f"{name!r} is not installed here")
    return _CLASSES[name]


def _refusal(fault: str) -> FedfairError:
    message = f"A message {fault}. Check that both sides run the same version of fedfair."
    return refusal(message)
