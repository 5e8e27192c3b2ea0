"""The arms that a simulation compares with the federated one."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

from fedfair.api.simulated_sites import SimulatedSites
from fedfair.catalog import METHODS
from fedfair.data.sites import Site
from fedfair.errors import NotEnoughData
from fedfair.evaluation.assessment import assess
from fedfair.federation.in_process import federate
from fedfair.federation.questions import Exchange, alone, counted
from fedfair.models.model import Recipe
from fedfair.options import Options
from fedfair.schema.schema import Schema
from fedfair.training.loop import Arms
from fedfair.training.runs import TrainedRun, recipes, steerable, train_run
from fedfair.training.setup import Setup, set_up_alone, set_up_within
from fedfair.training.study import Study


class SimulatedArms(Arms):
    def __init__(
        self, members: SimulatedSites, names: Collection[str], targets: Sequence[float]
    ) -> None:
        super().__init__(targets)
        self._members, self._names = members, names

    def begin(self, options: Options) -> None:
        self._members.deal(options)

    def runs(self, setup: Setup, options: Options, study: Study) -> Exchange[list[TrainedRun]]:
        runs = (
            (yield from super().runs(setup, options, study)) if "federated" in self._names else []
        )
        return [*runs, *self._others(setup.schema, options, study)]

    def _others(self, schema: Schema, options: Options, study: Study) -> Iterator[TrainedRun]:
        pooled, wanted = self._members.pooled, recipes(options, schema)[0]
        if "local" in self._names:
            for site in self._members.sites:
                yield from _local(site, pooled, schema, wanted, options)
                site.forget()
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
        setup = federate(set_up_alone(site, schema), [site])
    except NotEnoughData as error:
        yield from (skipped(recipe, str(error)) for recipe in wanted)
        return
    for recipe in wanted:
        if METHODS[recipe.fairness].needs_group != "never" and not steerable(setup, options):
            yield skipped(recipe, "fewer than two groups are large enough")
            continue
        run = federate(train_run("local", setup, recipe, options, site.name), [site])
        assert run.fitted
        run.test, rounds = alone(counted(assess(run.fitted, "test")), pooled)
        run.rounds += rounds - 1  # One of them would be shared with the validation figures.
        yield run
