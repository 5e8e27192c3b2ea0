"""Reads the plain data that NumPy pickled into an object array, and runs nothing that it names."""

import io
import pickle
import pickletools
from typing import Any, NoReturn

_NUMPY = {"_reconstruct", "ndarray", "dtype", "scalar"}
_MAX_TEXT = 1000
_MAX_ARGUMENTS = 3
"""A few bytes can repeat a call, so no call may have much to do."""


class _StandIn:
    """Takes the place of NumPy's classes and functions, and only keeps what it is given."""

    arguments: Any = None
    state: Any = None

    def __new__(cls, *arguments: Any) -> Any:
        if len(arguments) > _MAX_ARGUMENTS:
            raise ValueError("is damaged")
        match arguments:  # NumPy's own text and integers become Python's.
            case _StandIn(arguments=(str(kind), *_)), bytes(raw) if kind[0] == "U":
                return raw.decode("utf-32-le")
            case _StandIn(arguments=(str(kind), *_)), bytes(raw) if kind[0] in "iu":
                return int.from_bytes(raw[:8], "little", signed=kind[0] == "i")
        return super().__new__(cls)

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _ByName(dict):
    """Hashing a nested tuple can take years or overflow the stack, and long integers collide."""

    __slots__ = ()

    def __setitem__(self, key: Any, value: Any) -> None:
        if not (isinstance(key, str) or (isinstance(key, int) and key.bit_length() <= 64)):
            raise ValueError("has a key that is not a name or a short integer")
        super().__setitem__(key, value)


def _refuse(_: object) -> NoReturn:
    raise ValueError("holds more than text, numbers, lists and dicts")


class _PlainUnpickler(pickle._Unpickler):
    """The one written in Python, as only its instructions can be replaced."""

    dispatch = pickle._Unpickler.dispatch | {
        pickle.EMPTY_DICT[0]: lambda self: self.append(_ByName()),
        **dict.fromkeys(pickle.DICT + pickle.EMPTY_SET + pickle.FROZENSET, _refuse),
    }

    def find_class(self, module: str, name: str) -> type:
        if module.partition(".")[0] != "numpy" or name not in _NUMPY:
            raise ValueError(f"holds more than plain data ({module[:80]!r}, {name[:80]!r})")
        return _StandIn


def read_literal(pickled: bytes) -> Any:
    """The only element of a pickled array. Anything else is a ValueError."""
    for instruction, argument, _ in pickletools.genops(pickled):
        if instruction.name.endswith("PUT") and int(argument or 0) > len(pickled):
            raise ValueError("is damaged")
        if isinstance(argument, str | bytes) and len(argument) > _MAX_TEXT:
            raise ValueError(f"has a name that is over the limit of {_MAX_TEXT:,} bytes")
    try:
        match _PlainUnpickler(io.BytesIO(pickled), encoding="latin-1").load():
            case _StandIn(state=(*_, [element])):
                return element
    except (pickle.PickleError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError("is damaged") from error
    raise ValueError("is not an array of one element")
