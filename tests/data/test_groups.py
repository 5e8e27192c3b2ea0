import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedfair import FedfairError
from fedfair.api.partitions import partition
from fedfair.data.names import column_key
from fedfair.data.sites import open_site
from fedfair.federation.questions import alone
from fedfair.options.simulation import SiteOptions
from fedfair.schema.columns import Column
from fedfair.schema.groups import agree_groupings, parse_grouping

PEOPLE = pd.DataFrame(
    {"age": [20, 30, 50, np.nan], "Sex": ["F", "M", "f", None], "a*b>c": [1, 0, 1, 0]}
)


def groups(spec, frame=PEOPLE, floor=1):
    site = open_site("site", frame)
    columns = {column_key(n): Column(name=n, kind=site.table.kind(n)) for n in site.table.names}
    (grouping,), _ = alone(agree_groupings([parse_grouping(spec, columns)], floor), site)
    return [grouping.names[code] for code in grouping.codes(site.table)]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("sex", ["F", "M", "F", "(missing)"]),
        (" AGE >= 50", ["age<50", "age<50", "age>=50", "age (missing)"]),
        ("age<=30", ["age<=30", "age<=30", "age>30", "age (missing)"]),
        ("age:50,30", ["age<30", "30<=age<50", "age>=50", "age (missing)"]),
        ("sex=f", ["Sex=f", "Sex!=f", "Sex=f", "Sex (missing)"]),
        ("a*b>c", ["1", "0", "1", "0"]),
        ("age>25*sex", ["age<=25 & F", "age>25 & M", "age>25 & F", "age (missing) & (missing)"]),
    ],
)
def test_specs(spec, expected):
    assert groups(spec) == expected


@pytest.mark.parametrize("sign", [",", " & "])
def test_intersections_stay_apart_whatever_their_values_hold(sign):
    frame = pd.DataFrame({"x": [f"a{sign}b", "a"], "y": ["c", f"b{sign}c"]})
    assert len(set(groups("x*y", frame))) == 2


def test_too_many_groups_are_refused():
    frame = pd.DataFrame({"x": [f"x{i}" for i in range(40)], "y": [f"y{i}" for i in range(40)]})
    with pytest.raises(FedfairError, match="limit is 1,000"):
        groups("x*y", frame)


@settings(max_examples=50)
@given(st.lists(st.integers(-50, 50), min_size=1, max_size=5, unique=True), st.integers(0, 999))
def test_bands_equal_those_of_pandas(cuts, seed):
    ages = np.random.default_rng(seed).integers(-60, 60, 50)
    ours = groups("age:" + ",".join(map(str, cuts)), pd.DataFrame({"age": ages}))
    theirs = pd.cut(ages, [-np.inf, *sorted(cuts), np.inf], right=False)
    assert np.array_equal(pd.factorize(np.array(ours))[0], pd.factorize(theirs)[0])


WORDS = ["age", "sex", "iid", "by", "dirichlet", "nan", "inf", "1e999", "5", "0.5", "-", "\0"]
FUZZ = st.lists(st.sampled_from([*WORDS, *"*:,<>= \n"]) | st.text(max_size=2), max_size=7).map(
    "".join
)


@settings(max_examples=200)
@given(FUZZ)
def test_any_group_spec_gives_groups_or_a_message(spec):
    try:
        assert len(groups(spec)) == len(PEOPLE)
    except FedfairError as error:
        assert "--group" in str(error)


@settings(max_examples=200)
@given(st.sampled_from(["", "by:", "dirichlet:"]), FUZZ, st.none() | st.integers(-1, 6))
def test_any_partition_spec_deals_every_row_once_or_gives_a_message(start, spec, sites):
    table = open_site("site", PEOPLE).table
    try:
        how = SiteOptions.of(partition=start + spec, clients=sites)
        shares = partition(table, how, 0, lambda: np.array([0, 1, 0, -1]), None)
    except FedfairError as error:
        assert "--" in str(error) or "no column" in str(error)
    else:
        assert sorted(np.concatenate(list(shares.values()))) == [0, 1, 2, 3]
        assert all(map(len, shares.values()))


def test_a_small_alpha_skews_the_sites():
    labels = np.resize([0, 1], 10_000)
    table = open_site("site", pd.DataFrame({"y": labels})).table

    def spread(spec):
        shares = partition(table, SiteOptions(partition=spec, clients=10), 0, lambda: labels, None)
        return np.std([labels[at].mean() for at in shares.values()])

    assert spread("dirichlet:0.2") > 5 * spread("iid")
