"""What a run uses a site's rows for. The first one is pinned, and another needs its operator."""

import hashlib
import logging
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Self

from fedfair.data import baf
from fedfair.data.customers import names_a_trait
from fedfair.data.names import column_key, spec_parts
from fedfair.deployment.roster import fingerprint
from fedfair.deployment.toml_files import TomlFile
from fedfair.errors import refusal
from fedfair.evaluation.audit.sources import FlagColumn, ScoreColumn
from fedfair.evaluation.explanation.effects import Design
from fedfair.federation.wire import Value
from fedfair.options.training import DataOptions
from fedfair.schema.groups import Grouping
from fedfair.schema.inputs import Input
from fedfair.schema.labels import Label, meaning
from fedfair.schema.schema import Schema
from fedfair.schema.weights import Weights
from fedfair_client.policy import Policy, values_in

PINNED, OFFERED = "purpose.toml", "offered-purpose.toml"
_log = logging.getLogger("fedfair")


class Purpose(TomlFile):
    """Columns are known by `column_key`."""

    labels: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    """As it is stored: only the protected columns that may be inputs."""
    protected: tuple[str, ...] = ()
    """The groups' columns of earlier purposes."""

    @classmethod
    def of_options(cls, options: DataOptions, names: Collection[str]) -> Self:
        """Given the site's columns. Those that it lacks are no part of its purpose."""
        options, keys = baf.with_conventions(options, names), set(map(column_key, names))
        groups = [key for spec in options.specs for key, *_ in spec_parts(spec, keys)]
        read = [*options.keep, *filter(None, [options.weight, options.amount])]
        return cls._of([options.label or ""], options.positive or ["1"], groups, read, keys)

    @classmethod
    def of_question(cls, question: Value, names: Collection[str]) -> Self:
        """Whatever the run's options said, this is what is read."""
        labels, positive, groups, inputs = (list[str]() for _ in range(4))
        conditions = set()
        for part in values_in(question):
            if isinstance(part, Schema):
                inputs += [column.name for column in part.columns]
                part = part.outcome
            if isinstance(part, Label):
                labels.append(part.column)
                positive += part.positive or ["1"]
            elif isinstance(part, Design):
                conditions.add(id(part.condition))
            elif isinstance(part, Grouping):
                (inputs if id(part) in conditions else groups).extend(part.columns)
            elif isinstance(part, Input):
                inputs.append(part.column.name)
            elif isinstance(part, Weights):
                inputs += [column.name for column in part.columns]
            elif isinstance(part, ScoreColumn | FlagColumn):
                inputs.append(part.name)
        return cls._of(labels, positive, groups, inputs, set(map(column_key, names)))

    @classmethod
    def _of(
        cls,
        labels: Iterable[str],
        positive: Iterable[str],
        groups: Iterable[str],
        inputs: Iterable[str],
        keys: set[str],
    ) -> Self:
        label, group, read = (
            tuple(sorted(keys & set(map(column_key, one)))) for one in (labels, groups, inputs)
        )
        return cls(
            labels=label,
            positive=tuple(sorted(set(map(meaning, positive)))) if label else (),
            groups=group,
            inputs=read,
        )

    @property
    def fingerprint(self) -> str:
        return fingerprint(hashlib.sha256(self.model_dump_json().encode()).digest())

    def beyond(self, allowed: "Purpose") -> list[str]:
        """What it uses that `allowed` does not, in words."""
        new = {
            "label": {*self.labels} - {*allowed.labels},
            "positive value": {*self.positive} - {*allowed.positive},
            "group": {*self.groups} - {*allowed.groups},
            "protected input": {*self.inputs} - {*allowed.inputs},
        }
        return sorted(f"{what} {name!r}" for what, names in new.items() for name in names)

    def __str__(self) -> str:
        parts = {
            "label": self.labels,
            "positive": self.positive,
            "groups": self.groups,
            "inputs": self.inputs,
        }
        return "; ".join(f"{name} {', '.join(found)}" for name, found in parts.items() if found)


def pinned_purpose(folder: Path) -> Purpose | None:
    return Purpose.read_if_any(folder / PINNED)


def pin_purpose(purpose: Purpose, folder: Path) -> None:
    purpose.write(folder / PINNED, "What runs may use this site's rows for.")


def require_purpose(asked: Purpose, folder: Path, policy: Policy, *, pin: bool = False) -> None:
    """With `pin`, it becomes the site's purpose if there is none yet."""
    pinned = pinned_purpose(folder)
    protected = {
        *map(column_key, [*policy.protected, *(policy.groups or ())]),
        *(pinned.groups + pinned.protected if pinned else asked.groups),
    }
    asked = asked.but(inputs=[key for key in asked.inputs if key in protected])
    allowed = pinned or _first_allowed(asked, policy, protected)
    if new := asked.beyond(allowed):
        offered = _offer(asked, pinned, protected)
        offered.write(folder / OFFERED, "Refused until it is accepted.")
        _log.warning("The hub asks for another purpose: %s.", offered)
        raise refusal(
            f"This site has not agreed to the {', the '.join(new)}. "
            "Leave that out, with --drop for an input, "
            f"or its operator can run `fedfair-client accept SITE {offered.fingerprint}`."
        )
    if pin and not pinned and asked.labels:
        pin_purpose(allowed, folder)
        _log.warning("Pinned the purpose: %s.", allowed)


def _first_allowed(asked: Purpose, policy: Policy, protected: set[str]) -> Purpose:
    """What a site with no purpose yet grants without its operator."""
    labels = [key for key in asked.labels if key not in protected and not names_a_trait(key)]
    return asked.but(
        labels=[column_key(policy.label)] if policy.label else labels,
        groups=asked.groups if policy.groups is None else tuple(map(column_key, policy.groups)),
        inputs=(),
    )


def _offer(asked: Purpose, pinned: Purpose | None, protected: set[str]) -> Purpose:
    """More groups or inputs for the same label add to the purpose. Another label replaces it."""
    if pinned and {*asked.labels, *asked.positive} <= {*pinned.labels, *pinned.positive}:
        asked = pinned.but(
            groups=sorted({*pinned.groups, *asked.groups}),
            inputs=sorted({*pinned.inputs, *asked.inputs}),
        )
    return asked.but(protected=sorted(protected - set(asked.groups)))
