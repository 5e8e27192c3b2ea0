"""The coordinator's side: share a run's budget out among questions, and read their noisy totals."""

from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np

from fedfair.federation.questions import Exchange, ask
from fedfair.privacy.accounting import Side, deviation, rho_of
from fedfair.privacy.bounds import FILLED, UNIT, Bounded

Measured: TypeAlias = dict[str, np.ndarray]


@dataclass(frozen=True)
class Budget:
    epsilon: float
    """Of the whole run, of which this may be a part."""
    rho: float
    variance: float
    """Of the noise in a total, against what one trusted party would add."""
    seed: int | None = None
    """In a simulation the noise is drawn here, from this. Real sites add their own."""
    spent: dict[Side, float] = field(default_factory=dict)
    """By the whole run."""

    @classmethod
    def of(cls, epsilon: float, variance: float, seed: int | None = None) -> Self:
        return cls(epsilon, rho_of(epsilon) * (1 - 1e-9), variance, seed)

    def part(self, share: float) -> Self:
        return replace(self, rho=self.rho * share)

    def noise(self, clip: float = 1) -> float:
        """The standard deviation of each entry, if it is all spent on one question."""
        return clip * deviation(self.rho, self.variance) * UNIT / FILLED

    def spend_on(self, kind: type[Bounded], clip: float, /, **fields: Any) -> Exchange[Measured]:
        """The total of the rows' vectors, each customer's cut down to the length `clip`."""
        question = kind(rho=self.rho, clip=clip, **fields)
        self.spent[question.scope.side] = self.spent.get(question.scope.side, 0) + self.rho
        total = yield from ask(question)
        measured = {name: total[name] * (clip / FILLED) for name in sorted(total)}
        if self.seed is None:
            return measured
        rng = np.random.default_rng([self.seed, int(question.digest[:32], 16)])
        return {name: rng.normal(one, self.noise(clip)) for name, one in measured.items()}
