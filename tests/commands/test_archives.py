"""Models in a tar or a zip, and the files that lie beside a model."""

import io
import tarfile
import zipfile

import pytest

from support import zipped
from team import Team

pytestmark = pytest.mark.integration


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path, None).train("save(LinearRegression().fit(X, X[:, 0]), 'line.pkl')")


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size, entry.mode = len(content), 0o750
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def members_in(path):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    with tarfile.open(path, "r:gz") as archive:
        assert {entry.mode for entry in archive} == {0o750}
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


@pytest.mark.parametrize(("name", "pack"), [("model.tar.gz", tarred), ("model.zip", zipped)])
def test_each_model_is_judged_and_the_copy_is_the_same_archive(team, name, pack):
    line = (team.folder / "line.pkl").read_bytes()
    members = {"code/serve.py": b"import os", "a.pkl": line, "more/b.pkl": line}
    (team.folder / name).write_bytes(pack(members))
    assert set(team.judge("check", name)) == {f"{name}/a.pkl", f"{name}/more/b.pkl"}
    for _ in range(2):  # its own earlier copy is no obstacle
        cells = team.judge("migrate", name, "-o", "out")
        assert {cell["copy"] for cell in cells.values()} == {f"out/{name}"}
    copied = members_in(team.folder / "out" / name)
    assert list(copied) == list(members)
    assert copied["code/serve.py"] == b"import os"
    team.judge("check", f"out/{name}")

    (team.folder / "out" / name).write_bytes(b"mine")
    team.judge("migrate", name, "-o", "out", status=1)
    assert team.read(f"out/{name}") == "mine"


def test_no_archive_is_written_while_one_model_has_no_copy(team):
    line = (team.folder / "line.pkl").read_bytes()
    (team.folder / "m.tgz").write_bytes(tarred({"a.pkl": line, "b.pkl": line[:-20]}))
    cells = team.judge("migrate", "m.tgz", "-o", "out", status=2)
    assert "m.tgz/b.pkl has none" in cells["m.tgz/a.pkl"]["next_step"]
    assert not (team.folder / "out/m.tgz").exists()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"../outside.pkl": b"x"}, "lies outside the archive"),
        ({"link.pkl": "../line.pkl"}, "is a link"),
        ({"a.pkl": b"x", "A.pkl": b"y"}, "two members named"),
        ({"zeros.pkl": bytes(260 * 10**6)}, "past the limit"),
    ],
    ids=["outside", "link", "twice", "bomb"],
)
def test_an_unsafe_archive_is_refused(team, members, message):
    (team.folder / "m.tar.gz").write_bytes(tarred(members))
    assert message in team.judge("check", "m.tar.gz", status=2)["m.tar.gz"]["summary"]


def test_the_files_in_a_models_own_folder_go_with_its_copy(team):
    line = (team.folder / "line.pkl").read_bytes()
    for name in ("own/model.pkl", "shared/a.pkl", "shared/b.pkl"):
        team.write(f"store/{name}", "").write_bytes(line)
    for name in ("own/model.yaml", "own/.env", "own/requirements.txt", "shared/notes.txt"):
        team.write(f"store/{name}", "name: line")
    team.judge("migrate", "store", "-o", "out")
    copied = {
        path.relative_to(team.folder / "out").as_posix() for path in team.folder.glob("out/*/*")
    }
    models = {"own/model.pkl", "shared/a.pkl", "shared/b.pkl"}
    assert copied == {*models, *(f"{name}.crossload" for name in models), "own/model.yaml"}
    assert "requirements.txt was not copied" in team.output
