"""The one study loop. Simulation and deployment run the same exchanges."""

from collections.abc import Sequence
from contextlib import suppress

from fedfair import progress
from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.explanation.exchange import explain_models
from fedfair.evaluation.price import price_of
from fedfair.federation.questions import Exchange
from fedfair.options import Options
from fedfair.report.results.study import StudyResults
from fedfair.training.checkup import Checkup
from fedfair.training.runs import federated_runs, recipes
from fedfair.training.setup import Setup, set_up
from fedfair.training.study import Study

_REPORT_SAMPLE = 800


class Arms:
    """What a study trains for each seed. Deployed sites have the federated arm alone."""

    def __init__(self, targets: Sequence[float] = ()) -> None:
        self.targets = targets

    def begin(self, options: Options) -> None:
        """Before each seed's set-up."""

    def run(self, setup: Setup, options: Options, study: Study) -> Exchange[None]:
        study.add((yield from federated_runs(setup, options, self.targets)))


def federated_study(
    options: Options, *, report: bool = True, arms: Arms | None = None
) -> Exchange[Study]:
    """Check the sites' data, then train and evaluate every combination that `options` lists.

    With `report`, a few more rounds gather the explanations that the page shows.
    """
    study, arms = None, arms or Arms()
    for seeded in map(options.with_seed, range(options.seeds)):
        arms.begin(seeded)
        setup, checkup = yield from set_up(seeded)
        study = study or _begin(options, setup, checkup)
        yield from arms.run(setup, seeded, study)
    assert study
    if not study.runs:
        raise FedfairError(f"Nothing is left to run. {study.notes[-1]}")
    if len(compared := list(study.models(StudyResults.compared_runs).values())) == 2:
        study.price = yield from price_of(compared[1], against=compared[0])
    best, private = study.recommended, study.best_of("private")
    if best and best.fitted and private and private.fitted and best is not private:
        study.privacy_price = yield from price_of(private.fitted, against=best.fitted)
        study.privacy_price["path"] = private.path
    if report:
        yield from _explain(study)
    return study


def _begin(options: Options, setup: Setup, checkup: Checkup) -> Study:
    """A study with no run yet. What the user should know before training is said now."""
    if not setup.prepared.labels[-1].any():
        raise NotEnoughData(
            "No labelled row is left to test on. Check the labels, --test and --time."
        )
    study = Study(options, setup.schema, checkup.data, checkup.warnings)
    for note in checkup.notes + recipes(options, setup.schema)[1]:
        study.note(note)
    return study


def _explain(study: Study) -> Exchange[None]:
    """Add what the report shows of the most accurate model and the recommended one."""
    models = study.models(StudyResults.compared_runs)
    if models and study.data["parts"]["test"]["rows"] >= 10 * MIN_ROWS_TO_NAME:
        progress.stage("explaining")
        with suppress(NotEnoughData):  # The models stand without it.
            study.explanations = yield from explain_models(models, "test", _REPORT_SAMPLE)
