"""`inspect`, `check` and `migrate` through a third party's plugin."""

import json
import signal
import sys
import tomllib

import pytest

from support import copies_in

pytestmark = pytest.mark.mostly_integration

FORMS = ["folder", "line.pkl", "line.toy"]
NESTED = "toy.Line(1.7, [toy.Handle('a'), knob.Knob({})])"
#: Runs crossload, and sends it a signal just before a copy gets its name.
SIGNALLED = """
import os, sys
from crossload.cli import main
number = int(sys.argv.pop(1))
def watch(event, arguments):
    if event in ("os.rename", "os.link") and os.path.dirname(arguments[1]).endswith("out"):
        os.kill(os.getpid(), number)
sys.addaudithook(watch)
main()
"""


def verdicts(cells):
    return {name: cell["verdict"] for name, cell in cells.items()}


def writer_packages(project, cell):
    return project.results("results.json")["environments"][cell["writer"]]["packages"]


def test_a_pickle_a_format_of_its_own_and_a_folder_are_each_one_model(plugged):
    for name in (*FORMS, "folder/inner.toy"):
        plugged.save(f"models/{name}")
    names = [*FORMS, "folder/inner.toy"]
    cells = plugged.judge("check", "models", "-e", "old")
    assert verdicts(cells) == dict.fromkeys(names, "exact")
    assert [writer_packages(plugged, cell) for cell in cells.values()] == [{"toy": "1.0"}] * 4
    assert not plugged.results("results.json").get("ignored")
    cells = plugged.judge("check", "models", "-e", "new", status=1)
    assert verdicts(cells) == dict.fromkeys(names, "wrong")
    shown = plugged.inspect("models/folder")
    assert (shown["libraries"], shown["versions"]["toy"]["version"]) == (["toy"], "1.0")


def test_an_edit_inside_a_folder_is_seen(plugged):
    plugged.save("model")
    assert verdicts(plugged.judge("check", "model", "-e", "old")) == {"model": "exact"}
    plugged.edit("model/toy.json", "slope", "other")
    assert verdicts(plugged.judge("check", "model", "-e", "old", status=1)) != {"model": "exact"}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("suffix", "copies"),
    [(None, ["a", "b.pkl", "c.toy"]), ("", ["a", "b", "c"]), (".toy", ["a.toy", "b.toy", "c.toy"])],
)
def test_what_the_writer_exports_becomes_a_copy_in_any_form(plugged, suffix, copies):
    plugged.edit_plugin("COPY_SUFFIX = None", f"COPY_SUFFIX = {suffix!r}")
    for name in ("a", "b.pkl", "c.toy"):
        plugged.save(f"models/{name}")
    command = ("migrate", "models", "-e", "new", "-o", "out")
    assert list(verdicts(plugged.judge(*command)).values()) == ["exact"] * 3
    written = copies_in(plugged.folder / "out")
    assert [(path.name, path.is_dir()) for path in written] == [(n, "." not in n) for n in copies]
    assert all(cell["is_earlier_copy"] for cell in plugged.judge(*command).values())
    assert verdicts(plugged.judge("check", "out", "-e", "new")) == dict.fromkeys(copies, "exact")


@pytest.mark.quick
def test_a_wrong_export_leaves_no_copy(plugged):
    plugged.edit_plugin("repr(model.predict(1))", "repr(model.predict(2))")
    plugged.save("model")
    cells = plugged.judge("migrate", "model", "-e", "new", "-o", "out", status=1)
    assert verdicts(cells) == {"model": "wrong"}
    assert not list(plugged.folder.glob("out/*"))


@pytest.mark.posix
@pytest.mark.parametrize("name", ["folder", "line.pkl"])
def test_a_copy_that_was_cut_short_leaves_nothing_behind(plugged, name):
    plugged.save(name)
    command = ("migrate", name, "-e", "new", "-o", "out")
    plugged.execute(sys.executable, "-c", SIGNALLED, int(signal.SIGINT), *command, status=3)
    assert not list(plugged.folder.glob("out/*"))
    plugged.execute(sys.executable, "-c", SIGNALLED, int(signal.SIGKILL), *command, status=-9)
    assert {path.name[:11] for path in plugged.folder.glob("out/*")} == {".crossload-"}
    assert verdicts(plugged.judge(*command)) == {name: "exact"}
    assert {path.name for path in plugged.folder.glob("out/*")} == {name, f"{name}.crossload"}


def test_a_file_with_objects_of_two_libraries(plugged):
    plugged.save("low.pkl", NESTED.format(3))
    plugged.save("high.pkl", NESTED.format(11))
    shown = plugged.inspect("low.pkl")
    assert (shown["libraries"], list(shown["versions"])) == (["toy"], ["knob", "toy"])
    plugged.edit("matrix/matrix.toml", "toy==2.0", "toy==1.0")
    cells = plugged.judge("check", "low.pkl", "high.pkl", "-e", "new", status=1)
    assert verdicts(cells) == {"high.pkl": "wrong", "low.pkl": "exact"}
    assert writer_packages(plugged, cells["low.pkl"]) == {"knob": "1.0", "toy": "1.0"}


@pytest.mark.parametrize("plugin", ["knob_plugin.py", "toy_plugin/__init__.py"])
def test_that_file_needs_both_normalizers(plugged, plugin):
    plugged.edit(f"site/{plugin}", "def normalize", "def unused")
    plugged.save("low.pkl", NESTED.format(3))
    assert verdicts(plugged.judge("check", "low.pkl", "-e", "old", status=1)) == {
        "low.pkl": "wrong"
    }


def test_a_tie_is_settled_by_the_user(plugged):
    plugged.write(
        "site/rival.py",
        """
        import toy_plugin
        from crossload.plugin import Identity

        class File(toy_plugin.LineCase):
            def fields(self, model):
                return {"one": 1, "two": 2}

        class Plugin(toy_plugin.Plugin):
            def identify(self, file):
                return Identity(File, settings={"suffix": ".pkl"})
        """,
    )
    plugged.install("rival", "rival:Plugin")
    plugged.save("line.pkl")
    command = ("check", "line.pkl", "-e", "old")
    for more in ((), ("--library", "knob")):
        cell = plugged.judge(*command, *more, status=2)["line.pkl"]
        assert "the plugins rival and toy both claim it" in cell["summary"]
    for library, fields in (("toy", 1), ("rival", 2)):
        cell = plugged.judge(*command, "--library", library)["line.pkl"]
        assert (cell["verdict"], cell["checked"]["fields"]) == ("exact", fields)
    assert "no such plugin" in plugged.crossload(*command, "--library", "toys", status=2)


@pytest.mark.parametrize("how", ["versions", "state", "infer"])
def test_no_text_of_a_file_gets_anything_else_installed(plugged, how):
    """The plugin is careless: it passes on the text as it stands."""
    if how != "versions":
        plugged.edit_plugin('file.versions["toy"] =', "file.text =")
        reason = ", 'its text'" if how == "infer" else ""
        plugged.edit_plugin(
            "origin):\n", f"origin):\n        origin.{how}('toy', file.text{reason})\n"
        )
    texts = [
        "1.0\nbystander",
        ">=1\nbystander",
        "-bystander",
        " @ file:///bystander",
        "[bystander]",
    ]
    for number, text in enumerate(texts):
        state = {"slope": 1.7, "gradient": 1.7, "extras": [], "version": text}
        plugged.write(f"models/{number}.toy", json.dumps(state))
    cells = plugged.judge("check", "models", "-e", "new", status=None)
    assert [list(writer_packages(plugged, cell)) for cell in cells.values()] == [["toy"]] * 5


def test_a_module_that_no_plugin_lists_is_not_installed(plugged):
    plugged.write("released/bystander.py", "class Thing: pass")
    plugged.save("line.pkl", "toy.Line(1.7, [__import__('bystander').Thing()])")
    shown = plugged.inspect("line.pkl")
    assert tomllib.loads(shown["environment"])["environment"][0]["packages"] == ["toy==1.0"]
    assert shown["unknown_modules"] == ["bystander"]
    cell = plugged.judge("check", "line.pkl", "-e", "old", status=1)["line.pkl"]
    assert cell["writer"] == "unverified"
