"""Every question that passes the gate, on files that differ by one customer."""

import pkgutil
from importlib import import_module

import numpy as np
import opendp.prelude as dp
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fedfair
from fedfair.data.sites import open_site
from fedfair.evaluation.audit.exchange import federated_audit
from fedfair.evaluation.explanation.noisy import explain_noisily
from fedfair.federation.questions import Together, alone, ask, relayed
from fedfair.federation.wire import Value
from fedfair.options import Options
from fedfair.options.analysis import AuditOptions
from fedfair.privacy import bounds
from fedfair.privacy.accounting import DELTA, cost_of, epsilon_of, noise_share, rho_of
from fedfair.privacy.bounds import UNIT, Bounded
from fedfair.privacy.budget import Budget
from fedfair.schema.dataset import Dataset
from fedfair.training.private.study import private_study
from fedfair_client.noise import mechanism, with_noise
from tests.samples import transactions

ROWS = transactions(1200, 3).assign(month=lambda f: f.index % 4, p=lambda f: f.index % 7 / 7)
ROWS = ROWS.assign(weight=1 + ROWS.age % 3)
ROLES = {"label": "fraud", "group": ("sex", "race~p"), "customer": "customer_id"}


def site_of(rows):
    site = open_site("site", rows, Options(**ROLES))
    site.months = rows.month.to_numpy()
    return site


@pytest.fixture(scope="module")
def questions():
    """The last of each kind that real runs ask."""
    seen, site = {}, site_of(ROWS)

    def carry(question):
        waiting = [question]
        for one in waiting:
            waiting += one.questions if isinstance(one, Together) else []
            source = getattr(one, "scored", getattr(one, "series", None))
            seen[type(one), type(source), bool(getattr(source, "row_weights", None))] = one
        return ask(question)

    def run(exchange_for):
        budget = Budget.of(30, 1, seed=0)
        result = alone(relayed(exchange_for(budget), carry), site)
        assert cost_of(budget.spent) <= rho_of(30)
        return result

    sized = {"time": "month", "weight": "weight", "amount": "amount"}
    for more in sized, {"model": ("mlp",), "fairness": ("adversarial",), "rounds": 9}:
        options = Options(**ROLES, **more)
        model = run(lambda budget, o=options: private_study(o, budget, report=False)).model
    run(lambda budget: explain_noisily({"net": model}, "validation", 100, budget))
    run(lambda budget: federated_audit(AuditOptions(**ROLES, score=("risk",)), {}, 10, budget))
    return [one for one in seen.values() if isinstance(one, Bounded)]


def test_every_bounded_question_is_tried_here(questions):
    for module in pkgutil.walk_packages(fedfair.__path__, "fedfair."):
        if any(word in module.name for word in ("priva", "noisy")):
            import_module(module.name)
    kinds = [Bounded]
    for kind in kinds:
        kinds += kind.__subclasses__()
    assert {kind for kind in kinds if not kind.__abstractmethods__} == set(map(type, questions))


def wild(item, rng):
    """Its real numbers, thrown far off."""
    if isinstance(item, Value) and not isinstance(item, Dataset):
        for name in item.model_fields_set - {"rho", "schema", "encoding", "edges", "chances"}:
            try:
                item = item.but(**{name: wild(getattr(item, name), rng)})
            except ValueError:
                continue
    elif isinstance(item, np.ndarray) and item.dtype.kind == "f":
        odd = rng.choice([np.nan, np.inf, 1e30], item.shape) * (rng.random(item.shape) < 0.002)
        return (item * 10 ** rng.uniform(-2, 4) + np.nan_to_num(odd, nan=0, posinf=np.inf)).astype(
            item.dtype
        )
    elif isinstance(item, float) and rng.random() < 0.5:
        return item * 10 ** rng.uniform(-3, 2)
    return item


def moved(question, first, second):
    one, other = (question.answer(site) for site in (first, second))
    return np.sqrt(sum(((one[name] - other[name]) ** 2.0).sum() for name in one)) / UNIT


def stranger(rng):
    rows = ROWS.sample(int(rng.choice([1, 2, 40])), random_state=rng)
    odd = rng.choice([-3e38, 0, np.nan, 1e9], len(rows))
    return rows.assign(
        customer_id=-1 - rng.integers(99),
        fraud=rng.integers(2, size=len(rows)),
        risk=odd,
        weight=10 ** rng.uniform(-1, 4, len(rows)),
        amount=10 ** rng.uniform(0, 9, len(rows)),
    )


@settings(max_examples=12)
@given(seed=st.integers(0, 10**6))
def test_one_customer_or_one_month_of_theirs_moves_no_answer_past_its_bound(questions, seed):
    rng = np.random.default_rng(seed)
    extra = stranger(rng)
    without, part, whole = (
        site_of(pd.concat([ROWS[:400], rows], ignore_index=True))
        for rows in (extra[:0], extra[extra.month != extra.month.iloc[0]], extra)
    )
    for question in questions:
        with np.errstate(all="ignore"):
            for asked in question, wild(question, rng):
                assert moved(asked, without, whole) <= 1, type(asked)
                assert moved(asked, part, whole) <= 1, type(asked)


def test_clipping_rows_in_place_of_customers_would_break_the_bound(questions, monkeypatch):
    monkeypatch.setattr(bounds, "_units_at", lambda site: [None])
    crowd = ROWS[:60].assign(customer_id=-1)
    sites = [
        site_of(pd.concat([ROWS[:1500], rows], ignore_index=True)) for rows in (crowd[:0], crowd)
    ]
    assert max(moved(question, *sites) for question in questions) > 5


@pytest.mark.parametrize("epsilon", [0.1, 1, 2, 8, 50])
def test_the_accountant_agrees_with_opendp(epsilon):
    noise = mechanism(rho := rho_of(epsilon), 1)
    assert noise.map(UNIT) == pytest.approx(rho)
    theirs = dp.c.make_zCDP_to_approxDP(noise).map(UNIT).epsilon(DELTA)
    assert theirs == pytest.approx(epsilon, rel=1e-3) == epsilon_of(rho)
    assert theirs <= epsilon * (1 + 1e-9)


def test_the_honest_sites_noise_adds_up_to_the_whole_variance():
    zeros = {"counts": np.zeros(4000, np.int64)}
    total = sum(with_noise(zeros, 0.02, noise_share(4))["counts"] for _ in range(3))
    assert np.var(total / UNIT) == pytest.approx(1 / (2 * 0.02), rel=0.12)
    assert noise_share(4, honest=2) + noise_share(4) == pytest.approx(1) == noise_share(4, honest=1)
