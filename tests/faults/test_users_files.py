"""No command deletes or changes a user's file, whatever it is called and wherever it lies."""

import os
import re
import signal
import stat
import sys

import pytest

from support import CHANGES_RATE, TWO_ENVIRONMENTS
from team import Team

pytestmark = pytest.mark.mostly_integration

NEW_CHANGES = """
def load(self, path):
    from importlib.metadata import version
    return {**super().load(path), "rate": 0.13 if version("iniconfig") < "2" else 0.2}
"""
CELL = "changes/old/new"
#: Each command, with the exit status that it has where nothing is in its way.
COMMANDS = [
    ("lock", 0),
    ("list", 0),
    ("run", 1),
    ("run --no-cache", 1),
    (f"show {CELL}", 0),
    ("report", 1),
    ("debug sound/old/new", 0),
    (f"why {CELL} --max-builds 1", None),
    (f"why {CELL} --max-builds 1 -o reproduction", None),
    ("triage --causes 0", 1),
    ("accept", 0),
    ("tox", 0),
    ("inspect models/model.pkl", 0),
    ("check models --inputs rows.csv", 0),
    ("migrate models -o out", 0),
    ("migrate models -o out --replace", 0),
    ("golden add old", 0),
    ("golden add old --replace", 0),
    ("golden import fixtures/model --case sound --as imported --replace", 0),
    ("golden refresh", None),
    ("golden verify", None),
    ("golden list", 0),
    ("golden remove sound", 0),
    ("golden rename changes sound", 0),
    ("init --releases 0 --module models", 0),
    ("clean --cache", 0),
    ("clean", 0),
    ("clean --all", 0),
]
#: The names that are the user's to give, or that a command is told to write.
GIVEN = re.compile(r"(models|fixtures|matrix|\.tox)(/|$)|(tox.ini|pyproject.toml|rows.csv)$")


def prepared(folder):
    team = Team(folder / "project", folder / "disk")
    team.variables["UV_CACHE_DIR"] = str(folder / "uv")  # `clean` drops downloads
    team.with_cases(TWO_ENVIRONMENTS, sound="", changes=NEW_CHANGES)
    team.write("tox.ini", "[tox]\nskipsdist = true\n")
    team.write("pyproject.toml", '[project]\nname = "models"\nversion = "1"\n')
    team.write("rows.csv", "1,2\n3,5\n")
    team.train('save(LinearRegression().fit(X, X[:, 0]), "models/model.pkl")')
    return team.train("save({'weights': bytes([1, 2, 3]), 'rate': 0.13}, 'fixtures/model')")


def run_all(team, *, is_unhindered, after_each=lambda command: None):
    for command, status in COMMANDS:
        words, status = command.split(), status if is_unhindered else None
        if command == "tox":
            team.python("tox", status=status)
        else:
            is_for_files = words[0] in ("check", "migrate")
            team.crossload(*(team.command(*words) if is_for_files else words), status=status)
        after_each(command)


def state_of(path):
    return path.is_file() and (path.read_bytes(), stat.S_IMODE(path.stat().st_mode))


def plant(paths):
    planted = {}
    for path in paths:
        if not any(map(os.path.isfile, path.parents)) and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"The user's own {path.name}\n")
            path.chmod(0o600)
            planted[path] = state_of(path)
    return planted


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    """The files and the folders that the commands make, in the project and in the store."""
    team, files, folders = prepared(tmp_path_factory.mktemp("names")), set(), set()

    def note(_):
        for top, root in (("project", team.folder), ("store", team.store)):
            for path in root.rglob("*"):
                name = path.relative_to(root)
                if len(name.parts) <= 4 and not GIVEN.match(name.as_posix()):
                    (folders if path.is_dir() else files).add((top, name))

    run_all(team, is_unhindered=True, after_each=note)
    return sorted(files), sorted(folders)


def assert_all_commands_keep(team, planted, *, is_unhindered, but=lambda command: ()):
    def compare(command):
        for path in but(command):
            planted.pop(team.folder / path, None)
        changed = [str(path) for path, state in planted.items() if state_of(path) != state]
        assert not changed, command

    assert len(planted) > 50
    run_all(team, is_unhindered=is_unhindered, after_each=compare)


@pytest.mark.posix
def test_files_in_and_beside_every_folder_of_crossloads(tmp_path, names):
    team, (_, folders) = prepared(tmp_path), names
    team.crossload("lock")  # now there is a store
    places = [team.folder / "matrix/locks"]
    for top, name in folders:
        if top == "store":  # a folder that is named by a digest is one whole thing, and crossload's
            is_entry = any(re.fullmatch("[0-9a-f]{16,}", part) for part in name.parts)
            places += [team.disk / name, *([] if is_entry else [team.store / name])]
        elif name.parts[0] != "golden_models":  # test_a_note_among_golden_models has those
            places.append(team.folder / name)
    notes = ("note.txt", "experiment1/run.log", "0123456789ab/x", ".model.pkl.0123abcd.partial")
    planted = plant(place / note for place in (team.folder, *places) for note in notes)
    assert_all_commands_keep(team, planted, is_unhindered=True)


@pytest.mark.posix
def test_files_under_the_very_names_that_crossload_uses(tmp_path, names):
    team, (files, _) = prepared(tmp_path), names
    roots = {"project": team.folder, "store": team.disk}
    # A damaged manifest would stop most commands before they had tried anything.
    chosen = [(t, n) for t, n in files if n.parts[0] != "golden_models" or len(n.parts) == 2]
    planted = plant(roots[top] / name for top, name in chosen)
    planted |= plant(team.folder / "golden_models/.staging" / n for n in ("a.new/x", "a.old/x"))
    assert_all_commands_keep(
        team,
        planted,
        is_unhindered=False,
        but=lambda command: ["out/model.pkl"] if command.endswith("out --replace") else [],
    )


@pytest.mark.quick
def test_a_disk_that_is_named_as_the_store_keeps_its_folders(lone_project):
    mine = ("scratch/experiment1/a", "cache/features/b", "environments/c/d", "pythons/e", "git/f")
    planted = plant(lone_project.disk / name for name in mine)
    for command in (["run"], ["clean", "--cache"], ["clean", "--all"]):
        lone_project.with_cases(sound="").crossload(*command)
    assert {path: state_of(path) for path in planted} == planted
    assert not list(lone_project.store.glob("cache/*/*"))


@pytest.mark.parametrize(
    ("name", "command"),
    [("matrix/locks/new.txt", "run"), ("matrix/locks/new.txt", "lock"), ("STORE/x", "run")],
)
def test_a_name_that_crossload_cannot_do_without_is_refused(lone_project, name, command):
    mine = lone_project.write(name.replace("STORE", str(lone_project.store)), "six==1.16.0\n")
    output = lone_project.with_cases(sound="").crossload(command, status=2)
    assert "crossload did not" in output
    assert mine.read_text() == "six==1.16.0\n"


@pytest.mark.posix
@pytest.mark.quick
@pytest.mark.parametrize("command", ["add new --replace", "remove sound", "rename other later"])
def test_a_note_among_golden_models(project, command):
    project.with_cases(sound="", other="").crossload("golden", "add", "new")
    project.with_cases(sound="", later="")
    folder = project.folder / "golden_models/new"
    names = ("sound/NOTE.md", "sound/files/NOTE.md", "NOTE.md", "cases@mine.json")
    planted = plant(folder / name for name in names)
    (folder / "link").symlink_to("nowhere")
    (folder / "sound/empty").mkdir()
    project.crossload("golden", *command.split())
    assert {path: state_of(path) for path in planted} == planted
    assert (os.readlink(folder / "link"), os.listdir(folder / "sound/empty")) == ("nowhere", [])


def test_a_golden_model_takes_no_unlisted_files_place(project):
    project.with_cases(sound="", later="").crossload("golden", "add", "new", "-k", "sound")
    planted = plant([project.folder / "golden_models/new/later/files/model"])
    assert "does not list" in project.crossload("golden", "add", "new", status=2)
    assert {path: state_of(path) for path in planted} == planted


@pytest.mark.posix
def test_an_imported_fixture_stays_private(tmp_path):
    team = prepared(tmp_path)
    (team.folder / "fixtures/model").chmod(0o600)
    team.crossload("golden", "import", "fixtures/model", "--case", "sound", "--as", "imported")
    team.crossload("golden", "rename", "sound", "changes")
    files = [path for path in team.folder.glob("golden_models/*/changes/**/*") if path.is_file()]
    assert {state_of(path)[1] for path in files} == {0o600}


@pytest.mark.quick
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_accept_keeps_the_line_ends_and_the_encoding(project, encoding):
    path = project.with_cases(changes=CHANGES_RATE).folder / "matrix/expected.toml"
    path.write_bytes(before := "# Ours, \xe9dited\r\nformat = 1\r\n".encode(encoding))
    project.crossload("run", status=1)
    project.crossload("accept")
    assert path.read_bytes().startswith(before)
    text = path.read_bytes().decode(encoding)
    assert text.count("\n") == text.count("\r\n") > 4


KILLED_WHILE_WRITING = """
import os, signal, sys
from crossload.cli import main

def kill_at_the_rename(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("report.json"):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill_at_the_rename)
main()
"""


@pytest.mark.posix
@pytest.mark.quick
def test_the_next_write_removes_what_a_killed_one_left(project):
    command = ("run", "--json", "reports/report.json")
    project.with_cases(sound="")
    project.execute(sys.executable, "-c", KILLED_WHILE_WRITING, *command, status=-signal.SIGKILL)
    assert os.listdir(project.folder / "reports")
    project.crossload(*command)
    assert os.listdir(project.folder / "reports") == ["report.json"]
