"""Stored policies name families, so a question's family may never change."""

import pkgutil
from importlib import import_module
from inspect import isabstract

import numpy as np
import pytest

import fedfair
from fedfair.deployment.masks import ControlRequest
from fedfair.evaluation.audit.counting import ScoreKeys
from fedfair.evaluation.audit.sources import Population, ScoreColumn
from fedfair.evaluation.request import Roles
from fedfair.federation.questions import Query
from fedfair.schema.buckets import CountBuckets
from fedfair.schema.labels import Label
from fedfair_client.policy import Policy
from tests.deployment.folders import Histogram

FAMILIES = {
    "federation": "Deliver Introduce Masked RollCall Together Unmasked",
    "data": "CategoryKeys CountBuckets CountLabels CountLabelsByBin CountRemainders CountRowHashes "
    "Compare CompareTestRows NameRemainders CountRows Describe FeatureKeys GroupKeys NumberKeys "
    "PeriodKeys SumCodePoints CountFractions CountKeys CountLabel LabelledPeriods TrainingInputs "
    "CountWeights CountWeightsNoisily",
    "training": "CountTrainingRows",
    "trees": "CountAtSetting SumGradients SumResiduals SumCurvatures SumDirectionGradients "
    "SumDirections SumShapeGradients",
    "nets": "SumMoments SumNetGradients TakeSteps",
    "fairness": "CountErrors CountProbeScores CountSizes SumProducts",
    "resampling": "CountResampled",
    "evaluation": "CountConditions CountDecisions CountFlags CountGroupsByBin CountScores "
    "CountModelSteps CountSteps CountMissing InputKeys NewtonSums ScoreKeys "
    "SumContributions SumDisagreements SumInfluences SumSquaredInfluences "
    "AmountLogOdds CountAmounts CountFlagsByPeriod PeriodAndFlag SumScoresByGroup "
    "AuditedScores CountBands CountGroupBins DialledLogOdds PartLogOdds SumContributionSizes",
}


def descendants(cls):
    return {cls}.union(*map(descendants, cls.__subclasses__()))


def test_every_query_has_the_family_that_policies_know_it_by():
    for module in pkgutil.walk_packages(fedfair.__path__, "fedfair."):
        if module.name != "fedfair.__main__":
            import_module(module.name)
    declared = {
        cls.__name__: cls.query_family
        for cls in descendants(Query) - {Query, ControlRequest}
        if cls.__module__.startswith("fedfair.") and not isabstract(cls)
    }
    assert declared == {name: key for key, names in FAMILIES.items() for name in names.split()}


def test_a_question_from_another_package_is_in_that_packages_family():
    Policy(questions=("tests",)).require_question(Histogram())
    with pytest.raises(fedfair.FedfairError, match="'tests' questions"):
        Policy(questions=tuple(FAMILIES)).require_question(Histogram())


def test_the_family_data_does_not_admit_an_audits_search_for_exact_scores():
    population = Population(roles=Roles(label=Label(column="fraud"), groupings=()))
    keys = ScoreKeys(population=population, source=ScoreColumn(name="income"))
    search = CountBuckets(keys=keys, parents=(np.zeros(1, np.uint64),), bits=4, free_bits=60)
    Policy(questions=("data", "evaluation")).require_question(search)
    with pytest.raises(fedfair.FedfairError, match="'evaluation' questions, such as ScoreKeys"):
        Policy(questions=("data",)).require_question(search)
