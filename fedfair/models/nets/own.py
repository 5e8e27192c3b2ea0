"""Users' own torch modules. A message carries no code, so it names a module that is kept here."""

import copy
from itertools import count
from typing import Any

from fedfair.errors import FedfairError, refusal

FAMILY = "own"
_KEPT: dict[str, Any] = {}
_numbers = count(1)


def keep(module: Any) -> str:
    """A name for a module, or for a function that builds one. The user's module never changes."""
    from torch.nn import Module

    if not callable(module):
        raise FedfairError(
            f"Give a torch.nn.Module or a function that builds one, not {type(module).__name__}."
        )
    name = f"{getattr(module, '__name__', type(module).__name__)} {next(_numbers)}"
    _KEPT[name] = copy.deepcopy(module) if isinstance(module, Module) else module
    return name


def kept(name: str | None) -> Any:
    if name not in _KEPT:
        raise refusal(
            "The model `own` needs your torch module, which stays in the process that was given "
            "it. Pass it from Python: fedfair.simulate(data, model=your_module)."
        )
    return _KEPT[name]


def is_built(name: str | None) -> bool:
    """Whether the user gave a module, whose number of inputs is fixed, and not a function."""
    from torch.nn import Module

    return isinstance(kept(name), Module)


def with_names(given: dict[str, Any]) -> dict[str, Any]:
    """A user's keywords for `Options`, with a name in place of each module."""
    given, model = dict(given), given.get("model")
    models = list(model) if isinstance(model, list | tuple) else [model]
    modules = [one for one in models if callable(one)]
    if len(modules) > 1:
        raise FedfairError("A study takes one module of your own. Run a study for each.")
    if modules:
        given["model"] = [FAMILY if callable(one) else one for one in models]
        given["module"] = keep(modules[0])
    if given.get("adversary") is not None:
        given["adversary"] = keep(given["adversary"])
    return given
