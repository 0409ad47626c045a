"""Parts of the store are damaged or deleted, or the index is out of reach."""

import shutil
import socket

import pytest

from support import CHANGES_RATE, ONE_ENVIRONMENT, TWO_ENVIRONMENTS, Gate, finish

pytestmark = pytest.mark.mostly_integration

IDNA = f'{ONE_ENVIRONMENT}packages = ["idna==3.7"]\n'
USES_IDNA = "def load(self, path):\n    import idna.codec\n    return super().load(path)"
DAMAGES = {
    "deleted": lambda path: shutil.rmtree(path) if path.is_dir() else path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "overwritten": lambda path: path.write_bytes(b"\xffnot what it was" * 99),
}


def is_right(project):
    return {(c["case"], c["verdict"]) for c in project.cells().values()} == {
        ("changes", "wrong"),
        ("sound", "exact"),
    }


@pytest.fixture
def installed(lone_project, tmp_path):
    """With a cache of uv's own: the damage reaches it through the hard links."""
    lone_project.variables.update(UV_CACHE_DIR=str(tmp_path / "uv"), UV_LINK_MODE="hardlink")
    lone_project.with_cases(IDNA, changes=CHANGES_RATE, sound=USES_IDNA)
    return lone_project


@pytest.mark.posix
@pytest.mark.quick
@pytest.mark.parametrize(
    ("part", "damage"),
    [
        ("*/lib/*/site-packages/idna/core.py", "emptied"),
        ("*[!k]", "deleted"),
        ("*/bin/python", "deleted"),
        ("*/pyvenv.cfg", "emptied"),
        ("*/ready.json", "overwritten"),
        ("*/files.json", "overwritten"),
        ("*/lib/*/site-packages/idna-*", "deleted"),
        ("*/lib/*/site-packages/idna", "deleted"),
        ("*/lib/*/site-packages/idna/codec.py", "deleted"),
    ],
)
def test_a_damaged_environment_is_rebuilt(installed, part, damage):
    installed.crossload("run", status=1)
    (path,) = (installed.store / "environments").glob(part)
    DAMAGES[damage](path)
    assert "building new" in installed.crossload("run", "--no-cache", status=1)
    assert is_right(installed)
    assert "building" not in installed.crossload("run", "--no-cache", status=1)


@pytest.mark.posix
@pytest.mark.quick
def test_damage_does_not_reach_a_new_environment_through_uvs_cache(installed):
    installed.crossload("run", status=1)
    (path,) = installed.store.glob("environments/*/lib/*/site-packages/idna/core.py")
    path.write_bytes(b"(" * path.stat().st_size)
    installed.edit("matrix/matrix.toml", '"idna==3.7"', '"idna==3.7", "six==1.16.0"')
    assert "idna: files do not match their hashes" in installed.crossload("run", status=1)
    assert is_right(installed)


def test_what_met_an_environment_that_broke_during_the_run_is_not_kept(installed, tmp_path):
    gate = Gate(tmp_path / "gate")
    installed.with_cases(IDNA, changes=gate.before("save") + CHANGES_RATE, sound=USES_IDNA)
    run = installed.start_crossload("run")
    gate.arrival()
    next(installed.store.rglob("codec.py")).unlink()
    gate.open()
    assert "codec.py changed after it was installed. That happened during" in finish(run, 3)
    installed.crossload("run", status=1)
    assert is_right(installed)


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(
    "part",
    [
        "cache/entries/*/*",
        "cache/saves/*/files/model",
        "cache/saves/*/snapshot.json",
        "cache/saves/*/tensors.bin",
        "environments/*.lock",
    ],
)
@pytest.mark.sweep
def test_a_damaged_cache_or_lock_changes_no_verdict(lone_project, part, damage):
    lone_project.with_cases(TWO_ENVIRONMENTS, changes=CHANGES_RATE, sound="")
    lone_project.crossload("run", "-e", "old", status=1)
    paths = list(lone_project.store.glob(part))
    assert paths
    for path in paths:
        DAMAGES[damage](path)
    lone_project.crossload("run", status=1)  # the second reader needs the saves again
    assert is_right(lone_project)


@pytest.mark.quick
def test_an_entry_that_was_turned_into_a_pass_is_not_believed(lone_project):
    lone_project.with_cases(changes=CHANGES_RATE, sound="")
    for _ in range(2):
        lone_project.crossload("run", status=1)
    for entry in lone_project.store.glob("cache/entries/*/*"):
        entry.write_bytes(entry.read_bytes().replace(b'"wrong"', b'"exact"'))
    lone_project.crossload("run", status=1)
    assert lone_project.ran() == {"changes"}


def test_an_index_that_cannot_be_reached(installed):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # never listens, so each connection is refused
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/simple"
        names = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL")
        offline = {**dict.fromkeys(names, url), "UV_HTTP_RETRIES": "0", "NO_PROXY": "127.0.0.1"}
        assert "Check the network" in installed.crossload("run", status=3, **offline)
        assert not (installed.folder / "matrix/locks").exists()
        installed.crossload("lock")
        assert "Check the network" in installed.crossload("run", status=3, **offline)
        installed.assert_no_process_is_left()
        installed.crossload("run", status=1)
        installed.crossload("run", "--no-cache", status=1, **offline)
    assert is_right(installed)
