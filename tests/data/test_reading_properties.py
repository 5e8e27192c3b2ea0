"""Neither the format nor the place of a chunk boundary changes a value."""

import csv
import gzip
import io
import tracemalloc
from contextlib import contextmanager, suppress
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from fedfair.data.reading import delimited, header, read_table, stream_table
from fedfair.errors import FedfairError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=25)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "data"


@contextmanager
def tiny_chunks(size):
    with patch.object(delimited, "_MAX_BLOCK_BYTES", size):
        yield


def plain(frame):
    return frame.astype({name: "str" for name in frame if frame[name].dtype == "category"})


def streamed(path):
    return pd.concat(map(plain, stream_table(path)), ignore_index=True)


def write(path, rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    path.write_bytes(text.getvalue().encode())


@seeded
@given(
    rows=st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False) | st.none(),
            st.integers(-(2**63), 2**63 - 1),
            st.text('ab ,;|\t"\n', max_size=6).map("w{}w".format),
        ),
        max_size=12,
    ),
    delimiter=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    size=st.integers(16, 200),
)
def test_every_form_gives_the_values_that_were_written(path, rows, delimiter, mark, quoting, size):
    rows = [(0.5, 1, "first"), *rows]
    frame = pd.DataFrame(rows, columns=["x", "n", "t"])
    spelled = [("" if x is None else repr(x).replace(".", mark), n, t) for x, n, t in rows]
    write(path, [list(frame), *spelled], delimiter=delimiter, quoting=quoting)
    with tiny_chunks(size):
        forms = [read_table(path), streamed(path)]
    forms += [read_table(path), read_table(frame)]
    frame.to_parquet(path, row_group_size=5)
    for form in [*forms, read_table(path), streamed(path)]:
        assert_frame_equal(plain(form), frame, check_exact=True)


CELLS = ["1", "007", "1.000", "1,000", "2.5", "2,5", "1.234,5", "", "NA", "true", "x", "inf", "$3"]


@settings(seeded, max_examples=40)
@given(
    early=st.lists(st.sampled_from(CELLS[:5]), min_size=1, max_size=2),
    late=st.lists(st.sampled_from([*CELLS, str(2**53 + 1)]), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;"),
)
def test_late_cells_count_as_much_as_early_ones(path, early, late, delimiter):
    def outcome(read):
        try:
            return read().to_dict("tight")["data"].__repr__()
        except FedfairError as error:
            return str(error)

    write(path, [["y", "x"], *enumerate(early * 3 + late)], delimiter=delimiter)
    with patch.object(header, "_SAMPLE_CELLS", 6):
        whole = outcome(lambda: read_table(path))
        with tiny_chunks(12):
            assert outcome(lambda: read_table(path)) == whole
            assert outcome(lambda: streamed(path)) == whole


@settings(seeded, max_examples=150)
@given(st.lists(st.sampled_from([*CELLS, *',,;\t"\n\n\r\0 é\\'])).map("".join) | st.binary())
def test_any_content_is_read_or_refused(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with suppress(FedfairError):
        frame = read_table(path)
        assert len(frame) and all(d == "category" or d.kind in "if" for d in frame.dtypes)


def test_a_late_decimal_comma_settles_the_early_points(path):
    path.write_text("x;y\n" + "1.000;0\n" * 300 + "2,5;1\n")
    with tiny_chunks(500):
        chunks = list(stream_table(path))
    assert len(chunks) > 3
    assert pd.concat(chunks)["x"].tolist() == [1000] * 300 + [2.5]


def test_the_first_accent_may_come_late(path):
    path.write_bytes(("x,y\n" + "plain,0\n" * 300 + "Crème brûlée à Köln,1\n").encode("cp1252"))
    with tiny_chunks(1000):
        assert read_table(path)["x"].iloc[-1] == "Crème brûlée à Köln"


def test_the_memory_of_a_stream_does_not_grow_with_the_file(path):
    rows = pd.DataFrame(np.random.default_rng(0).random((2000, 8))).to_csv(
        index=False, header=False
    )

    def peak(repeats, read):
        path.write_bytes(gzip.compress(("a,b,c,d,e,f,g,h\n" + rows * repeats).encode(), 0))
        tracemalloc.start()
        try:
            with (
                tiny_chunks(1 << 15),
                patch.object(delimited, "PIECE_BYTES", 1 << 15),
                patch.object(delimited, "_MAX_WORKERS", 1),
            ):
                assert sum(map(len, read(path))) == 2000 * repeats
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(4, stream_table)
    assert peak(24, stream_table) < 1.3 * small < peak(24, lambda path: [read_table(path)])
