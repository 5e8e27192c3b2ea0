"""The arms that a simulation compares with the federated one."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from fedfair.api.simulated_sites import SimulatedSites
from fedfair.catalog import METHODS
from fedfair.data.sites import Site
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.assessment import assess
from fedfair.federation.in_process import federate
from fedfair.federation.questions import Exchange, alone, counted
from fedfair.models.model import Model, Recipe
from fedfair.models.naming import with_category_names
from fedfair.options import Options
from fedfair.options.simulation import SimulationOptions
from fedfair.privacy.accounting import lies_apart, noise_share
from fedfair.privacy.budget import Budget
from fedfair.schema.schema import Schema
from fedfair.training.adaptation import adapt_at
from fedfair.training.loop import Arms
from fedfair.training.private.runs import (
    FIGURES,
    first_count,
    private_recipes,
    private_runs,
    sides_of,
)
from fedfair.training.runs import TrainedRun, recipes, steerable, train_run
from fedfair.training.setup import Setup, set_up_alone, set_up_within
from fedfair.training.site_figures import own_card_counts, site_figures
from fedfair.training.study import Study


class SimulatedArms(Arms):
    def __init__(
        self, members: SimulatedSites, how: SimulationOptions, targets: Sequence[float]
    ) -> None:
        super().__init__(targets)
        self._members, self._how, self._names = members, how, how.arms

    def begin(self, options: Options) -> None:
        self._members.deal(options)

    def run(self, setup: Setup, options: Options, study: Study) -> Exchange[None]:
        if "federated" in self._names or (
            "adapted" in self._names and "private" not in self._names
        ):
            yield from super().run(setup, options, study)
        if "private" in self._names:
            yield from self._private(setup.schema, options, study)
        pooled, wanted = self._members.pooled, recipes(options, setup.schema)[0]
        adapts = "adapted" in self._names and options.seed == study.options.seed
        if adapts and self._members.test_rows_are_mixed:
            study.note(
                "The test file does not say whose each row is, so a site's own figures are on a "
                "random share of it. Give a --test file for each site."
            )
        shared, own = study.model if adapts else None, list[TrainedRun]()
        for site in self._members.sites:
            if "local" in self._names:
                study.add(list(_local(site, pooled, setup.schema, wanted, options)))
            if shared:
                own.append(_adapted(site, shared, options, study))
            site.forget()
        study.add(list(self._pooled(setup.schema, wanted, options, study)))
        study.add(own)
        for figures, run in zip(study.sites, own, strict=False):
            figures["path"] = run.path

    def _private(self, schema: Schema, options: Options, study: Study) -> Exchange[None]:
        """What a deployment would train. Unless it was named, it gives way where it cannot."""
        sites, pooled = self._members.sites, self._members.pooled
        budget = Budget.of(self._how.epsilon, len(sites) * noise_share(len(sites)), options.seed)
        try:
            wanted, faults = private_recipes(options, schema)
            if not wanted:
                raise FedfairError(" ".join(faults))
            customers = yield from first_count(schema, budget)
            apart = lies_apart(
                schema, customers=bool(pooled.customers), test_file=bool(pooled.given_test_rows)
            )
            training, testing = sides_of(budget, apart=apart)
            runs, _ = yield from private_runs(
                schema, customers, wanted, options, self.targets, training, testing.part(FIGURES)
            )
        except FedfairError as error:
            if "arms" in self._how.model_fields_set or "epsilon" in self._how.model_fields_set:
                raise
            study.note(f"Skipped the arm private. {error}")
            return
        for fault in faults:
            study.note(f"In the arm private: {fault}")
        for run in runs:
            run.fitted = run.fitted and with_category_names(run.fitted, pooled)
        study.add(runs)

    def _pooled(
        self, schema: Schema, wanted: list[Recipe], options: Options, study: Study
    ) -> Iterator[TrainedRun]:
        pooled = self._members.pooled
        if "centralized" in self._names or "xgboost" in self._names:
            setup = federate(set_up_within(schema), [pooled])
        if "centralized" in self._names:
            for recipe in wanted:
                yield federate(train_run("centralized", setup, recipe, options), [pooled])
        if "xgboost" in self._names:
            from fedfair.training.trees import stock

            for_trees = [
                r.but(model="xgboost") for r in wanted if "trees" in METHODS[r.fairness].kinds
            ]
            if not for_trees:
                study.note("Skipped the arm xgboost: none of the fairness methods is for trees.")
            for recipe in {recipe.name: recipe for recipe in for_trees}.values():
                trainer = partial(stock.train, pooled)
                yield alone(train_run("xgboost", setup, recipe, options, trainer=trainer), pooled)


def _local(
    site: Site, pooled: Site, schema: Schema, wanted: list[Recipe], options: Options
) -> Iterator[TrainedRun]:
    def skipped(recipe: Recipe, why: str) -> TrainedRun:
        why = f"not enough data: {why.removeprefix('Not enough data: ')}"
        return TrainedRun(
            arm="local", **recipe.model_dump(), seed=options.seed, site=site.name, skipped=why
        )

    try:
        setup = set_up_alone(site, schema)
    except NotEnoughData as error:
        yield from (skipped(recipe, str(error)) for recipe in wanted)
        return
    for recipe in wanted:
        if METHODS[recipe.fairness].needs_group != "never" and not steerable(setup, options):
            yield skipped(recipe, "fewer than two groups are large enough")
            continue
        run = alone(train_run("local", setup, recipe, options, site.name), site)
        assert run.fitted
        run.test, rounds = alone(counted(assess(run.fitted, "test")), pooled)
        run.rounds += rounds - 1  # One of them would be shared with the validation figures.
        yield run


def _adapted(site: Site, shared: Model, options: Options, study: Study) -> TrainedRun:
    started = time.perf_counter()
    found = adapt_at(site, shared, options)
    seconds = round(time.perf_counter() - started, 3)
    study.sites.append(figures := site_figures(site, shared, found, options))
    return TrainedRun(
        arm="adapted",
        **found.model.recipe.model_dump(),
        seed=options.seed,
        site=site.name,
        seconds=seconds,
        test=figures["adapted"],
        validation=alone(assess(found.model, "validation"), site),
        notes=found.notes,
        fitted=found.model,
        card_counts=own_card_counts(site, found.model, figures),
    )
