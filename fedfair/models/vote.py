"""A k-of-n vote among models, as a model of its own.

A row's margin is the k-th highest of its members' distances from their thresholds. So its score
is 0.5 or more exactly where k members flag it. That score ranks rows, and is no probability.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from fedfair.models.folder import opened
from fedfair.models.model import MANIFEST, Model, Recipe
from fedfair.models.scorer import (
    MARGIN_LIMIT,
    SCORES,
    Scorer,
    grid_steps,
    step_at,
    steps_of,
    threshold_at,
)
from fedfair.options.controls import Controls
from fedfair.schema.edges import no_edges
from fedfair.schema.encoding import Encoding
from fedfair.schema.part import Part
from fedfair.storage.formats import json_text

FILE = "vote.json"


class Vote(Scorer):
    kind: ClassVar[str] = "vote"

    members: tuple[Model, ...]
    needed: int

    @model_validator(mode="after")
    def _can_vote(self) -> Self:
        if not 1 <= self.needed <= len(self.members):
            raise ValueError("the vote needs from one to all of its members")
        if not all(can_join(member, self.members[0]) for member in self.members):
            raise ValueError("the members of a vote must read the same inputs, and not the group")
        return self

    def margins(self, part: Part) -> np.ndarray:
        return self._margins(part.matrix)

    def scores(self, matrix: np.ndarray, encoding: Encoding) -> np.ndarray:
        return SCORES[grid_steps(self._margins(matrix))]

    def rescaled(self, slope: float, offset: float) -> Scorer:
        raise TypeError("A vote's threshold is fixed by its members, so it cannot be calibrated.")

    def files(self, encoding: Encoding) -> dict[str, bytes]:
        files = {FILE: json_text({"needed": self.needed, "members": len(self.members)}).encode()}
        for number, member in enumerate(self.members, start=1):
            files |= {f"member-{number}.{name}": data for name, data in member.files().items()}
        return files

    @classmethod
    def from_files(cls, files: dict[str, bytes], folder: Path, module: object) -> Self:
        def member(prefix: str) -> Model:
            manifest = json.loads(files[prefix + MANIFEST])
            return opened(manifest, lambda name: files[prefix + name], folder, module)

        vote = json.loads(files[FILE])
        members = [member(f"member-{number + 1}.") for number in range(vote["members"])]
        return cls(members=tuple(members), needed=vote["needed"])

    def _margins(self, inputs: np.ndarray) -> np.ndarray:
        distances = []
        for member in self.members:
            scores = member.score_inputs(inputs).astype(np.float64)
            distance = steps_of(scores) - step_at(member.threshold)
            flagged = scores >= member.threshold
            distances.append(np.where(flagged, distance.clip(min=0), distance.clip(max=-1)))
        return np.sort(distances, axis=0)[-self.needed].astype(np.int32)


def can_join(model: Model, first: Model) -> bool:
    return not model.group_thresholds and model.encoding.inputs == first.encoding.inputs


def vote(members: Sequence[Model], needed: int) -> Model:
    """The model that flags a row where at least `needed` of `members` do."""
    scorer, inputs = Vote(members=tuple(members), needed=needed), members[0].encoding.inputs
    held = [set(member.controls.monotone) for member in members]
    return Model(
        recipe=Recipe(model="vote", fairness=f"{needed}-of-{len(members)}"),
        schema=members[0].schema,
        encoding=Encoding(inputs=inputs, edges=no_edges(len(inputs))),
        scorer=scorer,
        fpr=members[0].fpr,
        alert_rate=members[0].alert_rate,
        controls=Controls(monotone=tuple(sorted(set.intersection(*held)))),
        profiles=members[0].profiles,
        for_sharing=all(member.for_sharing for member in members),
        threshold=threshold_at(MARGIN_LIMIT),
    )
