"""What scikit-learn, Fairlearn and stock XGBoost make of the same rows, with none of fedfair."""

import numpy as np
import pandas as pd
from fairlearn.metrics import false_positive_rate_ratio
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from xgboost import XGBClassifier


def best_point(labels, score, target=0.05):
    """The FPR, the TPR and the threshold of the ROC curve's last point within the target FPR."""
    fpr, tpr, thresholds = roc_curve(labels, score, drop_intermediate=False)
    last = np.flatnonzero(fpr <= target)[-1]
    return fpr[last], tpr[last], thresholds[last]


def figures(model, rows, labels, groups):
    """A model's three headline figures on these rows, under their names in results.json."""
    score = model.predict_proba(rows)[:, 1]
    _, tpr, threshold = best_point(labels, score)
    ratio = false_positive_rate_ratio(labels, score >= threshold, sensitive_features=groups)
    return {"tpr_at_fpr": tpr, "fpr_ratio": ratio, "auc": roc_auc_score(labels, score)}


def xgboost_auc(train, test, label, inputs, **settings):
    """Of pooled XGBoost, with the reference settings that the manual states."""
    rows = pd.concat([train, test])[inputs]
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    peer = XGBClassifier(
        n_estimators=300,
        max_depth=4,
        learning_rate=0.1,
        reg_lambda=20,
        colsample_bytree=0.5,
        max_bin=64,
        enable_categorical=True,
        n_jobs=1,
        **settings,
    ).fit(rows[: len(train)], train[label])
    return roc_auc_score(test[label], peer.predict_proba(rows[len(train) :])[:, 1])


def logistic_auc(train, test, label, inputs):
    """Of a pooled logistic regression on standardised inputs, with gaps at the mean."""
    rows = pd.get_dummies(pd.concat([train, test])[inputs], dtype=float)
    rows = ((rows - rows.mean()) / rows.std()).fillna(0)
    peer = LogisticRegression().fit(rows[: len(train)], train[label])
    return roc_auc_score(test[label], peer.decision_function(rows[len(train) :]))
