"""Reads the plain data that NumPy pickled into an object array, and runs nothing that it names."""

import io
import pickle
import pickletools
from typing import Any

_NUMPY = {"_reconstruct", "ndarray", "dtype", "scalar"}


class _StandIn:
    """Takes the place of NumPy's classes and functions, and only keeps what it is given."""

    arguments: Any = None
    state: Any = None

    def __new__(cls, *arguments: Any) -> Any:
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


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if module.partition(".")[0] != "numpy" or name not in _NUMPY:
            raise ValueError(f"holds more than plain data ({module[:80]!r}, {name[:80]!r})")
        return _StandIn


def read_literal(pickled: bytes) -> Any:
    """The only element of a pickled array. Anything else is a ValueError."""
    for instruction, slot, _ in pickletools.genops(pickled):
        # The unpickler would set aside memory for every slot below this one.
        if instruction.name.endswith("PUT") and int(slot or 0) > len(pickled):
            raise ValueError("is damaged")
    try:
        match _PlainUnpickler(io.BytesIO(pickled), encoding="latin-1").load():
            case _StandIn(state=(*_, [element])):
                return element
    except (pickle.PickleError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError("is damaged") from error
    raise ValueError("is not an array of one element")
