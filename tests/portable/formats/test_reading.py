"""`inspect` and `load_parameters`, in a Python that has neither torch nor stable-baselines3."""

import base64
import codecs
import contextlib
import gzip
import io
import json
import pickle
import sys
import tomllib
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossload
from crossload.commands.inspect import inspect_file
from crossload.matrix.definition import parse_matrix
from crossload.reports.inspection import render
from crossload.verdicts.snapshots import read_snapshot
from support import GOLDEN, golden_file, members_of, zipped

PPO = golden_file("sb3_1.4/ppo")
SAVED = [
    *(
        f"{env}/{case}"
        for env in ("sb3_1.2", "sb3_2.9")
        for case in ("ppo", "sac", "dqn", "policy_alone")
    ),
    *(
        f"{env}/torch_{case}"
        for env in ("sb3_1.2", "sb3_2.9")
        for case in ("module", "state_dict", "non_contiguous", "tied")
    ),
    *(f"sb_{version}/legacy_ddpg_norm_obs" for version in ("2.6.0", "2.10.2")),
]


def snapshot_bytes(name):
    snapshot = read_snapshot(GOLDEN / name)
    return {
        t.name: b"".join(snapshot.chunks(t))
        for t in snapshot.parameters
        if "optimizer" not in t.name
    }


def as_bytes(parameters):
    return {name: array.tobytes() for name, array in parameters.items()}


@pytest.mark.parametrize("name", SAVED)
def test_parameters_are_those_that_the_writer_had_in_memory(name):
    assert as_bytes(crossload.load_parameters(golden_file(name))) == snapshot_bytes(name)
    assert "torch" not in sys.modules


def test_bfloat16_is_widened_and_an_optimizer_is_left_out():
    edges = crossload.load_parameters(golden_file("sb3_2.9/torch_bfloat16"))["edges"]
    assert str(edges[:3].tolist()) == "[nan, inf, -0.0]"
    names = crossload.load_parameters(golden_file("sb3_2.9/torch_optimizer_scheduler"))
    assert {name.split(".")[0] for name in names} == {"module"}


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("sb_2.5.1/legacy_ddpg", 24),
        ("sb_2.5.1/legacy_ddpg_norm_obs", 27),
        ("sb_2.4.1/legacy_ddpg_norm_returns", 24),
    ],
)
def test_an_unnamed_list_gives_each_variable_once(name, count):
    found = list(as_bytes(crossload.load_parameters(golden_file(name))).values())
    assert found == list(snapshot_bytes(name).values())[:count]
    assert len(found) == count


def test_a_target_network_that_equals_its_source_is_no_repeat():
    networks = list(crossload.load_parameters(golden_file("sb_2.5.1/legacy_ddpg")).values())[:12]
    fields = {"policy": None, "observation_space": None, "critic_l2_reg": 0}
    for noisy_actors in ([], networks[:6] * 2):
        variables = [*networks, *noisy_actors, *networks]
        for copies in (1, 2):  # saved once, as the earliest releases did, and saved twice
            data = pickle.dumps((fields, [array.copy() for array in variables * copies]))
            assert len(crossload.load_parameters(io.BytesIO(data))) == len(variables)


@pytest.mark.parametrize("protocol", range(6))
def test_a_plain_pickle_of_any_protocol(protocol):
    arrays = {
        "a": np.arange(6.0).reshape(2, 3).T,
        "b": [np.array([True]), np.arange(2, dtype=">i2")],
    }
    found = crossload.load_parameters(io.BytesIO(pickle.dumps(arrays, protocol)))
    assert {name: array.tolist() for name, array in found.items()} == {
        "a": [[0, 3], [1, 4], [2, 5]],
        "b.0": [True],
        "b.1": [0, 1],
    }


def test_inspect(project):
    found = json.loads(project.crossload("inspect", PPO, "--json"))
    assert (found["kind"], found["algorithm"]) == ("stable-baselines3", "PPO")
    assert found["versions"]["stable-baselines3"] == {"version": "1.4.0", "stated": True}
    fields = {field["name"]: field for field in found["fields"]}
    assert [name for name, field in fields.items() if field["bytecode"]] == [
        "lr_schedule",
        "clip_range",
    ]
    assert "gym.spaces.box" in fields["observation_space"]["modules"]
    tensor = {
        "name": "policy.action_net.weight",
        "shape": [3, 5],
        "dtype": "float32",
        "device": "cpu",
    }
    assert tensor in found["tensors"]
    assert "BYTECODE" in project.crossload("inspect", PPO)


@pytest.mark.parametrize(
    ("name", "algorithm", "python", "package"),
    [
        ("sb3_1.2/a2c", "A2C", "3.7", "stable-baselines3==1.2.0"),
        ("sb3_1.4/ddpg", "DDPG", "3.8", "gym==0.17.3"),
        ("sb3_2.6/td3", "TD3", "3.12", "stable-baselines3==2.6.0"),
        ("sb3_2.9/dqn", "DQN", "3.13", "gymnasium==1.4.0"),
        ("sb3_1.2/vecnormalize", "VecNormalize", "3.7", "gym==0.17.3"),
        ("sb_2.5.1/legacy_ppo2", "PPO2", "3.7", "stable-baselines==2.5.1"),
        ("sb_2.10.2/legacy_ddpg", "DDPG", "3.7", "stable-baselines==2.10.2"),
    ],
)
def test_the_environment_to_recreate_is_a_valid_block(tmp_path, name, algorithm, python, package):
    found = inspect_file(golden_file(name))
    (environment,) = parse_matrix(tmp_path / "matrix.toml", found.environment).environments
    assert (found.algorithm, environment.python) == (algorithm, python)
    assert package in environment.requirements + environment.without_dependencies


@pytest.mark.parametrize("python", ["3.14", "3.15"])
def test_the_newest_pythons_are_among_those_that_can_have_written_their_bytecode(python):
    found = inspect_file(golden_file(f"py_{python}/cloudpickle_lambda"))
    assert python in found.versions["python"].version.split(" or ")


def test_what_is_not_stated_is_marked_as_inferred():
    versions = inspect_file(golden_file("sb3_1.2/ppo")).versions
    assert (versions["python"].version, versions["python"].stated) == ("3.7", False)
    assert (versions["gym"].version, versions["gym"].stated) == ("<0.20", False)


@pytest.mark.parametrize(
    "text", ["1.4.0 --index-url=https://example.org", "@ file:///x", '1"\n[x]', "../1", "1;x"]
)
def test_a_files_text_selects_nothing_but_a_version(tmp_path, text):
    stated = "\n".join(f"{label}: {text}" for label in ("Python", "Gym", "Numpy", "PyTorch"))
    members = {**members_of(PPO), "_stable_baselines3_version": text, "system_info.txt": stated}
    (tmp_path / "model.zip").write_bytes(zipped(members))
    (entry,) = tomllib.loads(inspect_file(tmp_path / "model.zip").environment)["environment"]
    assert entry["packages"] == [
        "stable-baselines3==1.4.0",
        "sb3-contrib==1.4.0",
        "gym==0.17.3",
        "setuptools",
    ]


def with_data(change):
    return zipped({**members_of(PPO), "data": change(members_of(PPO)["data"])})


PASSED_ON = {
    "model": PPO.read_bytes,
    "model.pkl": PPO.read_bytes,
    "model.zip.zip": lambda: zipped({"model.zip": PPO.read_bytes()}),
    "top.zip": lambda: zipped(
        {
            "__MACOSX/a b/._data": "x",
            "a b/.DS_Store": "x",
            **{f"a b/{n}": d for n, d in members_of(PPO).items()},
        }
    ),
    "bom.zip": lambda: with_data(lambda data: codecs.BOM_UTF8 + data),
    "utf16.zip": lambda: with_data(lambda data: data.decode().encode("utf-16")),
    "crlf.zip": lambda: with_data(lambda data: data.replace(b"\n", b"\r\n")),
}


@pytest.mark.parametrize("name", [*PASSED_ON, "folder", "unsaid suffix"])
def test_a_file_as_people_pass_it_on(tmp_path, name):
    path = tmp_path / name
    if name == "folder":
        with zipfile.ZipFile(PPO) as archive:
            archive.extractall(path / "model")
    elif name == "unsaid suffix":
        (tmp_path / f"{name}.zip").write_bytes(PPO.read_bytes())
    else:
        path.write_bytes(PASSED_ON[name]())
    assert as_bytes(crossload.load_parameters(path)) == snapshot_bytes("sb3_1.4/ppo")
    assert inspect_file(path).fields == inspect_file(PPO).fields


def nested(depth):
    return zipped({"inner.zip": nested(depth - 1)}) if depth else PPO.read_bytes()


def bomb():
    with zipfile.ZipFile(
        file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("data", bytes(300_000_000))
    return file.getvalue()


NOT_MODELS = {
    "it is empty": bytes,
    "truncated or damaged zip": lambda: PPO.read_bytes()[:9000],
    "pickle is truncated": lambda: golden_file("sb3_1.4/vecnormalize").read_bytes()[:300],
    "Git LFS pointer": lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    "HTML page": lambda: b"\n<!DOCTYPE html><title>404</title>",
    "7z archive": lambda: b"7z\xbc\xaf\x27\x1c" + bytes(40),
    "gzip archive": lambda: gzip.compress(PPO.read_bytes()),
    "not a saved model: it holds a.txt": lambda: zipped({"a.txt": "a", "b.txt": "b"}),
    "`data` is not valid JSON": lambda: with_data(lambda data: data[:100]),
    "nests archives more than 4 deep": lambda: nested(4),
    "over 100 times its size": bomb,
    "100 levels": lambda: b"\x80\x02" + b"]" * 5000 + b"a" * 4999 + b".",
    "key of over 1000 items": lambda: b"\x80\x02})" + b"2\x86" * 200 + b"Ns.",
    "its pickle is truncated": lambda: b"\x80\x05\x96" + (2**45).to_bytes(8, "little"),
}


@pytest.mark.parametrize("words", NOT_MODELS)
def test_what_is_no_model_says_so(project, words):
    (project.folder / "model.zip").write_bytes(NOT_MODELS[words]())
    output = project.crossload("inspect", "model.zip", status=2)
    assert output.startswith("error: model.zip: ")
    assert words in output
    with pytest.raises(crossload.LoadError, match=words):
        crossload.load_parameters(project.folder / "model.zip")


@pytest.mark.parametrize("place", ["alone", "field", "weights", "checkpoint"])
def test_nothing_in_a_file_is_run(project, place):
    marker = project.folder / "marker"
    payload = b"(dS'w'\ncbuiltins\nopen\n(V%s\nVw\ntRs." % marker.as_posix().encode()
    checkpoint = zipped({"archive/data.pkl": payload, "archive/version": "3"})
    field = {"gamma": {":serialized:": base64.b64encode(payload).decode()}}
    data = {
        "alone": payload,
        "field": with_data(lambda data: json.dumps({**json.loads(data), **field})),
        "weights": zipped({**members_of(PPO), "policy.pth": checkpoint}),
        "checkpoint": checkpoint,
    }
    (project.folder / "model").write_bytes(data[place])
    project.crossload("inspect", "model")
    with contextlib.suppress(crossload.LoadError):
        crossload.load_parameters(project.folder / "model")
    assert not marker.exists()
    pickle.loads(payload)["w"].close()  # it is live
    assert marker.exists()


def mutate(data, choose):
    data = bytearray(data)
    for _ in range(choose(st.integers(1, 4))):
        at = choose(st.integers(0, max(0, min(len(data), 3000) - 1)))
        data[at : at + choose(st.sampled_from([0, 1, 1, 1, 9, len(data)]))] = choose(
            st.binary(max_size=2)
        )
    return bytes(data)


def mutate_within(data, choose):
    """Inside the archives, where a checksum would otherwise stop it at the door."""
    if not data.startswith(b"PK") or choose(st.integers(0, 9)) == 9:
        return mutate(data, choose)
    members = members_of(io.BytesIO(data))
    name = choose(st.sampled_from(sorted(members)))
    if name == "data" and choose(st.booleans()):
        fields = json.loads(members[name])
        field = fields[
            choose(st.sampled_from([n for n, v in fields.items() if ":serialized:" in str(v)]))
        ]
        field[":serialized:"] = base64.b64encode(
            mutate(base64.b64decode(field[":serialized:"]), choose)
        ).decode()
        return zipped({**members, name: json.dumps(fields)})
    return zipped({**members, name: mutate_within(members[name], choose)})


@pytest.mark.filterwarnings("ignore::crossload.LoadWarning")
@settings(max_examples=150)
@given(data=st.data())
@pytest.mark.parametrize(
    "name",
    [
        "sb3_1.2/ppo",
        "sb3_2.9/torch_module",
        "sb3_2.9/vecnormalize",
        "sb_2.5.1/legacy_ddpg",
        "sb_2.10.2/legacy_ppo2",
    ],
)
def test_a_cut_or_mutated_file_gives_a_result_or_our_own_error(tmp_path_factory, name, data):
    path = tmp_path_factory.getbasetemp() / "mutated"
    path.write_bytes(mutate_within(golden_file(name).read_bytes(), data.draw))
    with contextlib.suppress(crossload.LoadError):
        assert all(
            isinstance(array, np.ndarray) for array in crossload.load_parameters(path).values()
        )
    with contextlib.suppress(crossload.LoadError):
        assert render(inspect_file(path)).startswith(str(path))
