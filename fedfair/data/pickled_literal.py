"""Read the plain data that NumPy pickled into an object array, without unpickling.

`pickletools` only lists the instructions. The few that build text, numbers, lists, tuples and dicts
are carried out here. Nothing is imported and nothing that the file names is ever called.
"""

import pickletools
from dataclasses import dataclass
from typing import Any

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = {"BININT", "BININT1", "BININT2", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE"}
_LITERALS |= {"BINBYTES", "SHORT_BINBYTES", "BINSTRING", "SHORT_BINSTRING"}
_TAKEN = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}
_TAKEN |= {"STACK_GLOBAL": 2, "REDUCE": 2, "BUILD": 1}
_NUMPY = {"_reconstruct", "ndarray", "dtype", "scalar"}


@dataclass
class _NumPy:
    """Stands for one of NumPy's classes or functions, or for what it would have returned."""

    name: str
    arguments: Any = None
    state: Any = None


def read_literal(pickled: bytes) -> Any:
    """The only element of a pickled array. Anything else is a ValueError."""
    try:
        match _run(pickled):
            case _NumPy("_reconstruct", state=(*_, [element])):
                return element
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError("is damaged") from error
    raise ValueError("is not an array of one element")


def _run(pickled: bytes) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    for instruction, argument, _ in pickletools.genops(pickled):
        name = instruction.name
        marked = name in ("TUPLE", "APPENDS", "SETITEMS")
        start = marks.pop() if marked else len(stack) - _TAKEN.get(name, 0)
        taken, stack[start:] = stack[start:], []
        if name in _LITERALS or name in _CONSTANTS:
            stack.append(_CONSTANTS.get(name, argument))
        elif name in ("EMPTY_LIST", "EMPTY_DICT"):
            stack.append([] if name == "EMPTY_LIST" else {})
        elif "TUPLE" in name:
            stack.append(tuple(taken))
        elif name in ("APPEND", "APPENDS"):
            stack[-1].extend(taken)
        elif name in ("SETITEM", "SETITEMS"):
            stack[-1].update(zip(map(_text, taken[::2]), taken[1::2], strict=True))
        elif name == "MARK":
            marks.append(len(stack))
        elif name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[argument])
        elif name in ("GLOBAL", "STACK_GLOBAL"):
            stack.append(_global(*map(_text, taken or str(argument).split(" "))))
        elif name == "REDUCE":
            stack.append(_called(*taken))
        elif name == "BUILD":
            (stack[-1].state,) = taken
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ValueError(f"holds more than plain data ({name})")
    return stack[-1]


def _text(item: object) -> str:
    """Hashing or printing anything nested could take exponential time."""
    if not isinstance(item, str | int):
        raise ValueError("has a name that is neither text nor a whole number")
    return str(item)


def _global(module: str, name: str) -> _NumPy:
    if module.partition(".")[0] != "numpy" or name not in _NUMPY:
        raise ValueError(f"holds more than plain data ({module[:80]!r}, {name[:80]!r})")
    return _NumPy(name)


def _called(function: _NumPy, arguments: Any) -> Any:
    """NumPy's integers and text, as `np.unique` and `np.arange` give them, become Python's."""
    match function.name, arguments:
        case "scalar", (_NumPy("dtype", (str(kind), *_)), bytes(raw)):
            if kind.startswith("U"):
                return raw.decode("utf-32-le")
            if kind.startswith(("i", "u")) and len(raw) <= 8:
                return int.from_bytes(raw, "little", signed=kind[0] == "i")
    return _NumPy(function.name, arguments)
