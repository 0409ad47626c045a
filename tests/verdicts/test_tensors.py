import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from crossload.portable.snapshot import SnapshotWriter, decode_inputs
from crossload.verdicts.compare import compare
from crossload.verdicts.snapshots import read_snapshot


@pytest.fixture(scope="module")
def differences(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("snapshot") for _ in range(2)]

    def compare_as(part, *values):
        for folder, value in zip(folders, values, strict=True):
            writer = SnapshotWriter(folder)
            writer.put(rules={"rtol": 1e-5, "atol": 1e-6}, **{part: writer.tensors([("t", value)])})
        return compare(*map(read_snapshot, folders), [])

    return compare_as


DTYPES = st.sampled_from(["f2", "f4", "f8", ">f4", "c8", "i1", "u8", "S3", "M8[s]"])


@given(arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0)), st.data())
def test_any_flipped_bit_is_found(differences, array, data):
    assert differences("parameters", array, array.copy(order="F")) == []
    raw = bytearray(array.tobytes())
    bit = data.draw(st.integers(0, len(raw) * 8 - 1))
    raw[bit // 8] ^= 1 << bit % 8
    assert differences("parameters", array, np.frombuffer(raw, array.dtype).reshape(array.shape))


def test_a_change_past_the_first_chunk_is_found_and_placed(differences):
    saved = np.zeros((3, 1_000_000), np.float32)
    loaded = saved.copy()
    loaded[2, 999_999] = 0.5
    (found,) = differences("parameters", saved, loaded)
    assert (found.loaded, found.detail) == (
        "0.5 at [2, 999999]",
        "1 of 3000000 values differ, by up to 0.5",
    )


def test_padding_in_a_record_is_no_difference(differences):
    dtype = np.dtype([("flag", "u1"), ("value", "f8")], align=True)
    saved, loaded = (np.full(16, fill, np.uint8).view(dtype) for fill in (0, 255))
    for record in (saved, loaded):
        record["flag"], record["value"] = 1, 2.5
    assert differences("parameters", saved, loaded) == []


@pytest.mark.parametrize(
    ("saved", "loaded", "matches"),
    [
        ([385.0], [385.00006], True),
        ([0.0], [5e-7], True),
        ([0.0], [2e-6], False),
        ([1.0], [1.00002], False),
        ([np.nan], [np.nan], True),
        ([np.nan], [1.0], False),
        ([1.0], [np.nan], False),
        ([np.inf], [1e308], False),
        ([np.inf], [-np.inf], False),
        ([1.0], [1], False),
        ([1.0], [[1.0]], False),
        ([2**62], [2**62 + 1], False),
        (np.array([3], np.int32), np.array([3], np.int64), True),
        (["cat"], ["cow"], False),
        (np.array(["cat"], object), np.array(["cow"], object), False),
    ],
)
def test_outputs(differences, saved, loaded, matches):
    assert (differences("outputs", np.asarray(saved), np.asarray(loaded)) == []) is matches


def test_inputs_come_back_as_they_were_stored(tmp_path):
    inputs = {"a": (1, -0.0, [None, "x", b"y"]), 2: np.arange(6, dtype="f4").reshape(2, 3).T}
    found = decode_inputs(SnapshotWriter(tmp_path).encode_inputs(inputs), tmp_path)
    assert repr(found) == repr(inputs)
