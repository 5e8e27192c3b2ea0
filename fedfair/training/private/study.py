"""A deployment's private study: from the sites' declarations and noisy sums alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fedfair import progress
from fedfair.data.names import column_key
from fedfair.data.sites import Site
from fedfair.errors import FedfairError
from fedfair.evaluation.explanation.noisy import explain_noisily
from fedfair.federation.questions import Exchange, counted
from fedfair.options import Options
from fedfair.options.training import DataOptions
from fedfair.privacy.accounting import Scope, lies_apart
from fedfair.privacy.bins import Series, find_numbers, number_bins
from fedfair.privacy.budget import Budget
from fedfair.report.results.study import Size, StudiedRows, StudyResults
from fedfair.schema.agreement import Agreement, Findings, Opening, concluded, open_agreement
from fedfair.schema.groups import agree_groupings, valued_columns
from fedfair.schema.labels import Label, meaning
from fedfair.schema.schema import Split
from fedfair.schema.timeline import Timeline
from fedfair.training.checkup import Checkup, not_inputs, roles_in
from fedfair.training.private.preparation import Outline
from fedfair.training.private.runs import (
    EXPLANATIONS,
    FIGURES,
    TIME_CUT,
    first_count,
    private_recipes,
    private_runs,
    sides_of,
)
from fedfair.training.runs import TrainedRun, recipes
from fedfair.training.study import Study

_REPORT_SAMPLE = 800


class LabelledPeriods(Series, family="data"):
    column: str
    label: Label

    @property
    def scope(self) -> Scope:
        return Scope()

    def read(self, site: Site) -> tuple[np.ndarray, Sequence[np.ndarray]]:
        at = np.flatnonzero(self.label.at(site) >= 0)
        return at, [site.table.periods(self.column)[at]]


def private_study(
    options: Options, budget: Budget, *, report: bool = True, targets: Sequence[float] = ()
) -> Exchange[Study]:
    if options.seeds > 1:
        raise FedfairError(
            "--seeds splits the rows anew each time, which one budget does not cover. Give "
            "--exact, or simulate."
        )
    progress.stage("checking the sites' declarations")
    opening, agreement = yield from _declared(options)
    wanted, faults = private_recipes(options, agreement.schema)
    if faults:
        raise FedfairError(
            "\n".join([*faults, "Leave that out, or give --exact with every site's consent."])
        )
    customers, rounds = (yield from first_count(agreement.schema, budget)), 2
    if opening.time:
        periods = LabelledPeriods(column=opening.time, label=agreement.schema.outcome)
        (test_from, timeline), more = yield from counted(_test_from(periods, budget.part(TIME_CUT)))
        agreement = concluded(
            opening, Findings(agreement.schema.groupings, test_from, timeline=timeline)
        )
        rounds = rounds + more
    for note in (notes := [*agreement.notes, *recipes(options, agreement.schema)[1]]):
        progress.note(note)
    apart = all(
        lies_apart(agreement.schema, customers=site.has_customers, test_file=site.has_test_rows)
        for site in agreement.descriptions.sites.values()
    )
    training, testing = sides_of(budget, apart=apart)
    runs, outline = yield from private_runs(
        agreement.schema, customers, wanted, options, targets, training, testing.part(FIGURES)
    )
    study = Study(options, outline.dataset.schema, _rows(agreement, outline, runs[0]), [], notes)
    study.note(not_inputs(study.data["left_out"]))
    for run in runs:
        run.rounds += rounds
    study.add(runs)
    if report:
        progress.stage("explaining")
        models = study.models(StudyResults.recommended_runs)
        study.explanations = yield from explain_noisily(
            models, "test", _REPORT_SAMPLE, testing.part(EXPLANATIONS)
        )
    study.give_cards()
    return study


def check_declarations(options: DataOptions) -> Exchange[Checkup]:
    """How the sites' rows would be read. No sum is asked for, so it costs nothing."""
    _, agreement = yield from _declared(options)
    return Checkup(_rows(agreement), agreement.notes, [])


def _declared(options: DataOptions) -> Exchange[tuple[Opening, Agreement]]:
    opening = yield from open_agreement(options)
    declared = opening.descriptions.declared
    if not options.accept_differences and (faults := _other_spellings(opening)):
        remedy = (
            "Map its values in that site's settings. "
            "If the difference is real, add --accept-differences."
        )
        raise FedfairError("\n".join([*faults, remedy]))
    groupings, _ = yield from agree_groupings(opening.roles.groupings, declared=declared)
    agreement = concluded(opening._replace(time_was_given=False), Findings(groupings, None))
    if opening.time:  # The periods are counted later.
        notes = [note for note in agreement.notes if not note.startswith("Testing")]
        split = agreement.schema.split.but(time=opening.time)
        agreement = replace(agreement, notes=notes, schema=agreement.schema.but(split=split))
    return opening, agreement


def _other_spellings(opening: Opening) -> list[str]:
    faults, sites, label = [], opening.descriptions.sites, opening.roles.label.column
    for name in label, *(one.name for one in valued_columns(opening.roles.groupings)):
        said = {
            site: set(map(meaning, (one.values or {}).get(column_key(name), ())))
            for site, one in sites.items()
        }
        said, every = {site: own for site, own in said.items() if own}, set().union(*said.values())
        for site, own in said.items():
            others = set().union(*(theirs for other, theirs in said.items() if other != site))
            few = len(every) <= 6 and len(own) > (0 if name == label else 1)
            if few and own - others and others - own:
                faults.append(
                    f"{site}: the values of {name!r} are spelled otherwise than at the other sites."
                )
    return faults


def _test_from(periods: Series, budget: Budget) -> Exchange[tuple[float | None, Timeline | None]]:
    edges, counts = number_bins((yield from find_numbers(periods, 1, budget))[0])
    later = 1 - counts[1:-1].cumsum() / counts[1:].sum()
    if not (possible := np.flatnonzero((later > 0.03) & (later < 0.9))).size:
        return None, None
    cuts = edges.astype(float)
    if np.ptp(cuts) > 1:
        cuts = np.ceil(cuts)
    cut = float(cuts[possible[np.argmin(np.abs(later[possible] - Split().test_share))]])
    return cut, Timeline.of(cuts, counts[1:], cut)


def _rows(
    agreement: Agreement, outline: Outline | None = None, run: TrainedRun | None = None
) -> StudiedRows:
    data = roles_in(agreement)
    if outline and run:
        inputs = [one.column for one in outline.dataset.encoding.inputs]
        data["inputs"] = {column.name: column.kind for column in inputs}
        data["left_out"] |= outline.left_out
        data["missing"] = {
            c.name: float(rows[0] / rows.sum())
            for c, rows in zip(inputs, outline.bins, strict=True)
            if rows[0]
        }
        sizes = (
            [outline.customers.sum(), outline.customers[1]],
            [0, 0],
            [run.test["rows"], run.test["positives"] or 0],
        )
        data["parts"] = {
            part: Size(rows=round(n), positives=round(p))
            for part, (n, p) in zip(("train", "validation", "test"), sizes, strict=True)
        }
    return data
