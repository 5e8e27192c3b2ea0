"""How an option is declared, read from a user's keywords, and written back as flags."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, ValidationError

from fedfair.errors import FedfairError
from fedfair.federation.wire import Value


class Need(NamedTuple):
    """What the other options must say for this one to have an effect."""

    words: str
    met: Callable[[Any], object]


@dataclass(frozen=True)
class Flag:
    """Marks a field as a command-line option. The help gets the default and the choices added."""

    metavar: str
    help: str
    needs: Need | None = None
    choices: Callable[[], Collection[str]] | None = None
    """The names that a comma list may hold. Users can register more, so they are looked up late."""
    repeated: bool = False
    alias: str | None = None


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float | np.generic) else value


def one_or_many(value: Any) -> tuple[str, ...]:
    if value is None:
        return ()
    names = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(dict.fromkeys(map(str, names)))


def _comma_list(value: Any) -> tuple[str, ...]:
    names = value.split(",") if isinstance(value, str) else one_or_many(value)
    return one_or_many(name.strip().lower() for name in names)


Name: TypeAlias = Annotated[str | None, BeforeValidator(_as_text)]
Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(one_or_many)]
CommaList: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(_comma_list)]


def flag_name(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def spelled(value: Any) -> str:
    """A value as it is typed after its flag."""
    return ",".join(map(spelled, value)) if isinstance(value, tuple | list) else str(value)


class Declared(Value):
    """A set of options. Each subclass's docstring heads its part of the help."""

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From a user's keywords, where None stands for the default."""
        try:
            options = cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            faults = [
                f"{flag_name(str(fault['loc'][0]))}: "
                + fault["msg"].removeprefix("Value error, ").replace("Extra inputs", "Such options")
                + f" (got {fault['input']!r})."
                for fault in error.errors()
            ]
            raise FedfairError("\n".join(faults)) from None
        options.require_sense()
        return options

    @classmethod
    def taken_from(cls, given: dict[str, Any]) -> Self:
        """As `of`, for the keywords that are this set's. They are removed from `given`."""
        return cls.of(**{name: given.pop(name) for name in cls.model_fields if name in given})

    @classmethod
    def flags(cls) -> dict[str, Flag]:
        fields = cls.model_fields.items()
        return {name: m for name, field in fields for m in field.metadata if isinstance(m, Flag)}

    def changed(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        fields, values = type(self).model_fields, {n: getattr(self, n) for n in self.flags()}
        return {name: value for name, value in values.items() if value != fields[name].default}

    def require_sense(self) -> None:
        """Refuse unknown names, and options that would have no effect or cannot go together."""
        if faults := list(self._unknown_names()) or [*self._idle_options(), *self.conflicts()]:
            raise FedfairError("\n".join(faults))

    def conflicts(self) -> Iterator[str]:
        """A sentence for each pair of options that cannot go together."""
        return iter(())

    def as_flags(self) -> list[str]:
        """The words that give these options on a command line."""
        words, flags = [], self.flags()
        for name, value in self.changed().items():
            if isinstance(value, bool):
                words.append(flag_name(name if value else f"no_{name}"))
                continue
            for one in value if flags[name].repeated else [spelled(value)]:
                words += [flag_name(name), one]
        return words

    def _unknown_names(self) -> Iterator[str]:
        for name, flag in self.flags().items():
            given = getattr(self, name)
            if flag.choices and not (given and set(given) <= set(flag.choices())):
                known = ", ".join(flag.choices())
                yield f"{flag_name(name)}: Choose among {known} (got {spelled(given)!r})."

    def _idle_options(self) -> Iterator[str]:
        changed = self.changed()
        for name, flag in self.flags().items():
            if name in changed and flag.needs and not flag.needs.met(self):
                yield (
                    f"{flag_name(name)} applies only with {flag.needs.words}, so it would do "
                    "nothing here. Leave it out, or add that."
                )
