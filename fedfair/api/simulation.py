"""Simulate a consortium on one machine, beside the arms that it should be compared with."""

import hashlib
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fedfair import progress
from fedfair.api.simulated_sites import Data, SimulatedSites, deal, open_tables
from fedfair.catalog import METHODS
from fedfair.data.generator import generate
from fedfair.data.sites import Site, Source, open_test_table
from fedfair.data.sure_format import unpack_sure
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.assessment import assess
from fedfair.federation.in_process import federate
from fedfair.federation.questions import alone, counted
from fedfair.models.model import Recipe
from fedfair.models.nets.own import with_names
from fedfair.options import Options, chosen
from fedfair.report.results import RESULTS
from fedfair.schema.agreement import agree_schema
from fedfair.schema.schema import Schema
from fedfair.storage.outputs import require_free
from fedfair.training.checkup import Checkup, check_sites
from fedfair.training.loop import (
    Setup,
    begin_study,
    explain_study,
    federated_runs,
    name_paths,
    recipes,
    set_up,
    set_up_alone,
    steerable,
    train,
)
from fedfair.training.study import ARMS, Run, Study
from fedfair.training.sweep import TARGETS, sweep_targets

DEMO_ROWS = 300_000


def simulate(
    data: Data | None = None,
    *,
    clients: int | None = None,
    partition: str | None = None,
    test: Source | None = None,
    arms: str | Collection[str] = ARMS,
    out: str | Path | None = None,
    overwrite: bool = False,
    report: bool = True,
    targets: Sequence[float] = (),
    **given: Any,
) -> Study:
    """Train across simulated sites, and score every arm on the same test rows.

    `data` is a DataFrame or file, which is split among `clients` sites (3 by default), or a list
    or dict of them, one for each site. Without it, BAF-like rows are generated. The other keywords
    are the fields of `Options`, such as `label`, `group`, `model` and `fairness`. Nothing is
    written unless `out` is given. `model` and `adversary` may be torch modules: see docs/nets.md.
    `targets` is for `sweep`.
    """
    options = Options.of(**with_names(given))
    try:
        arms = chosen(arms, ARMS)
    except FedfairError as error:
        raise FedfairError(f"--arms: {error} (got {arms!r}).") from None
    if out is not None:
        require_free(Path(out), overwrite=overwrite, marker=RESULTS)
    given_sites = {"clients": clients, "partition": partition, "arms": None if targets else arms}
    record = _record(data, test, given_sites)
    if data is None:
        progress.note(f"No data was given, so {DEMO_ROWS:,} BAF-like rows are generated.")
        data = generate(DEMO_ROWS, seed=options.seed)
    data, test, options = unpack_sure(data, test, options)
    tables = open_tables(data, options)
    held_out = open_test_table(test, tables.values(), options)

    study = None
    for seed in range(options.seed, options.seed + options.seeds):
        seeded, started = options.but(seed=seed), time.perf_counter()
        progress.stage("checking the sites' data")
        members = deal(tables, held_out, seeded, clients, partition)
        agreement, rounds = federate(counted(agree_schema(seeded)), members.sites)
        members.share_copy_numbers(agreement.schema)
        seconds = time.perf_counter() - started
        agreement.notes.extend([] if study else members.test_notes(agreement.schema))
        setup = federate(set_up(agreement.schema, rounds, seconds), members.sites)
        study = study or begin_study(options, agreement, setup.prepared)
        study.runs += _arms(members, setup, seeded, arms, targets, study.notes)
    assert study
    if not study.runs:
        raise FedfairError(f"Nothing is left to run. {study.notes[-1]}")
    name_paths(study)
    study.simulation = record
    if out is not None and report:
        federate(explain_study(study), members.sites)
        record["sha256"] = {name: _sha256(name) for name in record["files"] if Path(name).is_file()}
    if out is not None:
        progress.stage(f"writing {out}")
        study.save(out, overwrite=overwrite, report=report)
    return study


def sweep(
    data: Data | None = None, *, target_ratio: str | Sequence[float] = TARGETS, **given: Any
) -> Study:
    """As `simulate` for the federated arm, with a run for each of several target ratios."""
    targets = sweep_targets(target_ratio)
    given |= {"arms": "federated", "targets": targets, "target_ratio": targets[-1]}
    return simulate(data, **given)


def check(data: Data, *, test: Source | None = None, **given: Any) -> Checkup:
    """How `simulate` would read these rows, with each source as a site. Nothing is trained."""
    data, test, options = unpack_sure(data, test, Options.of(**given))
    tables = open_tables(data, options)
    held_out = open_test_table(test, tables.values(), options)
    return federate(check_sites(options), deal(tables, held_out, options, len(tables)).sites)


def _record(data: Data | None, test: Source | None, options: dict[str, Any]) -> dict[str, Any]:
    """What `Options` lacks to repeat the run. A frame has no name, so it reads FRAME."""
    sources = (
        data.values()
        if isinstance(data, Mapping)
        else data
        if isinstance(data, list | tuple)
        else [data]
    )
    named = [
        str(one) if isinstance(one, str | Path) else "FRAME"
        for one in [*sources, test]
        if one is not None
    ]
    options = options | {
        "arms": options["arms"] and list(options["arms"]),
        "test": None if test is None else named[-1],
    }
    return {
        "files": named,
        "data": named if test is None else named[:-1],
        "options": {name: value for name, value in options.items() if value},
    }


def _sha256(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _arms(
    members: SimulatedSites,
    setup: Setup,
    options: Options,
    arms: Collection[str],
    targets: Sequence[float],
    notes: list[str],
) -> Iterator[Run]:
    schema, pooled = setup.prepared.dataset.schema, members.pooled
    wanted = recipes(options, schema)[0]
    if "federated" in arms:
        yield from federate(federated_runs(setup, options, targets), members.sites)
    if "local" in arms:
        for site in members.sites:
            yield from _local(site, pooled, schema, wanted, options)
            site.forget()
    if "centralized" in arms or "xgboost" in arms:
        setup = federate(set_up(schema), [pooled])
    if "centralized" in arms:
        for recipe in wanted:
            yield federate(train("centralized", setup, recipe, options), [pooled])
    if "xgboost" in arms:
        from fedfair.training.trees import stock

        for_trees = [r.but(model="xgboost") for r in wanted if "trees" in METHODS[r.fairness].kinds]
        skipped = "Skipped the arm xgboost: none of the fairness methods is for trees."
        if not for_trees and skipped not in notes:
            notes.append(skipped)
            progress.note(skipped)
        for recipe in {recipe.name: recipe for recipe in for_trees}.values():
            trainer = partial(stock.train, pooled)
            yield alone(train("xgboost", setup, recipe, options, trainer=trainer), pooled)


def _local(
    site: Site, pooled: Site, schema: Schema, wanted: list[Recipe], options: Options
) -> Iterator[Run]:
    def skipped(recipe: Recipe, why: str) -> Run:
        why = f"not enough data: {why.removeprefix('Not enough data: ')}"
        return Run("local", **recipe.model_dump(), seed=options.seed, site=site.name, skipped=why)

    try:
        setup = federate(set_up_alone(site, schema), [site])
    except NotEnoughData as error:
        yield from (skipped(recipe, str(error)) for recipe in wanted)
        return
    for recipe in wanted:
        if METHODS[recipe.fairness].needs_group != "never" and not steerable(
            setup.prepared, options
        ):
            yield skipped(recipe, "fewer than two groups are large enough")
            continue
        run = federate(train("local", setup, recipe, options, site.name), [site])
        assert run.fitted
        run.test, rounds = alone(counted(assess(run.fitted, "test")), pooled)
        run.rounds += rounds - 1  # One of them would be shared with the validation figures.
        yield run
