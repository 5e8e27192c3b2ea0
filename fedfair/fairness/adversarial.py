"""Adversarial training, after Wadsworth et al. (2018) and FairPAN.

An adversary guesses the group from the classifier's score alone, and the classifier learns to
leave it guessing. As the score is all it reads, the sites' summed counts of rows by group and
score give the very sum of their gradients, at any weights. So the adversary takes its steps at the
coordinator, many in one round, and it does not matter which site holds which group.
"""

from functools import reduce
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from fedfair.evaluation.snapshot import Snapshot
from fedfair.fairness.loop import RatioLoop
from fedfair.fairness.method import Job, LossTerm, Method
from fedfair.metrics.constraint import Constraint
from fedfair.models.nets.adam import Adam
from fedfair.models.nets.dense import Dense
from fedfair.models.nets.network import Network
from fedfair.schema.part import Part

_PRETRAINING_ROUNDS = 5
_PRETRAINING_STEPS, _STEPS, _RATE = 100, 10, 0.0005
_POINTS = 129
_GRID = np.linspace(-4, 4, _POINTS)
"""Log-odds, counted from the threshold."""
_FOCUS = 2.5
"""It stretches the log-odds: evening out rows far from the threshold only costs accuracy."""
_GAIN, _LIMIT = 0.15, 5
_PRETRAINING_PENALTY = 10.0


class AdversaryTerm(LossTerm):
    """The derivative of −λ × the adversary's loss."""

    table: np.ndarray
    """Groups by labels by the steps between the points of the grid."""
    threshold: float
    grouping: int

    @model_validator(mode="after")
    def _table_fits(self) -> Self:
        if self.table.shape[1:] != (2, _POINTS - 1):
            raise ValueError("the adversary's table has a bad shape")
        return self

    def slopes(self, log_odds: np.ndarray, part: Part, rows: np.ndarray) -> np.ndarray:
        steps = np.searchsorted(_GRID[1:-1], log_odds - self.threshold)
        places = part.group_and_label(self.grouping)[rows].astype(np.intp) * (_POINTS - 1) + steps
        return self.table.take(places, mode="clip")  # No row may make a private answer fail.


class Adversary:
    """It reads the score, moved so that the threshold is at 0.5. All groups weigh the same."""

    def __init__(self, groups: int, seed: int, module: str | None = None) -> None:
        self.network, self._seed = _network(groups, module), seed
        self.weights, self._adam = self.network.initial(seed), Adam(self.network.size)
        self._inputs = 1 / (1 + np.exp(-_FOCUS * _GRID[:, None]))

    def log_chances(self) -> np.ndarray:
        """Groups by points of the grid."""
        return _log_softmax(self.network.outputs(self.weights, self._inputs)).T

    def learn(self, shares: np.ndarray, steps: int, rate: float) -> None:
        """`shares` is groups by points of the grid, and adds up to 1."""

        def slopes(outputs: np.ndarray) -> np.ndarray:
            errors = np.exp(_log_softmax(outputs)) * shares.sum(axis=0)[:, None] - shares.T
            return errors[:, -outputs.shape[1] :].astype(np.float32)

        inputs, self._seed = self._inputs.astype(np.float32), self._seed + 1
        with self.network.training(self._seed, "cpu") as gradient_of:
            for _ in range(steps):
                self.weights -= rate * self._adam.step(gradient_of(self.weights, inputs, slopes))


class _Duel(Method):
    """Against one grouping's adversary."""

    def __init__(self, job: Job, constraint: Constraint) -> None:
        super().__init__(job)
        options, self._constraint = job.options, constraint
        self._counts = job.group_counts[constraint.grouping]
        self.loop = RatioLoop(constraint, self._counts.shape[1], _GAIN, _LIMIT)
        self._counted = constraint.steerable(constraint.compared(self._counts.sum(axis=0)))
        """The adversary guesses among these groups: the others are too small for a ratio."""
        guessed = int(self._counted.sum())
        self._adversary = (
            Adversary(guessed, options.seed, options.adversary) if guessed > 1 else None
        )
        self._rounds, self._threshold, self._memory = 0, 0.0, np.zeros((guessed, _POINTS))

    @property
    def weight(self) -> float:
        """λ."""
        if self._rounds < _PRETRAINING_ROUNDS:
            return 0.0
        if self.job.options.adversary_weight is not None:
            return self.job.options.adversary_weight
        return float(np.expm1(np.ptp(self.loop.multipliers)))

    def pace(self) -> float:
        """The larger λ, the slower both networks, or they would chase each other in circles."""
        return (1 + self.weight) ** -0.5

    def loss_term(self) -> LossTerm | None:
        if not (self._adversary and self.weight):
            return None
        counts, constraint = self._counts[0], self._constraint
        rises = np.diff(self._adversary.log_chances()) / (_GRID[1] - _GRID[0])
        # From the classifier's row weights, in which the labels weigh the same, to the adversary's.
        in_group = 1 / constraint.compared(counts[self._counted]).clip(1) / len(rises)
        reweighing = np.outer(
            in_group, np.array(constraint.measure.labels) * 2 * counts.sum(axis=0)
        )
        table = np.zeros((*counts.shape, _POINTS - 1), np.float32)
        table[self._counted] = self.weight * reweighing[:, :, None] * rises[:, None]
        return AdversaryTerm(table=table, threshold=self._threshold, grouping=constraint.grouping)

    def steer(self, snapshot: Snapshot) -> dict[str, Any]:
        if not self._adversary:
            return {}
        self._rounds += 1
        self._threshold = snapshot.threshold_log_odds(self.job.options)
        shares = self._shares(snapshot)
        if self._rounds == _PRETRAINING_ROUNDS:
            self._memory = shares.copy()
            self._adversary.learn(shares, _PRETRAINING_STEPS, _RATE)
        elif self._rounds > _PRETRAINING_ROUNDS:
            self._memory += self.pace() ** 2 / 4 * (shares - self._memory)
            self._adversary.learn(self._memory, _STEPS, _RATE * self.pace())
        if self._rounds >= _PRETRAINING_ROUNDS:
            self.loop.update(snapshot)
        log_chances = self._adversary.log_chances()
        guesses = log_chances.argmax(axis=0)
        return {
            "lambda": self.weight,
            "adversary_loss": float(-(shares * log_chances).sum()),
            "adversary_accuracy": float(shares[guesses, np.arange(_POINTS)].sum()),
            "classifier_accuracy": snapshot.confusion(self._constraint).rate("accuracy").value,
        }

    def penalty(self, snapshot: Snapshot) -> float:
        options = self.job.options
        if options.adversary_weight == 0 or not self._adversary:
            return 0.0
        if self._rounds < _PRETRAINING_ROUNDS:  # A net that has learnt nothing may well look fair.
            return _PRETRAINING_PENALTY
        # A shortfall read from few flags is mostly noise, and worth less accuracy.
        hits, totals = snapshot.rates(self._constraint)
        fewest = totals[self._counted].min() * hits.sum() / totals.sum()
        return float(np.clip(0.15 * fewest**0.5, 0.3, 2)) * self.loop.shortfall(snapshot)

    def _shares(self, snapshot: Snapshot) -> np.ndarray:
        points = np.searchsorted((_GRID[1:] + _GRID[:-1]) / 2, snapshot.log_odds - self._threshold)
        seen = self._constraint.compared(snapshot.counts[self._constraint.grouping][self._counted])
        counts = np.array([np.bincount(points, row, _POINTS) for row in seen])
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        return shares / max(shares.sum(), 1)


class AdversaryTerms(LossTerm):
    terms: tuple[LossTerm, ...]

    def slopes(self, log_odds: np.ndarray, part: Part, rows: np.ndarray) -> np.ndarray:
        return reduce(np.add, (term.slopes(log_odds, part, rows) for term in self.terms))


class Adversarial(Method):
    """Each grouping has an adversary and a λ of its own."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._duels = [_Duel(job, constraint) for constraint in job.constraints]

    def pace(self) -> float:
        return min(duel.pace() for duel in self._duels)

    def loss_term(self) -> LossTerm | None:
        terms = tuple(term for duel in self._duels if (term := duel.loss_term()))
        return AdversaryTerms(terms=terms) if terms else None

    def steer(self, snapshot: Snapshot) -> dict[str, Any]:
        """The history follows the adversary that presses hardest."""
        return max(
            (duel.steer(snapshot) for duel in self._duels), key=lambda one: one.get("lambda", -1)
        )

    def penalty(self, snapshot: Snapshot) -> float:
        return sum(duel.penalty(snapshot) for duel in self._duels)


def _network(groups: int, module: str | None) -> Network:
    if module is None:
        return Dense(1, 32, 32, 32, groups)
    from fedfair.models.nets.torch_network import TorchNetwork, own_builder

    outputs = (1, 2) if groups == 2 else (groups,)
    return TorchNetwork(own_builder(module, groups), 1, outputs=outputs)


def _log_softmax(outputs: np.ndarray) -> np.ndarray:
    """One output stands for the log-odds of the second of two groups."""
    if outputs.shape[1] == 1:
        outputs = np.hstack([np.zeros_like(outputs), outputs])
    return outputs - np.logaddexp.reduce(outputs, axis=1, keepdims=True)
