"""In a private run every sum passes here: it is bounded, charged, made noisy and stored."""

import logging
from copy import deepcopy
from typing import TypeVar

import numpy as np

from fedfair.data.sites import Site
from fedfair.deployment.masks import Allowance
from fedfair.errors import refusal
from fedfair.federation.questions import (
    Exchange,
    Question,
    Sums,
    Together,
    alone,
    answered,
    at_once,
    relayed,
)
from fedfair.federation.wire import decode, encode
from fedfair.privacy.accounting import Scope, epsilon_of, lies_apart, rho_of
from fedfair.privacy.bounds import Bounded, clipped_sum
from fedfair.schema.dataset import Dataset
from fedfair.schema.groups import MAX_GROUPS, Grouping
from fedfair.schema.schema import Split
from fedfair_client.ledger import Account, Ledger, spent_by_month
from fedfair_client.noise import with_noise
from fedfair_client.policy import Policy, values_in

T = TypeVar("T")
_MAY_SIT_OUT = 0.1
"""The share of the rows that may lie in months with no budget left. They then add nothing."""
_log = logging.getLogger("fedfair")


class Gate:
    def __init__(
        self,
        ledger: Ledger,
        policy: Policy,
        site: Site,
        time: str | None,
        run: str,
        allowance: Allowance,
    ) -> None:
        """A new run that the budget cannot cover is refused here, before anything is spent."""
        self._ledger, self._site, self._policy = ledger, site, policy
        self.epsilon = allowance.epsilon
        self._allowed, accounts = rho_of(allowance.epsilon), ledger.accounts()
        self._paid = spent_by_month([one for one in accounts if one.run != run], time)
        found = next((one for one in accounts if one.run == run), None)
        self._account = deepcopy(found) or Account.opened_today(
            run, allowance.job.split()[0], time, self._months_with_room()
        )
        if not found:
            self._require_room(self._account.months, self._allowed)
        months, of_rows = self._account.months, site.months
        site.readable = None
        if months is not None and of_rows is not None:
            site.readable = site.cached("readable", tuple(months), lambda: np.isin(of_rows, months))

    def answer(self, question: Question, noise_share: float) -> Sums:
        account, key = self._account, f"{question.digest} {noise_share}"
        if (stored := self._ledger.answer(account.run, key)) is not None:
            return decode(stored)
        _require_row_by_row(question)
        for part in _bounded(question):
            self._charge(part.scope, part.rho)
        if account.cost > self._allowed:
            raise refusal("The run asks for more than the ε that it began with.")
        self._require_room(account.months, account.cost)

        def noisy(part: Question) -> Sums:
            assert isinstance(part, Bounded)
            return with_noise(clipped_sum(part, self._site), part.rho, noise_share)

        sums = answered(question, noisy)
        self._ledger.charge(account, key, encode(sums))
        return sums

    def alone(self, exchange: Exchange[T]) -> T:
        """On this site's rows only, so with all of the noise."""
        return alone(
            relayed(exchange, lambda question: at_once(self.answer(question, 1))), self._site
        )

    def is_apart(self, scope: Scope) -> bool:
        site = self._site
        return bool(
            scope.schema
            and lies_apart(
                scope.schema, customers=bool(site.customers), test_file=bool(site.given_test_rows)
            )
        )

    def _charge(self, scope: Scope, rho: float) -> None:
        """Training and test rows have an account each, but only under the run's first split."""
        account, side = self._account, scope.side
        if scope.schema and side != "all":
            split = scope.schema.split.but(validation_share=0)
            split_key = scope.schema.but(
                split=split, groupings=(), watched=0, dropped=(), extra=(), weight=None, amount=None
            ).digest
            account.split = account.split or split_key
            side = side if account.split == split_key and self.is_apart(scope) else "all"
        account.spent[side] = account.spent.get(side, 0) + rho

    def _months_with_room(self) -> list[int] | None:
        if self._site.months is None:
            return None
        months, rows = np.unique(self._site.months, return_counts=True)
        room = np.array([self._left([month]) >= self._allowed for month in months.tolist()], bool)
        if rows[~room].sum() > _MAY_SIT_OUT * rows.sum():
            return months.tolist()
        if not room.all():
            _log.warning("Left out %s rows, whose months have no budget left.", rows[~room].sum())
        return months[room].tolist()

    def _left(self, months: list[int] | None) -> float:
        everywhere, by_month = self._paid
        paid = by_month.values() if months is None else [by_month[month] for month in months]
        return rho_of(self._policy.budget) * (1 + 1e-9) - everywhere - max(paid, default=0)

    def _require_room(self, months: list[int] | None, rho: float) -> None:
        if rho > (left := self._left(months)):
            room = np.floor(100 * epsilon_of(max(left, 0))) / 100
            later = ", or to bring later months" if months else ""
            raise refusal(
                f"Its privacy budget of ε {self._policy.budget:g} leaves room for a run of "
                f"ε {room:g} at most. Lower --epsilon, or ask the site to raise `budget` in its "
                f"policy.toml{later}."
            )


def _bounded(question: Question) -> list[Bounded]:
    if type(question) is Together:
        return [part for one in question.questions for part in _bounded(one)]
    if not isinstance(question, Bounded):
        raise refusal(
            f"It cannot bound what one customer adds to {type(question).__name__}, so it answers "
            "that only with --exact."
        )
    return [question]


def _require_row_by_row(question: Question) -> None:
    """No row may change how another is read, or make the answer fail."""
    for part in values_in(question):
        if (
            (isinstance(part, Dataset) and (part.resampler or part.out_of_fold))
            or (isinstance(part, Split) and (part.copies_apart or part.copies_are_one))
            or (
                isinstance(part, Grouping)
                and not part.estimated
                and np.prod([len(one.names) for one in part.factors], dtype=float) > MAX_GROUPS
            )
        ):
            raise refusal(
                "A model that was resampled, or split among many equal rows, has no bound for one "
                "customer. Use --rows all, or --exact."
            )
