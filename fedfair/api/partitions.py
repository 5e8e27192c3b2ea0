"""Deal one table's rows out to simulated sites: `iid`, `dirichlet:ALPHA` or `by:COLUMN`."""

import math
import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from fedfair.data.indexing import counts_of, positions_by_code
from fedfair.data.table import Table
from fedfair.errors import FedfairError
from fedfair.federation.questions import MAX_SITES
from fedfair.options.simulation import SiteOptions

_DEFAULT_SITES = 3


def site_column(spec: str) -> str | None:
    kind, _, argument = spec.partition(":")
    return argument if kind.strip().lower() == "by" else None


def partition(
    table: Table,
    how: SiteOptions,
    seed: int,
    labels: Callable[[], np.ndarray],
    customers: np.ndarray | None,
) -> dict[str, np.ndarray]:
    """The positions of each site's rows, by site name. Every site gets at least one.

    Dealt at random, a customer's rows go to one site.
    """
    (kind, _, argument), sites = how.partition.partition(":"), how.clients
    kind, rng = kind.strip().lower(), np.random.default_rng(seed)
    first: np.ndarray | slice = slice(None)
    spread, units = first, table.rows
    if customers is not None:
        spread, known = pd.factorize(customers, sort=True)
        units, first = len(known), np.empty(len(known), np.intp)
        first[spread[::-1]] = np.arange(table.rows)[::-1]
    if sites is not None and not 1 <= sites <= min(MAX_SITES, units):
        raise FedfairError(
            f"--clients {sites!r}: choose from 1 to {min(MAX_SITES, units):,} sites."
        )
    if column := site_column(how.partition):
        names, owners = _by_column(table, column, sites)
    else:
        sites = sites or min(_DEFAULT_SITES, units)
        names = site_names(sites)
        if kind == "iid" and not argument:
            owners = rng.integers(sites, size=units, dtype=np.int16)
        elif kind == "dirichlet":
            owners = _dirichlet(labels()[first], _alpha(argument), sites, rng)
        else:
            raise FedfairError(
                f"--partition {how.partition!r} is not known. Use iid, dirichlet:0.5 or by:COLUMN."
            )
        owners[rng.choice(units, sites, replace=False)] = np.arange(sites)
        owners = owners[spread]
    return dict(zip(names, positions_by_code(owners, len(names)), strict=True))


def site_names(sites: int) -> list[str]:
    return [f"site-{number:0{len(str(sites))}}" for number in range(1, sites + 1)]


def _alpha(argument: str) -> float:
    try:
        alpha = float(argument)
    except ValueError:
        alpha = math.nan
    if not 1e-6 <= alpha <= 1e9:
        raise FedfairError(
            f"--partition dirichlet:{argument} needs a positive number, such as dirichlet:0.5. "
            "The smaller it is, the more the sites differ."
        )
    return alpha


def _dirichlet(
    labels: np.ndarray, alpha: float, sites: int, rng: np.random.Generator
) -> np.ndarray:
    """Each label's rows are shared out in proportions drawn from Dirichlet(alpha)."""
    owners = np.empty(len(labels), np.int16)
    for label in (-1, 0, 1):
        rows = np.flatnonzero(labels == label)
        owners[rows] = rng.choice(sites, len(rows), p=rng.dirichlet(np.full(sites, alpha)))
    return owners


def _by_column(table: Table, column: str, sites: int | None) -> tuple[list[str], np.ndarray]:
    """A site for each value, or the values in order dealt into `sites` runs."""
    text = table.text(column)
    keys = [*text.keys, "(missing)"]
    used = {keys[code] for code in np.flatnonzero(counts_of(text.codes, len(keys), -1)) - 1}
    numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", key) for key in used - {keys[-1]})
    values = sorted(
        used, key=lambda key: (key == keys[-1], float(key) if numeric and key != keys[-1] else key)
    )
    if sites is None and len(values) > MAX_SITES:
        raise FedfairError(
            f"--partition by:{column} would make {len(values):,} sites, and the limit is "
            f"{MAX_SITES:,}. Add --clients N to share the values among N sites."
        )
    if sites is not None and sites < len(values):
        names = site_names(sites)
        owner = {key: rank * sites // len(values) for rank, key in enumerate(values)}
    else:
        spelled = dict(zip(keys, [*text.labels, keys[-1]], strict=True))
        names = [f"{column}={spelled[key]}" for key in values]
        owner = {key: rank for rank, key in enumerate(values)}
    return names, np.array([owner.get(key, 0) for key in keys], np.int16)[text.codes]


def owners_by_value(sites: list[Table], rows: Table, columns: list[str]) -> np.ndarray:
    """Each row's site, by the first of these columns of which no two sites share a value; or −1."""
    for column in (name for name in columns if all(name in table for table in (*sites, rows))):
        if len(columns) > 1 and any(
            len(set(site.take(np.arange(min(site.rows, 50))).text(column).codes)) > 1
            for site in sites
        ):
            continue
        texts = [site.text(column) for site in sites]
        held = [
            (text.keys[code], index)
            for index, text in enumerate(texts)
            for code in np.unique(text.codes)
            if code >= 0
        ]
        if len(owner := dict(held)) == len(held):
            text = rows.text(column)
            return text.lookup(np.array([owner.get(key, -1) for key in text.keys], np.intp), -1)
    return np.full(rows.rows, -1)
