"""Simulate a consortium on one machine, beside the arms that it should be compared with."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fedfair import progress
from fedfair.api.arms import SimulatedArms
from fedfair.api.partitions import site_column
from fedfair.api.repeating import digests, word_for
from fedfair.api.simulated_sites import Data, SimulatedSites, sources_in
from fedfair.data.generator import generate
from fedfair.data.generator.banks import BANK
from fedfair.data.sites import Source
from fedfair.data.sure_format import unpack_sure
from fedfair.federation.in_process import federate
from fedfair.models.nets.own import with_names
from fedfair.options import Options
from fedfair.options.declaration import Declared
from fedfair.options.simulation import SimulationOptions, SiteOptions
from fedfair.options.training import DataOptions, sweep_options
from fedfair.report.document import plural
from fedfair.report.results import RESULTS
from fedfair.report.results.study import Simulation
from fedfair.storage.outputs import require_free
from fedfair.training.checkup import Checkup
from fedfair.training.loop import federated_study
from fedfair.training.setup import check_sites
from fedfair.training.study import Study

DEMO_ROWS, DEMO_BANKS = 600_000, 4
"""The smallest bank then has about 100 frauds to test on."""


class _Places(Declared):
    """Where the test rows are, and where the results go."""

    test: Any = None
    out: Any = None
    overwrite: bool = False
    report: bool = True


def simulate(data: Data | None = None, **given: Any) -> Study:
    """Train across simulated sites, and score every arm on the same test rows.

    `data` is a DataFrame or file, which is split among `clients` sites, or a list or dict of them,
    one for each site. Without it, banks that differ are generated. The keywords are the command's
    options, such as `label`, `group`, `model`, `fairness`, `test` and `arms`. Nothing is written
    unless `out` is given. `model` and `adversary` may be torch modules.
    """
    places, how = _Places.taken_from(given), SimulationOptions.taken_from(given)
    return _study(data, Options.of(**with_names(given)), how, places)


def sweep(data: Data | None = None, **given: Any) -> Study:
    """As `simulate` for the federated arm, with a run for each of several target ratios."""
    places, how = _Places.taken_from(given), SiteOptions.taken_from(given)
    options, targets = sweep_options(with_names(given))
    return _study(data, options, how, places, targets)


def check(data: Data, *, test: Data | None = None, **given: Any) -> Checkup:
    """How `simulate` would read these rows, with each source as a site. Nothing is trained."""
    data, test, options = unpack_sure(data, test, DataOptions.of(**given))
    members = SimulatedSites(data, test, options, SiteOptions(clients=len(sources_in(data))))
    return federate(check_sites(options), members.sites)


def _study(
    data: Data | None,
    options: Options,
    how: SiteOptions,
    places: _Places,
    targets: Sequence[float] = (),
) -> Study:
    out, report = places.out, places.report and places.out is not None
    if out is not None:
        require_free(Path(out), overwrite=places.overwrite, marker=RESULTS)
    if data is None and "partition" not in how.model_fields_set:
        how = how.but(partition=f"by:{BANK}")
    record = _record(data, places.test, how)
    if data is None:
        data = _generated(how, options.seed)
    data, test, options = unpack_sure(data, places.test, options)
    members = SimulatedSites(data, test, options, how)
    arms = SimulatedArms(
        members,
        how if isinstance(how, SimulationOptions) else SimulationOptions(arms=("federated",)),
        targets,
    )
    study = federate(federated_study(options, report=report, arms=arms), members.sites)
    study.simulation = record
    if report:
        record["sha256"] = digests(record["files"])
    if out is not None:
        progress.stage(f"writing {out}")
        study.save(out, overwrite=places.overwrite, report=report)
    return study


def _generated(how: SiteOptions, seed: int) -> Source:
    """Banks that differ, or one population where the user deals it out in another way."""
    banks = (how.clients or DEMO_BANKS) if site_column(how.partition) == BANK else None
    where = f", at {plural(banks, 'made-up bank')}" if banks else ""
    progress.note(f"No data was given, so {DEMO_ROWS:,} BAF-like rows are generated{where}.")
    return generate(DEMO_ROWS, seed=seed, sites=banks)


def _record(data: Data | None, test: Data | None, how: SiteOptions) -> Simulation:
    named = [] if data is None else [word_for(one, "FRAME") for one in sources_in(data).values()]
    tests = [] if test is None else [word_for(one, "FRAME") for one in sources_in(test).values()]
    return {
        "files": [*named, *tests],
        "data": named,
        "options": how.changed() | ({"test": tests} if tests else {}),
    }
