"""What an audit's page opens with, against the rows."""

import hashlib
import re

import numpy as np
import pandas as pd
import pytest

import fedfair
from tests.report.edits import plain


@pytest.fixture(scope="module")
def rows():
    """`biased` flags M more often. The few of the group X have six alerts, and no fraud."""
    rng, count = np.random.default_rng(0), 20_000
    sex, fraud = rng.choice(["F", "M"], count), rng.random(count) < 0.1
    even = rng.normal(size=count) + 1.5 * fraud
    frame = pd.DataFrame(
        {"fraud": fraud * 1, "sex": sex, "even": even, "biased": even + (sex == "M")}
    )
    few = pd.DataFrame({"fraud": 0, "sex": "X", "even": [9.0] * 6 + [-9.0] * 54})
    return pd.concat([frame, few.assign(biased=few.even)], ignore_index=True)


def audited(data, out, **options):
    fedfair.audit(data, label="fraud", group="sex", **options).save(out)
    return plain((out / "report.html").read_text("utf-8"))


def test_it_opens_with_a_verdict_and_what_is_caught_and_names_its_file(rows, tmp_path):
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    page = audited(file, tmp_path / "out", score="biased", threshold=1.23456789)
    caught = rows.biased[rows.fraud == 1] >= 1.23456789
    assert "Verdict on biased Unfair by sex" in page and "aimed at" not in page
    assert f"frauds caught {caught.sum():,} of {len(caught):,} frauds" in page
    assert f"(SHA-256 {hashlib.sha256(file.read_bytes()).hexdigest()})" in page
    assert "from a score of about 1.235 " in page and "predictive equality (the FPR ratio)" in page


def test_several_models_get_one_verdict_and_a_row_each(rows, tmp_path):
    page = audited(rows[rows.sex != "X"], tmp_path / "out", score=["even", "biased"], fpr=0.3)
    assert "Verdict Unfair: 1 of 2 models Unfair: biased. Fair: even." in page
    assert re.search(r"wrongly flagged biased unfair \d.* even fair \d", page)


def test_only_another_ratio_that_is_low_beyond_chance_is_at_the_top(rows, tmp_path):
    top, _, rest = audited(rows, tmp_path / "a", score="even", fpr=0.1).partition("Audit of")
    assert "predictive parity unsure precision 0.00" in rest and "predictive parity" not in top
    top = audited(rows, tmp_path / "b", score="biased").partition("Audit of")[0]
    assert 'beyond chance: equal opportunity, which compares "caught", 0.' in top
