"""`migrate` loses no file at its target, and opens none to more people than before."""

import os
import re
import shlex
import stat
import struct

import pytest

from support import Gate, finish, real_python, wait_for

pytestmark = pytest.mark.mostly_integration

TWO_MODELS = """
save(LinearRegression().fit(X, X[:, 0]), "a/model.pkl")
save(LinearRegression().fit(X, X[:, 1]), "b/model.pkl")
"""
HELD = """
sys.path.append("src")
import held
for name in "ab":
    model = make_pipeline(FunctionTransformer(held.same), LinearRegression())
    save(model.fit(X, X[:, ord(name) % 2]), name + "/model.pkl")
"""


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def gate(small_team, tmp_path):
    """Holds each run once it has looked at its target."""
    gate, source = Gate(tmp_path / "gate"), "def same(X):\n    return X\n"
    small_team.write("src/held.py", source)
    small_team.train(HELD).write("src/held.py", source + gate.statement)
    return gate


def start(team, name, *options):
    return team.start_crossload(*team.command("migrate", name, "-o", "out", "--path=src", *options))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("options", "is_there"), [([], False), (["--replace"], False), (["--replace"], True)]
)
def test_a_file_that_is_written_at_the_target_meanwhile_stays(small_team, gate, options, is_there):
    if is_there:
        small_team.write("out/model.pkl", "to be replaced")
    run = start(small_team, "a", *options)
    gate.arrival()
    small_team.write("out/model.pkl", "mine")
    gate.open()
    assert "was written while this ran" in finish(run, 3)
    assert small_team.read("out/model.pkl") == "mine"
    assert os.listdir(small_team.folder / "out") == ["model.pkl"]


def test_of_two_runs_with_one_target_only_one_succeeds(small_team, gate):
    runs = [start(small_team, name) for name in "ab"]
    wait_for(lambda: len(list(gate.folder.glob("*.pid"))) == 2)
    gate.open()
    for run in runs:
        finish(run, None)
    assert sorted(run.returncode for run in runs) == [0, 3]


@pytest.mark.quick
def test_replace_is_advised_only_for_a_models_own_copy(small_team):
    small_team.train(TWO_MODELS).judge("migrate", "a", "-o", "out")
    small_team.judge("migrate", "b", "-o", "out", status=2)
    assert f"is the copy of {os.path.join('a', 'model.pkl')}" in small_team.output
    assert "--replace" not in small_team.output
    small_team.train('save(LinearRegression().fit(X, X.sum(1)), "a/model.pkl")')
    small_team.judge("migrate", "a", "-o", "out", status=2)
    assert "Pass --replace" in small_team.output


@pytest.mark.sweep
def test_every_printed_command_can_be_run_in_order(small_team):
    names = ["a/model.pkl", "b/model.pkl", "it's here/model.pkl", "-c/model.pkl", "model.pkl"]
    script = f"""
        import os, pickle, sys
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer
        from sklearn.tree import DecisionTreeRegressor
        sys.path.append("../src")
        import steps
        for number, name in enumerate({names}):
            os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
            model = make_pipeline(FunctionTransformer(steps.double), DecisionTreeRegressor())
            with open(name, "wb") as file:
                pickle.dump(model.fit([[0], [1], [2]], [0, 1, 2 + number]), file)
    """
    small_team.write(
        "../src/steps.py", "def double(X):\n    return [[2 * x for x in r] for r in X]"
    )
    small_team.execute(real_python("sklearn_1.0"), small_team.write("../train.py", script))
    small_team.write("migrated/model.pkl", "mine")
    arguments = ["check", ".", "--exclude", "migrated", "--path", "../src"]
    arguments += ["--python", real_python("sklearn_1.10")]
    arguments += ["--from-python", real_python("sklearn_1.0")]
    arguments += ["--inputs", small_team.write("../rows.csv", "0\n1\n2\n")]
    output = small_team.crossload(*arguments, "-v", status=1, COLUMNS="80")
    commands = re.findall(r"`crossload (migrate .*?)`", output)
    assert len(commands) == len(names), output
    for command in commands:
        assert "Verified and written: 1\n" in small_team.crossload(*shlex.split(command))
    copies = {path.read_bytes() for path in small_team.folder.glob("migrated*/**/model.pkl")}
    assert len(copies - {b"mine"}) == len(names)
    assert small_team.read("migrated/model.pkl") == "mine"


@pytest.mark.posix
@pytest.mark.quick
def test_a_copy_is_no_more_open_than_its_original(small_team):
    modes = {"private": 0o600, "group": 0o640, "read-only": 0o400, "open": 0o666, "shut/in": 0o644}
    small_team.train(
        f"for name in {list(modes)}: save(LinearRegression().fit(X, X[:, 0]), f'm/{{name}}.pkl')"
    )
    for name, mode in modes.items():
        (small_team.folder / f"m/{name}.pkl").chmod(mode)
    (small_team.folder / "m/shut").chmod(0o700)
    small_team.prefix = ["sh", "-c", 'umask 022 && exec "$0" "$@"']
    small_team.judge("migrate", "m", "-o", "out")
    copies = {name: mode_of(small_team.folder / f"out/{name}.pkl") for name in modes}
    assert copies == {**modes, "open": 0o644, "shut/in": 0o600}
    (small_team.folder / "m/open.pkl").chmod(0o600)
    small_team.judge("migrate", "m", "-o", "out")
    assert mode_of(small_team.folder / "out/open.pkl") == 0o600


@pytest.mark.linux
def test_a_copy_does_not_inherit_readers_from_the_output_folder(small_team):
    (small_team.train(TWO_MODELS).folder / "a/model.pkl").chmod(0o640)
    (out := small_team.folder / "out").mkdir()
    # The kernel's form of user::rwx, user:4242:rwx, group::r-x, mask::rwx, other::r-x.
    entries = ((1, 7, -1), (2, 7, 4242), (4, 5, -1), (16, 7, -1), (32, 5, -1))
    rules = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(out, "system.posix_acl_default", rules)
    small_team.judge("migrate", "a", "-o", "out")
    assert "system.posix_acl_access" not in os.listxattr(out / "model.pkl")
    assert mode_of(out / "model.pkl") == 0o640


@pytest.mark.posix
def test_a_copy_is_not_opened_to_another_group(small_team):
    groups = [4242] if os.geteuid() == 0 else [g for g in os.getgroups() if g != os.getegid()]
    if not groups:
        pytest.skip("this user is in only one group")
    original = small_team.train(TWO_MODELS).folder / "a/model.pkl"
    os.chown(original, -1, groups[0])
    original.chmod(0o640)
    small_team.judge("migrate", "a", "-o", "out")
    assert (small_team.folder / "out/model.pkl").stat().st_gid == groups[0]
