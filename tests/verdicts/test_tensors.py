import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from crossload.errors import NewerFormat
from crossload.portable.snapshot.arrays import is_finite, to_raw
from crossload.portable.snapshot.writer import SnapshotWriter, decode_inputs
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
        ([np.nan, 385.0], [np.nan, 385.00006], True),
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


@pytest.fixture
def told(tmp_path):
    """For lists of (name, value); `entry` overrides what the snapshot says of each."""

    def compare_as(part, *sides, **entry):
        for number, side in enumerate(sides):
            (tmp_path / str(number)).mkdir(exist_ok=True)
            writer = SnapshotWriter(tmp_path / str(number))
            writer.put(**{part: [{**item, **entry} for item in writer.tensors(side)]})
        found = compare(read_snapshot(tmp_path / "0"), read_snapshot(tmp_path / "1"), [])
        return [f"{d.name}: {d.saved} -> {d.loaded}; {d.detail}" for d in found]

    return compare_as


A, B, C = (np.array([value, 0], "u1") for value in (1, 2, 3))


@pytest.mark.parametrize(
    ("saved", "loaded", "found"),
    [
        ([("a", A)], [], "a: uint8[2] -> nothing; it is missing"),
        ([], [("a", A)], "a: nothing -> uint8[2]; it was added"),
        ([("a", A)], [("a", A), ("b", A.copy())], "b: nothing -> uint8[2]; it was added"),
        ([("a", A)], [("a", A), ("b", A)], None),
        ([("a", A)], [("b", A), ("a", A)], None),
        ([("a", A), ("b", A)], [("a", A), ("b", A.copy())], None),  # numpy has no training to tie
        ([("a", A)], [("a", A.view("i1"))], "a: uint8[2] -> int8[2]; its dtype changed"),
        ([("a", A)], [("a", A[None])], "a: uint8[2] -> uint8[1, 2]; its shape changed"),
        ([("a", A)], [("a", A), ("a", A)], "a: 1 of it -> 2 of it; it is duplicated"),
        ([("a", A), ("a", A)], [("a", A)], "a: 2 of it -> 1 of it; it is duplicated"),
        (
            [("a", A), ("b", B), ("c", C)],
            [("a", A), ("c", C), ("b", B)],
            "b: before c -> after c; the order changed",
        ),
        (
            [("a", b"abcd")],
            [("a", b"abXd")],
            "a: bytes[4] b'cd' -> bytes[4] b'Xd'; its bytes differ",
        ),
        (
            [("a", np.array(["x"], object))],
            [("a", np.array(["xy"], object))],
            "a: object[1] b'\"]' -> object[1] b'y\"]'; its bytes differ",
        ),
    ],
)
def test_a_list_of_parameters(told, saved, loaded, found):
    assert told("parameters", saved, loaded) == [found] * bool(found)


def test_tensors_of_torch_keep_their_ties(told):
    tied, apart = [("a", A), ("b", A)], [("a", A), ("b", A.copy())]
    assert told("parameters", tied, tied, library="torch") == []
    assert told("parameters", tied, apart, library="torch") == [
        "b: tied to a -> its own memory; its tie changed"
    ]
    assert told("parameters", apart, tied, library="torch")


@pytest.mark.parametrize(
    ("saved", "loaded", "found"),
    [
        ([("a", A)], [], "it is missing"),
        ([("a", A)], [("a", A), ("a", A)], "it is duplicated"),
        ([("a", A), ("a", A)], [("a", A)], "it is duplicated"),
        ([("a", np.array([255], "u1"))], [("a", np.array([-1], "i1"))], "by up to 256"),
    ],
)
def test_a_list_of_outputs(told, saved, loaded, found):
    (difference,) = told("outputs", saved, loaded)
    assert difference.endswith(found)


def test_bfloat16_is_read_as_numbers(told):
    one, one_and_a_half = ([("a", np.array([bits], "u2"))] for bits in (0x3F80, 0x3FC0))
    assert told("outputs", one, one_and_a_half, dtype="bfloat16") == [
        "a: 1.0 at [0] -> 1.5 at [0]; 1 of 1 values differ, by up to 0.5"
    ]


def test_the_first_of_several_changes_is_shown(differences):
    saved = np.zeros(3_000_000, np.float32)
    loaded = saved.copy()
    loaded[[5, 2_999_999]] = 0.5, 2
    (found,) = differences("parameters", saved, loaded)
    assert found.loaded == "0.5 at [5]"
    assert found.detail == "2 of 3000000 values differ, by up to 2"


@pytest.mark.parametrize("shape", [(2_100_000,), (3, 700_001), (2, 2, 1_100_000)])
def test_a_large_array_is_read_in_pieces_and_in_order(shape):
    array = np.arange(np.prod(shape), dtype="f4").reshape(shape)[::-1].T
    pieces = list(to_raw(array, "a").pieces())
    assert b"".join(pieces) == array.tobytes()
    assert max(map(len, pieces)) <= 4 << 20
    assert is_finite(array)
    array[(-1,) * len(shape)] = np.nan
    assert not is_finite(array)


def test_tensors_that_are_cut_short_never_match(told, tmp_path):
    assert told("parameters", [("a", A)], [("a", A)]) == []
    for side in "01":
        (tmp_path / side / "tensors.bin").write_bytes(b"\x01")
    with pytest.raises(OSError, match="ends in the middle of a"):
        compare(read_snapshot(tmp_path / "0"), read_snapshot(tmp_path / "1"), [])


def test_a_snapshot_that_is_absent_or_newer(tmp_path):
    assert read_snapshot(tmp_path).parameters is None
    SnapshotWriter(tmp_path).put(format=4)
    with pytest.raises(NewerFormat):
        read_snapshot(tmp_path)
