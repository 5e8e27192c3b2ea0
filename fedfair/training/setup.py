"""The one set-up, which every check, study and estimator starts from."""

import time
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fedfair import progress
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.federation.questions import Exchange, alone, at_once, counted, together
from fedfair.options.training import DataOptions
from fedfair.schema.agreement import Agreement, agree_schema
from fedfair.schema.differences import find_differences
from fedfair.schema.held_out_file import held_out_warnings
from fedfair.schema.preparation import Prepared, prepare
from fedfair.schema.rows import PARTS, rows_at
from fedfair.schema.schema import Schema, Split
from fedfair.schema.weighing import weighed
from fedfair.training.checkup import Checkup

T = TypeVar("T")
_MIN_LOCAL_ROWS, _MIN_LOCAL_OF_A_LABEL = 50, 3


@dataclass(frozen=True)
class Setup:
    """What every run of an arm starts from, and what it cost. Each run's cost includes it."""

    prepared: Prepared
    rounds: int
    seconds: float

    @property
    def schema(self) -> Schema:
        return self.prepared.dataset.schema


def set_up(options: DataOptions, shares: Split | None = None) -> Exchange[tuple[Setup, Checkup]]:
    """Agree the schema and the encoding, or raise a `FedfairError` that lists every problem."""

    def agree() -> Exchange[tuple[Prepared, Checkup]]:
        progress.stage("checking the sites' data")
        agreement = yield from agree_schema(options, shares)
        schema = yield from weighed(agreement.schema)
        # One deployed site's test file would make the comparison that site's own.
        compared = agreement.test_files > agreement.descriptions.deployed
        prepared, doubts = yield from together(
            prepare(schema), held_out_warnings(schema) if compared else at_once([])
        )
        _require_company(agreement, prepared)
        doubts += yield from find_differences(
            agreement, prepared, accepted=options.accept_differences
        )
        return prepared, Checkup.of(agreement, prepared, doubts)

    (prepared, checkup), rounds, seconds = yield from costed(agree())
    return Setup(prepared, rounds, seconds), checkup


def _require_company(agreement: Agreement, prepared: Prepared) -> None:
    for part, sites, rows in zip(PARTS, prepared.sites_by_part, prepared.labels, strict=True):
        if agreement.descriptions.deployed and sites < 2 and rows.any():
            raise FedfairError(
                f"Fewer than two sites have {MIN_ROWS_TO_NAME} {part} rows, so those figures would "
                "be one site's own. Bring the files up to the same date, or leave out --time."
            )
    for grouping, counts in zip(agreement.schema.groupings, prepared.counts, strict=False):
        (factor, *others), rows = grouping.factors, counts.sum(axis=(0, 2))
        if factor.cuts and not others and np.count_nonzero(rows[:-1]) < 2:
            raise NotEnoughData(
                f"--group {grouping.spec!r}: nobody is in "
                f"{grouping.names[np.argmin(rows[:-1])]!r}. "
                "Check the cut, and the column's unit."
            )


def check_sites(options: DataOptions) -> Exchange[Checkup]:
    return (yield from set_up(options))[1]


def set_up_within(schema: Schema) -> Exchange[Setup]:
    """As `set_up`, for other sites than those that agreed the schema."""

    def agree() -> Exchange[Prepared]:
        return (yield from prepare((yield from weighed(schema))))

    return Setup(*(yield from costed(agree())))


def set_up_alone(site: Site, schema: Schema) -> Setup:
    """For a site that trains on its own rows only. What it trains there is kept with it."""
    rows = rows_at(site, schema)
    labels = rows.labels[rows.positions["train"]]
    positives = int(labels.sum())
    rarer = min(positives, len(labels) - positives)
    if len(labels) < _MIN_LOCAL_ROWS or rarer < _MIN_LOCAL_OF_A_LABEL:
        raise NotEnoughData(f"{len(labels):,} training rows, {positives:,} of them positive")
    return site.cached("set-up", schema.digest, lambda: alone(set_up_within(schema), site))


def costed(exchange: Exchange[T]) -> Exchange[tuple[T, int, float]]:
    """An exchange's result, its rounds and its seconds."""
    started = time.perf_counter()
    result, rounds = yield from counted(exchange)
    return result, rounds, time.perf_counter() - started
