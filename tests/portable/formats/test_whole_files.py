"""A file is read whole and as itself, and is called damaged only when it is."""

import bz2
import gzip
import io
import lzma
import pickle
import random
import sys
import warnings
import zipfile
import zlib

import numpy as np
import pytest

import crossload
from crossload.commands.inspect import inspect_file
from crossload.portable.formats.saved import open_saved
from support import golden_file, members_of, zipped

PPO = golden_file("sb3_2.9/ppo").read_bytes()
PICKLE = pickle.dumps({"w": np.arange(3.0)})
COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zlib.compress]


def load(data):
    return crossload.load_parameters(io.BytesIO(data))


def failure(data):
    with pytest.raises(crossload.LoadError) as raised:
        load(data)
    assert ("damaged" in str(raised.value)) <= (raised.value.kind == "damaged")
    return raised.value


@pytest.mark.parametrize(
    "data",
    [
        PPO,
        zipped({"model.zip": PPO}),
        golden_file("sb_2.10.2/legacy_ppo2").read_bytes(),
        golden_file("sb3_2.9/torch_module").read_bytes(),
        golden_file("sb3_1.2/vecnormalize").read_bytes(),
        *(compress(PICKLE) for compress in COMPRESSORS[:3]),
    ],
    ids=["ppo", "wrapped", "legacy", "torch", "pickle", "gzip", "bz2", "xz"],
)
def test_a_file_cut_anywhere_is_damaged(data):
    for end in [*random.Random(0).sample(range(6, len(data)), 100), len(data) - 1]:
        assert failure(data[:end]).kind == "damaged", end


def test_a_zip_without_its_start_is_not_read_as_a_member():
    inner = PPO.index(b"PK\x03\x04", 1)
    assert failure(PPO[inner:]).kind == "damaged"


@pytest.mark.parametrize("second", [golden_file("sb3_2.9/dqn").read_bytes(), PICKLE], ids=len)
def test_a_zip_with_another_file_appended_is_refused(second):
    assert failure(PPO + second).kind == "unsupported"


def test_padding_after_a_file_is_harmless():
    assert load(PPO + b"\r\n\0").keys() == load(PPO).keys()
    assert list(load(PICKLE + b"\n")) == ["w"]


def test_two_members_of_one_name_must_agree():
    def appended(weights):
        with warnings.catch_warnings(action="ignore"):
            with zipfile.ZipFile(file := io.BytesIO(PPO), "a") as archive:
                archive.writestr("policy.pth", weights)
            return file.getvalue()

    own, other = (members_of(golden_file(f"sb3_2.9/{n}"))["policy.pth"] for n in ("ppo", "dqn"))
    assert load(appended(own)).keys() == load(PPO).keys()
    assert "two different members named policy.pth" in str(failure(appended(other)))


def test_a_zip_is_not_a_model_by_the_name_of_one_member():
    assert failure(zipped({"data.pkl": PICKLE, "model.pkl": PICKLE})).kind == "unrecognized"
    assert failure(zipped({"data": "1,2", "notes": "x"})).kind == "unrecognized"
    with open_saved(io.BytesIO(zipped({"data.pkl": PICKLE}))) as file:
        assert file.kind == "pickle"


def test_an_extra_member_is_named():
    with pytest.warns(crossload.LoadWarning, match="scaler.pkl"):
        load(zipped({**members_of(io.BytesIO(PPO)), "scaler.pkl": PICKLE}))


@pytest.mark.parametrize("compress", [bytes, *COMPRESSORS])
def test_a_second_pickle_is_never_dropped_in_silence(tmp_path, compress):
    (path := tmp_path / "two.pkl").write_bytes(compress(PICKLE) * 2)
    with pytest.warns(crossload.LoadWarning, match="after the first object"):
        assert list(crossload.load_parameters(path)) == ["w"]
    with pytest.warns(crossload.LoadWarning, match="only its first object"):
        assert list(crossload.load_data(path)) == ["w"]
    assert "pickle" in inspect_file(path).left_out["(after the first object)"]
    with pytest.raises(crossload.LoadError, match="followed by a pickle"), open_saved(path):
        pass


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_compressed_pickle_is_read(compress):
    assert load(compress(PICKLE))["w"].tolist() == [0, 1, 2]


def test_a_compressed_pickle_has_the_limits_of_a_zip():
    assert failure(zlib.compress(b"\x80\x04" + bytes(260_000_000), 1)).kind == "limit"


class Outside(pickle.Pickler):
    def persistent_id(self, value):
        return "key" if value == "outside" else None


def with_persistent_id():
    Outside(file := io.BytesIO()).dump(["outside"])
    return file.getvalue()


def with_unknown_compression():
    data = bytearray(zipped({"model.pkl": PICKLE}))
    data[data.index(b"PK\x01\x02") + 10] = 9  # Deflate64, as Windows writes
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"class,weight\n1,2\n", "unrecognized"),
        (b"(see the README)\n", "unrecognized"),
        (b"PKG-INFO\n", "unrecognized"),
        (b"x^2 + y^2\n", "unrecognized"),
        (b'{"learner": {}}', "unrecognized"),
        (b'\x02\0\0\0\0\0\0\0{"', "unsupported"),
        (b"\x80\x06N.", "unsupported"),
        (with_persistent_id(), "unsupported"),
        (with_unknown_compression(), "unsupported"),
        (pickle.dumps(np.ones(2), 5, buffer_callback=[].append), "unsupported"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_an_intact_file_is_not_called_damaged(data, kind):
    error = failure(data)
    assert error.kind == kind
    assert "download" not in str(error)


OUT_OF_MEMORY = """
import resource, sys, crossload, numpy, psutil
crossload.load_parameters
limit = psutil.Process().memory_info().vms + 30_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for name in sys.argv[1:]:
    try:
        crossload.load_parameters(name)
    except crossload.LoadError as error:
        print(error, error.kind)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_running_out_of_memory_is_not_damage(project):
    data = pickle.dumps(np.zeros(8_000_000))
    (project.folder / "a.pkl").write_bytes(data)
    (project.folder / "a.zip").write_bytes(zipped({"a.pkl": data}))
    output = project.execute(sys.executable, "-c", OUT_OF_MEMORY, "a.pkl", "a.zip")
    assert output.count("not enough memory") == output.count(" limit\n") == 2
