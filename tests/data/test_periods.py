from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedfair.data.reading import read_table
from fedfair.data.spellings import MISSING_WORDS
from fedfair.data.stacked import Stacked
from fedfair.data.table import Table
from fedfair.errors import FedfairError

FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]
FORMATS += ["%d-%b-%y", "%d%b%Y", "%a, %d %b %Y", "%d/%m/%y", "%m/%d/%y"]
CLOCKS = [" %H:%M:%S", "T%H:%M:%SZ", " %I:%M:%S %p"]


def periods(series):
    return Table(series.to_frame("when")).periods("when")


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


def kind(*labels):
    return Table(pd.DataFrame({"when": pd.Categorical(labels)})).kind("when")


@pytest.mark.parametrize("day", [*FORMATS, "%Y-%m", "%b %Y", "%m/%Y", "%G-W%V", "%YQ1"])
def test_what_time_reads_as_dates_is_of_that_kind(day):
    labels = [datetime(2024, 1, number).strftime(day) for number in (1, 31)]
    assert of(*labels)[0] == seconds(2024, 1, 1)
    assert kind(*labels) == kind(*map(str.upper, labels), "?") == "date"


@pytest.mark.parametrize(
    "labels",
    [
        ["May", "June"],
        ["Q1", "Q2"],
        ["20240131", "20240201", "x"],
        ["10-20", "20-30"],
        ["4501-07", "3300-11"],
        ["40-47-84", "20-00-00", "12-05-33"],
        ["M12", "W03"],
        ["1.2.3", "1.4.0"],
        ["today", "now"],
        ["2024-01-31", "never", "soon"],
    ],
)
def test_names_of_months_numbers_and_codes_are_no_dates(labels):
    assert kind(*labels) == "text"


@pytest.mark.parametrize("word", MISSING_WORDS)
def test_the_same_words_are_missing_among_numbers_and_dates(word):
    frame = read_table(
        pd.DataFrame({"n": ["1", word.upper()], "when": ["31Jan2024", word.upper()]})
    )
    table = Table(frame)
    assert (table.kind("n"), table.kind("when")) == ("number", "date")
    np.testing.assert_array_equal(table.numbers("n"), [1, np.nan])
    np.testing.assert_array_equal(table.periods("when"), [seconds(2024, 1, 31), np.nan])


def table(*values):
    return Table(read_table(pd.DataFrame({"when": values})))


@pytest.mark.parametrize(
    ("values", "order"),
    [
        (["13/02/2024", "01/02/2024"], "dmy"),
        (["02/13/2024 10:00", "02/01/2024 11:00"], "mdy"),
        (["24-01-31", "24-01-01"], "ymd"),
        (["01/02/2024", "03/04/2024"], None),
        (["2024-01-31"], None),
        (["31 Jan 2024"], None),
        (["soon"], None),
        ([20240131], None),
    ],
)
def test_date_order(values, order):
    assert table(*values).date_order("when") == order


def test_a_given_order_settles_only_what_the_values_leave_open():
    unclear, clear = table("01/02/2024"), table("01/02/2024", "13/02/2024")
    assert unclear.kind("when") == "date"
    assert unclear.periods("when", "dmy")[0] == seconds(2024, 2, 1)
    assert unclear.periods("when", "mdy")[0] == seconds(2024, 1, 2)
    assert clear.periods("when", "mdy")[0] == seconds(2024, 2, 1)
    with pytest.raises(FedfairError, match="ambiguous"):
        unclear.periods("when", "ymd")


def test_stacked_tables_settle_each_other():
    both = Stacked([table("01/02/2024"), table("13/02/2024", "31/12/9999")])
    assert (both.date_order("when"), both.time_kind("when")) == ("dmy", "dates")
    assert both.periods("when", "mdy")[0] == seconds(2024, 2, 1)
    assert both.placeholder_times("when") == ["31/12/9999"]
    assert Stacked([table("02/13/2024"), table("13/02/2024")]).date_order("when") is None


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["01/02/2024"], "dates"),
        ([datetime(2024, 1, 31)], "dates"),
        ([12.2023, 1.2024], "dates"),
        ([202312, 202401, 999912], "months like 202401"),
        ([20231231, 20240131, 99991231, 0], "days like 20240131"),
        ([20240131235959], "times like 20240131235959"),
        ([2019, 2024, None], "years"),
        ([1_700_000_000, 0], "seconds since 1970"),
        ([1_700_000_000_000], "milliseconds since 1970"),
        ([0, 1, 7], "plain numbers"),
        ([202413, 202452], "plain numbers"),
        (["01", "02"], "plain numbers"),
        (["May", "June"], "plain numbers"),
        (["soon"], None),
        ([None], None),
    ],
)
def test_time_kind(values, words):
    assert table(*values).time_kind("when") == words


@pytest.mark.parametrize(
    ("real", "placeholders"),
    [
        (["2024-01-31", "2023-01-01"], ["0001-01-01", "1900-01-01", "1970-01-01", "9999-12-31"]),
        (["01/02/2024 10:00"], ["1/1/0001 12:00:00 AM", "9999-12-31 23:59:59"]),
        (["1968-05-04", "1970-01-01", "1990-01-01"], ["1900-01-01"]),
        ([20240131, 20240201], [0, 19000101, 99991231]),
        ([202401, 202402], [999912, 999999]),
        ([1_700_000_000], [-1, 0, 253402300799]),
        ([0, 1, 7], [9999]),
        (list(range(0, 20_000, 3)), []),
        ([date(2024, 1, 31)], [date(1, 1, 1), date(9999, 12, 31)]),
    ],
)
def test_placeholder_times(real, placeholders):
    times = table(*real, *placeholders)
    assert times.placeholder_times("when") == list(map(str, placeholders))
    assert times.take(np.arange(len(real))).placeholder_times("when") == []
    assert np.isfinite(times.periods("when", "dmy")).all()
