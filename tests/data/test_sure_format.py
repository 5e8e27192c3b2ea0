import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fedfair
from fedfair import FedfairError
from fedfair.commands import main
from fedfair.data.pickled_literal import read_literal
from fedfair.data.sure_format import read_sure

COLUMNS = {"side": [("left", 0), ("right", 1)], "traits": [("high", 2), ("left", 0)]}


def write(path, rows=400, **changes):
    rng, arrays = np.random.default_rng(0), {"sensitive_cols": COLUMNS}
    for part in ("train", "test"):
        points = rng.normal(size=(rows, 2))
        members = [points[:, 0] < -0.2, points[:, 0] > 0.2, points[:, 1] > 0]
        arrays |= {f"X_{part}": points, f"X_{part}_sensitive": np.array(members, float).T}
        arrays[f"y_{part}"] = (points.sum(axis=1) + rng.normal(size=rows) > 0).astype(int)
    arrays = {name: array for name, array in (arrays | changes).items() if array is not None}
    np.savez(path, **arrays)
    return arrays


def test_overlapping_subgroups_become_groupings_of_their_own(tmp_path):
    arrays = write(tmp_path / "a.npz")
    data = read_sure(tmp_path / "a.npz")
    assert data.groups == ("side", "traits/high", "traits/left")
    for part, frame in (("train", data.train), ("test", data.test)):
        left, right, high = arrays[f"X_{part}_sensitive"].T == 1
        np.testing.assert_array_equal(frame[["x0", "x1"]], arrays[f"X_{part}"])
        np.testing.assert_array_equal(frame.y, arrays[f"y_{part}"])
        np.testing.assert_array_equal(frame.side == "left", left)
        np.testing.assert_array_equal(frame.side.isna(), ~left & ~right)
        np.testing.assert_array_equal(frame["traits/high"], np.where(high, "high", "not high"))


def test_the_command_tests_on_the_test_arrays_and_no_subgroup_is_an_input(tmp_path):
    path = tmp_path / "a.npz"
    write(path)
    options = ["--model", "mlp", "--fairness", "sure", "--rounds", "9", "--arms", "federated"]
    assert not main(["simulate", str(path), *options, "--no-report", "--out", f"{tmp_path}/out"])
    assert fedfair.load(tmp_path / "out").features == ["x0", "x1"]
    study = fedfair.simulate(path, group="side", fairness="none", arms="federated")
    assert study.model.features == ["x0", "x1"]
    assert study.runs[0].test["rows"] == 400
    with pytest.raises(FedfairError, match="only file"):
        fedfair.simulate([path, path])


def test_pickled_code_is_refused_and_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for name in ("sensitive_cols", "X_train"):
        write(tmp_path / "a.npz", **{name: np.array(Touch())})
        with pytest.raises(FedfairError, match=rf"a\.npz.*{name}"):
            read_sure(tmp_path / "a.npz")
    assert not (tmp_path / "ran").exists()
    np.load(tmp_path / "a.npz", allow_pickle=True)["X_train"]
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_test": None}, "has no y_test"),
        ({"y_train": np.zeros(3)}, "numbers of rows"),
        ({"X_test": np.zeros((400, 3))}, "numbers of columns"),
        ({"X_train": np.zeros(400)}, "2-dimensional"),
        ({"X_test_sensitive": np.full((400, 3), 2)}, "other than 0 and 1"),
        ({"sensitive_cols": {"a": [("b", 3)]}}, "names a column"),
        ({"sensitive_cols": {"a": ["b"]}}, "is not {grouping"),
        ({"sensitive_cols": {"Y": [("b", 0)]}}, "has the name of"),
        ({"sensitive_cols": dict.fromkeys(range(200), [("b", 0)] * 200)}, "more than 10,000"),
    ],
)
def test_a_fault_is_named(tmp_path, changes, message):
    write(tmp_path / "a.npz", **changes)
    with pytest.raises(FedfairError, match=message):
        read_sure(tmp_path / "a.npz")


@pytest.mark.parametrize("rows", [10**8, 10**12])
def test_a_header_cannot_claim_memory(tmp_path, rows):
    header, fields = io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (rows, 2)}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("X_train.npy", header.getvalue())
    with pytest.raises(FedfairError, match="size that its header gives"):
        read_sure(tmp_path / "a.npz")


@settings(max_examples=30)
@given(
    st.dictionaries(st.text(), st.lists(st.tuples(st.text(), st.integers(0, 2**31 - 1)))),
    st.sampled_from([3, 4]),
)
def test_plain_data_reads_as_pickle_reads_it(columns, protocol):
    assert read_literal(pickle.dumps(np.array(columns), protocol)) == columns


def test_a_pickle_cannot_claim_memory():
    with pytest.raises(ValueError, match="is damaged"):
        read_literal(pickle.NONE + pickle.LONG_BINPUT + (2**24).to_bytes(4, "little") + pickle.STOP)


def with_key(key):
    return pickle.EMPTY_DICT + key + pickle.NONE + pickle.SETITEM


DOUBLED = pickle.EMPTY_TUPLE + (pickle.DUP + pickle.TUPLE2) * 60
CALLED = pickle.GLOBAL + b"numpy\nscalar\n" + pickle.MARK


@pytest.mark.parametrize(
    ("instructions", "message"),
    [
        (with_key(DOUBLED), "has a key"),
        (with_key(pickle.EMPTY_TUPLE + pickle.TUPLE1 * 2000), "has a key"),
        (with_key(pickle.LONG + b"%dL\n" % (9 * (2**61 - 1))), "has a key"),
        (pickle.MARK + DOUBLED + pickle.NONE + pickle.DICT, "holds more than"),
        (pickle.MARK + DOUBLED + pickle.FROZENSET, "holds more than"),
        (pickle.EMPTY_SET + pickle.MARK + DOUBLED + pickle.ADDITEMS, "holds more than"),
        (pickle.UNICODE + b"x" * 2000 + b"\n", "has a name"),
        (CALLED + pickle.NONE * 2000 + pickle.TUPLE + pickle.REDUCE, "is damaged"),
    ],
    ids=["doubled", "deep", "colliding", "dict", "frozenset", "set", "long name", "long call"],
)
def test_a_pickle_cannot_claim_time(tmp_path, instructions, message):
    write(path := tmp_path / "a.npz", rows=3, sensitive_cols=None)
    with zipfile.ZipFile(path, "a") as archive, archive.open("sensitive_cols.npy", "w") as member:
        header = {"descr": "|O", "fortran_order": False, "shape": ()}
        np.lib.format.write_array_header_1_0(member, header)
        member.write(instructions + pickle.STOP)
    with pytest.raises(FedfairError, match=f"sensitive_cols {message}"):
        read_sure(path)


def test_numpy_names_and_numbers_are_read():
    pickled = pickle.dumps(np.array({"a": [(np.str_("é"), np.int64(2))]}), 4)
    assert read_literal(pickled) == {"a": [("é", 2)]}


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path):
    path, rng, refused = tmp_path / "a.npz", np.random.default_rng(0), 0
    write(path, rows=3)
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def damaged(content):
        at, length = rng.integers(len(content)), rng.integers(1, 4)
        return content[:at] + rng.bytes(rng.choice([0, length, length])) + content[at + length :]

    for attempt in range(600):
        if attempt % 3:  # Inside the archive, where its checksums do not stop the damage.
            name = "sensitive_cols.npy" if attempt % 3 == 1 else rng.choice(list(members))
            with zipfile.ZipFile(path, "w") as archive:
                for member, content in (members | {name: damaged(members[name])}).items():
                    archive.writestr(member, content)
        else:
            path.write_bytes(damaged(whole))
        try:
            read_sure(path)
        except FedfairError as error:
            assert str(path) in str(error)
            refused += 1
    assert 300 < refused < 600
