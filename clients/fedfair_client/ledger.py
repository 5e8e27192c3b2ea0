"""The ledger: what each private run has cost, and every noisy answer that it was given.

A charge and its answer are stored in one transaction, before the reply leaves. So a crash never
loses a charge, and a question that is asked again gets the same noise for nothing.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from fedfair.errors import FedfairError, refusal
from fedfair.privacy.accounting import Side, cost_of
from fedfair.storage.formats import require_format

FILE, _FORMAT = "ledger.sqlite", 1
_TABLES = f"""
CREATE TABLE runs (run TEXT PRIMARY KEY, day, job, time, months, split, spent);
CREATE TABLE answers (run TEXT, question TEXT, reply BLOB, PRIMARY KEY (run, question));
PRAGMA user_version = {_FORMAT};
"""


@dataclass
class Account:
    """One run's."""

    run: str
    day: str
    job: str
    time: str | None
    months: list[int] | None
    """Of the column `time`: those that it reads. With none, it is charged to every month."""
    split: str | None = None
    spent: dict[Side, float] = field(default_factory=dict)

    @classmethod
    def opened_today(
        cls, run: str, job: str, time: str | None, months: list[int] | None
    ) -> "Account":
        return cls(run, date.today().isoformat(), job, time, months)

    @property
    def cost(self) -> float:
        return cost_of(self.spent)


def spent_by_month(accounts: list[Account], time: str | None) -> tuple[float, Counter[int]]:
    """What every row has paid, and what the rows of each month have paid besides."""
    everywhere, by_month = 0.0, Counter[int]()
    for account in accounts:
        if account.months is None or account.time != time:
            everywhere += account.cost
        else:
            by_month.update(dict.fromkeys(account.months, account.cost))
    return everywhere, by_month


class Ledger:
    """It reads the accounts once. A charge is refused if another program has made one since."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self._accounts: dict[str, Account] | None = None
        self._last_answer = 0
        """The number of the latest answer that those accounts include."""

    def accounts(self) -> list[Account]:
        """Change one only through `charge`."""
        return list(self._known().values())

    def answer(self, run: str, question: str) -> bytes | None:
        with self._open() as books:
            found = books.execute(
                "SELECT reply FROM answers WHERE run = ? AND question = ?", (run, question)
            ).fetchone()
        return found and found[0]

    def charge(self, account: Account, question: str, reply: bytes) -> None:
        """`account` includes this answer's cost."""
        row = (
            account.run,
            account.day,
            account.job,
            account.time,
            json.dumps(account.months),
            account.split,
            json.dumps(account.spent),
        )
        accounts, self._accounts = self._known(), None  # After a fault they are read again.
        with self._open() as books:
            answer = account.run, question, reply
            number = books.execute("INSERT INTO answers VALUES (?, ?, ?)", answer).lastrowid
            if number != self._last_answer + 1:
                raise refusal("Another program changed its ledger. Give the command again.")
            books.execute(
                "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET split = excluded.split, spent = excluded.spent",
                row,
            )
        self._accounts, self._last_answer = accounts | {account.run: deepcopy(account)}, number

    def _known(self) -> dict[str, Account]:
        if self._accounts is None:
            last, rows = 0, []
            if self._path.exists():
                with self._open() as books:
                    # In this order, a charge between the two is noticed.
                    (last,) = books.execute("SELECT max(rowid) FROM answers").fetchone()
                    rows = books.execute("SELECT * FROM runs ORDER BY rowid").fetchall()
            self._last_answer = last or 0
            self._accounts = {
                run: Account(run, day, job, time, json.loads(months), split, json.loads(spent))
                for run, day, job, time, months, split, spent in rows
            }
        return self._accounts

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path)) as books, books:
                if not books.execute("SELECT 1 FROM sqlite_master").fetchone():
                    books.executescript(f"BEGIN; {_TABLES} COMMIT;")
                require_format(
                    self._path, books.execute("PRAGMA user_version").fetchone()[0], _FORMAT
                )
                yield books
        except sqlite3.Error as error:
            raise FedfairError(
                f"Could not use {self._path}: {error}. No reply leaves unless it is charged. Free "
                "some space, or restore the latest copy. Deleting it forgets what was spent.",
                shareable="It could not use its ledger, so it sent nothing.",
            ) from error
