import numpy as np
import pytest
from fairlearn.metrics import false_positive_rate_ratio

import fedfair
from tests.samples import applicants, federated


def test_a_threshold_for_each_group_equalises_the_rates(tmp_path):
    test = applicants(30_000, seed=1)
    study = federated(
        applicants(50_000), test=test, fairness="thresholds", out=tmp_path / "out", report=False
    )
    model = fedfair.load(tmp_path / "out" / "model")
    flags, frozen = model.predict(test), study.runs[0].test["frozen"]
    ratio = false_positive_rate_ratio(test.fraud, flags, sensitive_features=test.sex)
    assert ratio == pytest.approx(frozen["fpr_ratio"])
    assert ratio > 0.8
    assert 0.048 < study.runs[0].validation["frozen"]["fpr"] <= 0.05
    one_threshold = model.predict_proba(test)[:, 1] >= model.threshold
    assert false_positive_rate_ratio(test.fraud, one_threshold, sensitive_features=test.sex) < 0.5
    assert np.ptp(model.group_thresholds[:2]) > 0.05
    with pytest.raises(fedfair.FedfairError, match="'sex'"):
        model.predict(test.drop(columns="sex"))


def test_it_is_not_recommended_beside_another_method():
    study = federated(applicants(10_000), fairness="none,thresholds")
    assert study.recommended.fairness == "none"
