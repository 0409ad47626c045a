"""Every file below a path is judged or listed, and a possible model that is not judged fails."""

import bz2
import gzip
import os
import pickle
import re
import zipfile
import zlib

import pytest

from support import Project, golden_file, light_python, members_of, zipped

pytestmark = pytest.mark.mostly_integration


class Weights:
    """Neither the reader nor a plugin knows this class."""


OBJECT = {"weights": Weights()}
UNKNOWN = pickle.dumps(OBJECT)
PNG = b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
POSSIBLE_MODELS = {
    "unknown.pkl": UNKNOWN,
    "protocol_0": pickle.dumps(OBJECT, 0),
    "protocol_1.txt": pickle.dumps([OBJECT], 1),
    "disguised.png": UNKNOWN,
    "model.pkl.gz": gzip.compress(UNKNOWN),
    "disguised.csv.bz2": bz2.compress(UNKNOWN),
    "model.z": zlib.compress(UNKNOWN),
    "no_data.zip": zipped({"policy.pth": "", "system_info.txt": ""}),
    "bundle.zip": zipped({"a.csv": "1", "b.csv": UNKNOWN}),
    "weights.npz": zipped({"a.npy": "", "b.npy": ""}),
    "net.onnx": b"\x08\x07\x12\x07pytorch",
    "net.h5": b"\x89HDF\r\n\x1a\n\x00",
    "net.tflite": b"\x1c\x00\x00\x00TFL3",
    "booster.json": b'{"learner":{"attributes":{}}}',
    "booster.txt": b"tree\nversion=v4\n",
    "weights.bin": bytes(range(256)),
    ".hidden/.model": UNKNOWN,
    "project/model.pkl": UNKNOWN,
}
OTHER_FILES = {
    "progress.csv": b"cost\nreward\n1\n",
    "progress.csv.gz": gzip.compress(b"a,b\n1,2\n"),
    "train.log": b"(step 1) \x1b[1mloss\x1b[0m\n",
    "config.json": b'{"learner": "ppo"}',
    "plot.png": PNG,
    "events.out.tfevents.1.host": b"\x18\x00\x00\x00\x00\x00\x00\x00\xa3",
    "evaluations.npz": zipped({"timesteps.npy": "", "results.npy": ""}),
    "table.xlsx": zipped({"xl/workbook.xml": "", "[Content_Types].xml": ""}),
    ".gitkeep": b"",
    "project/pyvenv.cfg": b"home = /usr/bin\n",
}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("healthy"), store=None)
    script = (
        "import pickle, sklearn.preprocessing as p\n"
        "pickle.dump(p.StandardScaler().fit([[1], [2]]), open('model.pkl', 'wb'))"
    )
    project.execute(light_python(), "-c", script)
    return (project.folder / "model.pkl").read_bytes()


@pytest.fixture
def team(tmp_path, healthy):
    project = Project(tmp_path / "team", store=None)
    put(project, {"good.pkl": healthy})
    return project


def put(project, files):
    for name, content in files.items():
        project.write(f"models/{name}", "").write_bytes(content)


def check(project, *arguments, status):
    python = light_python()
    options = ["--python", python, "--from-python", python, "--json", "out.json"]
    output = project.crossload("check", *(arguments or ["models"]), *options, status=status)
    results = project.results("out.json")
    cells = {cell["case"]: cell for cell in results["cells"]}
    return output, cells, {item["path"]: item["reason"] for item in results.get("ignored", ())}


def failing(cells):
    return {name for name, c in cells.items() if c.get("finding") or c["verdict"] == "error"}


@pytest.mark.quick
def test_each_possible_model_fails_the_run(team):
    put(team, {**POSSIBLE_MODELS, **OTHER_FILES})
    output, cells, ignored = check(team, status=None)
    assert {re.sub(r"(?<=zip)/.*", "", name) for name in failing(cells)} == set(POSSIBLE_MODELS), (
        output
    )
    assert set(ignored) == {*OTHER_FILES, "bundle.zip/a.csv", "no_data.zip/system_info.txt"}
    assert f"FAILED: {len(POSSIBLE_MODELS)} files" in output


def test_an_unknown_pickle_is_a_finding(team):
    put(team, {"unknown.pkl": UNKNOWN})
    output, cells, _ = check(team, status=1)
    assert cells["good.pkl"]["verdict"] == "exact"
    assert f"Install {__name__.partition('.')[0]} in" in cells["unknown.pkl"]["next_step"], output


@pytest.mark.posix
def test_what_is_not_a_model_is_listed_and_passes(team, healthy):
    put(team, {**OTHER_FILES, "project/lib/x.pkl": UNKNOWN, ".git/index": b"DIRC\x00"})
    put(team, {".runs/best.pkl": healthy, os.fsdecode(b"caf\xe9.txt"): b"text"})
    (team.folder / "models/.runs/loop").symlink_to("..")
    os.mkfifo(team.folder / "models/pipe")
    output, cells, ignored = check(team, status=0)
    assert set(cells) == {"good.pkl", ".runs/best.pkl"}
    listed = {"project/lib", ".git", ".runs/loop", "pipe"}
    assert set(ignored) == {*OTHER_FILES, *listed, "caf\\xe9.txt"}
    assert f"{len(OTHER_FILES) + 1} files (" in output
    assert all(name in output for name in listed)


def test_a_model_that_dvc_has_not_pulled_fails(team):
    for name in ("churn.joblib", "runs", "rows.csv"):
        team.write(f"models/{name}.dvc", f"outs:\n- path: {name}\n")
    _, cells, ignored = check(team, status=2)
    assert failing(cells) == {"churn.joblib", "runs"}
    assert set(ignored) == {"rows.csv.dvc"}
    assert "dvc pull" in team.crossload("check", "models/*.joblib", status=2)
    check(team, "models", "--exclude", "churn.joblib", "--exclude", "runs", status=0)


def test_a_folder_that_dvc_has_pulled_in_part_fails(team, healthy):
    team.write("models/runs.dvc", "outs:\n- path: runs\n  nfiles: 2\n")
    put(team, {"runs/a.pkl": healthy})
    assert failing(check(team, status=2)[1]) == {"runs"}
    put(team, {"runs/b.pkl": healthy})
    check(team, status=0)


@pytest.mark.posix
def test_broken_links_fail_and_loops_end(team):
    models = team.folder / "models"
    for name in ("a", "b"):
        (models / name).mkdir()
    for name, target in {"latest": "gone", "self": "self", "a/b": "../b", "b/a": "../a"}.items():
        (models / name).symlink_to(target)
    _, cells, ignored = check(team, status=2)
    assert failing(cells) == {"latest", "self"}
    assert set(ignored) == {"a/b/a", "b/a/b"}


@pytest.mark.posix
def test_an_unreadable_folder_or_file_fails(team):
    put(team, {"locked/model.pkl": UNKNOWN, "secret": UNKNOWN})
    if os.geteuid() == 0:  # root ignores permissions while it has these capabilities
        team.prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    for name in ("locked", "secret"):
        (team.folder / "models" / name).chmod(0)
    try:
        _, cells, _ = check(team, status=2)
    finally:
        (team.folder / "models/locked").chmod(0o700)
    assert failing(cells) == {"locked", "secret"}


def test_a_folder_that_looks_like_a_model_hides_nothing(team):
    put(team, {"run/data": b"1,2", "run/plot.png": PNG, "run/x.pkl": UNKNOWN})
    with zipfile.ZipFile(golden_file("sb3_2.9/ppo")) as archive:
        archive.extractall(team.folder / "models/ppo")
    members = members_of(golden_file("sb3_2.9/ppo"))
    put(team, {f"cut/{name}": data for name, data in members.items() if name != "data"})
    put(team, {"ppo/x.pkl": UNKNOWN})
    _, cells, _ = check(team, status=2)
    assert failing(cells) == {"run/x.pkl", "ppo", "ppo/x.pkl", "cut"}


def test_exclude(team):
    patterns = {
        "a/old/x": "old",
        "b/past/x": "past/",
        "c/net.onnx": "*.onnx",
        "d/runs/x": "d/runs/*",
        "e/x": "./models/e",
        "f/deep/x": "**/deep",
        "g/[1].pkl": "[1].pkl",
    }
    put(team, dict.fromkeys(patterns, UNKNOWN))
    options = [f"--exclude={pattern}" for pattern in (*patterns.values(), "typo")]
    output, cells, ignored = check(team, "models", *options, status=0)
    assert set(cells) == {"good.pkl"}
    assert list(ignored.values()) == ["excluded"] * len(patterns)
    assert output.count("matched nothing") == 1


def test_excluding_every_model_does_not_pass(team):
    assert "no model was found" in check(team, "models", "--exclude", "*.pkl", status=3)[0]
