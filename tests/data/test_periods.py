from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedfair.data.periods import periods
from fedfair.errors import FedfairError

FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]
FORMATS += ["%d-%b-%y", "%d%b%Y", "%a, %d %b %Y", "%d/%m/%y", "%m/%d/%y"]
CLOCKS = [" %H:%M:%S", "T%H:%M:%SZ", " %I:%M:%S %p"]


def of(*labels):
    return periods(pd.Series(labels, dtype="category", name="when")).tolist()


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.lists(st.datetimes(datetime(2015, 1, 1), datetime(2026, 1, 1)), max_size=5),
    st.sampled_from(FORMATS),
    st.sampled_from(["", *CLOCKS]),
)
def test_any_usual_spelling(moments, day, clock):
    moments = [datetime(2020, 1, 31), datetime(2020, 1, 1), *moments]
    expected = [seconds(*moment.timetuple()[: 6 if clock else 3]) for moment in moments]
    assert of(*(moment.strftime(day + clock) for moment in moments)) == expected


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["Oct", "february", "SEPT", "März"], [10, 2, 9, 3]),
        (["12.2023", "01.2024", "10.2020"], "23-12 24-1 20-10"),
        (["1.2", "1.5"], [1.2, 1.5]),
        (["Q3", "Q1"], [3, 1]),
        (["10", "9"], [10, 9]),
        (["2024-10", "2024-9", "Jan 2023", "02/2023", "Mar-23"], "24-10 24-9 23-1 23-2 23-3"),
        (["2024Q1", "Q4 2023", "2023-Q2", "3Q23"], "24-1 23-10 23-4 23-7"),
        (["2024-W01", "1st February 2024", "2024年3月1日"], "24-1 24-2 24-3"),
        (["2024-01-01T02:00:00+02:00", "2024-01-31 19:00 -0500"], "24-1 24-2"),
    ],
)
def test_months_and_quarters(labels, expected):
    if isinstance(expected, str):
        expected = [seconds(2000 + int(m[:2]), int(m[3:]), 1) for m in expected.split()]
    assert of(*labels) == expected


def test_numbers_and_typed_dates():
    nan, day = np.nan, seconds(2024, 1, 31)
    for values, expected in [
        ([3, None], [3, nan]),
        (pd.to_datetime(["2024-01-31", None]), [day, nan]),
        (pd.to_datetime(["2024-01-31 01:00+01:00"]), [day]),
        ([date(2024, 1, 31), None, "NA"], [day, nan, nan]),
    ]:
        np.testing.assert_array_equal(periods(pd.Series(values)), expected)


def test_a_slice_takes_its_order_from_all_the_categories():
    whole = pd.Series(["01/02/2024", "13/02/2024"], dtype="category")
    assert periods(whole.iloc[:1]).tolist() == [seconds(2024, 2, 1)]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["01/02/2024", "03/04/2024"], "ambiguous: '01/02/2024' could be day first or month first"),
        (["24-01-01", "24-02-01", "23-12-01"], "ambiguous"),
        (["13/02/2024", "02/14/2024"], "more than one order"),
        (["2024-01-31", "soon"], "'soon'"),
        (["2024-01-31", "2024-02-30"], "'2024-02-30'"),
        (["2024-01-31 25:00"], "25:00"),
        (["March", "2024-01-31"], "'March'"),
    ],
)
def test_refusals(labels, message):
    with pytest.raises(FedfairError, match=message) as caught:
        of(*labels)
    assert not any(label in caught.value.shareable for label in labels)
