"""Whatever bytes arrive, decoding gives a value or a clear refusal."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from fedfair import FedfairError
from fedfair.deployment.keys import SiteKeys
from fedfair.deployment.masks import Introduce
from fedfair.deployment.roster import Roster
from fedfair.federation import wire
from fedfair.federation.questions import Together
from fedfair.federation.wire import decode, encode
from tests.deployment.folders import Histogram

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)
CLASSES = [
    "fedfair.federation.questions:Together",
    "fedfair.federation.questions:Question",
    "fedfair.deployment.roster:Card",
    "fedfair.deployment.masks:Introduce",
    "fedfair.options:Options",
    "fedfair.:x",
    "fedfair.errors.x.y:z",
    "os:system",
]
KEYS = [
    "dict",
    "encoded",
    "array",
    "shape",
    "value",
    "fields",
    "questions",
    "self",
    "model",
    "group",
]
HEADERS = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["<i8", "|b1", "|O", *CLASSES]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
        | st.fixed_dictionaries({"array": inner, "shape": st.lists(st.integers(), max_size=3)})
        | st.fixed_dictionaries(
            {
                "value": st.sampled_from(CLASSES),
                "fields": st.dictionaries(st.sampled_from(KEYS), inner, max_size=2),
            }
        )
    ),
    max_leaves=8,
)


def framed(header, rest=b""):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + rest


def decodes(data):
    try:
        decode(data)
    except FedfairError as error:
        assert "malformed" in error.shareable
        return False
    return True


@seeded
@given(
    st.lists(
        arrays(
            st.sampled_from(sorted(wire._DTYPES)), array_shapes(min_dims=0, min_side=0, max_side=3)
        ),
        max_size=3,
    ),
    st.booleans(),
)
def test_arrays_come_back_as_they_went(sent, transposed):
    sent = [array.T if transposed else array for array in sent]
    for before, after in zip(sent, decode(encode(sent)), strict=True):
        np.testing.assert_array_equal(after, before, strict=True)


@seeded
@given(HEADERS, st.binary(max_size=24))
def test_any_header_is_decoded_or_refused(header, rest):
    if decodes(framed(header, rest)):
        assert not decodes(framed(header, rest + b"\0"))


@pytest.mark.parametrize("kind", ["sums", "question", "roster"])
def test_damaged_messages_are_decoded_or_refused(kind):
    roster = Roster(cards=(SiteKeys.generate().card("north", "hub"),))
    whole = encode(
        {
            "sums": {"a": np.arange(6).reshape(2, 3), "b": np.array(7)},
            "question": Together(questions=(Histogram(), Histogram(bins=3))),
            "roster": Introduce(roster=roster, options=None),
        }[kind]
    )
    random, refused = np.random.default_rng(0), 0
    for _ in range(1500):
        data = bytearray(whole)
        for position in random.integers(len(data), size=random.integers(1, 3)):
            data[position] = random.choice([random.integers(256), *b'09Aa"[{-'])
        refused += not decodes(bytes(data))
    assert refused > 750
    assert not any(decodes(whole[:size]) for size in range(len(whole)))


@pytest.mark.parametrize(
    "data",
    [
        framed({"array": "|O", "shape": [1]}, bytes(8)),
        framed({"array": "<i8", "shape": [-1]}, bytes(8)),
        framed({"array": "<i8", "shape": [2**62, 2**62]}),
        framed({"array": "<i8", "shape": [0, 2**62, 2**62]}),
        framed({"array": "<i8", "shape": [10**4000] * 3000}),
        framed({"array": "|b1", "shape": [8]}, bytes([2] * 8)),
        framed({"encoded": {"array": "|u1", "shape": [8]}}, bytes(8)),
        framed({"value": "os:system", "fields": {}}),
        framed({"value": "fedfair." + "a." * 3000 + "b:C", "fields": {}}),
        (200_000).to_bytes(8, "little") + b"[" * 100_000 + b"]" * 100_000,
    ],
    ids=range(10),
)
def test_known_bad_messages_are_refused(data):
    assert not decodes(data)


def test_oversized_messages_are_refused(monkeypatch):
    monkeypatch.setattr(wire, "MAX_MESSAGE_BYTES", 1000)
    monkeypatch.setattr(wire, "MAX_HEADER_BYTES", 100)
    assert decode(encode(np.zeros(100))).shape == (100,)
    for oversized in (np.zeros(200), [0] * 100):
        with pytest.raises(FedfairError, match="the limit is"):
            decode(encode(oversized))
