import json
import re
import shlex
from xml.etree import ElementTree

import pytest

from support import CHANGES_RATE, PYTHON, TWO_ENVIRONMENTS, Project

HOSTILE = r"def load(self, path): raise ValueError('\x1b[2J\x00 | <b>[x](y)</b> \udc80\n# é')"
SHARDS = ["1.json", "2.json", "3.json"]


@pytest.fixture(scope="module")
def sharded(tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("reports"), store)
    matrix = (
        f'direction = "both"\n{TWO_ENVIRONMENTS}[[environment]]\nname = "next"\npython = "{PYTHON}"'
    )
    project.with_cases(matrix, sound="", changes=CHANGES_RATE, hostile=HOSTILE)
    project.crossload("golden", "add", "old")
    for index in (1, 2, 3):
        project.crossload(
            "run", "--no-cache", "--shard", f"{index}/3", "--json", f"{index}.json", status=1
        )
    project.crossload("run", "--json", "whole.json", status=1)
    return project


def test_the_terminal_shows_the_grid_then_the_findings_by_cause(sharded):
    output = sharded.crossload("report", status=1)
    lines = output.splitlines()
    assert lines[0] == "What changed since expected.toml: not in matrix/expected.toml (24)"
    assert lines[2] == "Do saved models survive? 9 of 27 load exactly."
    assert lines[3].split()[-3:] == ["old", "new", "next"]
    assert lines[4].split() == ["old", "+golden,", "new,", "next", *["!wrong", "1/3"] * 3]
    assert output.count("wrong, 12 cells: fields differ: rate") == 1
    assert "saved:  0.13\n      loaded: 0.2" in output
    assert len(output.splitlines()) < 30
    assert "\x1b" not in output


def test_show(sharded):
    output = sharded.crossload("show", "hostile/old/new")
    assert output.startswith("hostile/old/new/native: obscure")
    assert "Exception at the load stage" in output
    assert "iniconfig 1.1.1" in output
    assert "\x1b" not in output
    assert "matches 12 cells" in sharded.crossload("show", "hostile", status=2)
    assert "Did you mean" in sharded.crossload("show", "sound/old/nwe/native", status=2)


def test_three_merged_shards_give_the_same_as_one_run(sharded):
    sharded.crossload("report", *reversed(SHARDS), "--json", "merged.json", status=1)
    assert list(sharded.verdicts("merged.json").items()) == list(
        sharded.verdicts("whole.json").items()
    )
    assert (
        sharded.results("merged.json")["environments"]
        == sharded.results("whole.json")["environments"]
    )


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (SHARDS[:2], "shard 3/3 is missing"),
        ([*SHARDS, "2.json"], "repeats shard 2/3"),
        ([*SHARDS, "whole.json"], "whole.json: does not match 1.json"),
        (["whole.json", "whole.json"], "repeats changes/old/old/native"),
        (["nowhere.json"], "nowhere.json: cannot be read"),
        (["matrix/matrix.toml"], "is not a whole results file"),
    ],
)
def test_parts_that_do_not_make_one_run_are_refused(sharded, files, words):
    assert words in sharded.crossload("report", *files, status=2)


def test_a_shard_of_other_cases_or_packages_is_refused(sharded, project):
    project.copy(sharded.folder, "")
    results = project.results("3.json")
    results["environments"]["golden:old"] = {"packages": {"six": "1"}}
    results["environments"].update({name: {"packages": {"six": "1"}} for name in ("old", "new")})
    project.write("3.json", json.dumps(results))
    assert "other packages in" in project.crossload("report", *SHARDS, status=2)
    project.edit("matrix/cases/models.py", "0.2", "0.3")
    project.crossload("run", "--shard", "3/3", "--json", "3.json", status=1)
    assert "other cases" in project.crossload("report", *SHARDS, status=2)


def test_text_from_an_exception_stays_text_in_markdown_and_junit(sharded):
    sharded.crossload("report", "--markdown", "out.md", "--junit", "out.xml", status=1)
    assert "| old +golden, new, next | **!wrong 1/3** |" in sharded.read("out.md")
    assert r"\| \<b\>\[x\](y)\</b\>" in sharded.read("out.md")
    suite = ElementTree.parse(sharded.folder / "out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("37", "25")
    assert "<b>" in suite.find("testcase[@name='hostile/old/new/native']/failure").get("message")


def test_against_an_earlier_run(sharded, project):
    project.copy(sharded.folder, "")
    old = project.results("whole.json")
    old["environments"]["new"]["packages"] = {"six": "1.0"}
    project.write("old.json", json.dumps(old))
    project.edit("matrix/cases/models.py", "0.2", "0.13")
    project.edit(
        "matrix/cases/models.py", '"sound"\n', '"sound"\n    def load(self, path): 1 / 0\n'
    )
    project.crossload("run", "-e", "new", status=1)
    output = project.crossload("report", "--against", "old.json", "--markdown", "out.md", status=1)
    for text in (output, project.read("out.md").replace("\\", "")):
        assert "4 worse, 4 better, 0 new, 24 gone" in text
        assert "sound/old/new/native: exact -> obscure" in text
        assert "new: six 1.0 -> none" in text


def test_the_compatibility_table(sharded):
    sharded.crossload("report", "whole.json", "--compatibility", "table.md", status=1)
    assert "| old, new, next | wrong 1/3 | wrong 1/3 | wrong 1/3 |" in sharded.read("table.md")
    assert "golden" not in sharded.read("table.md")


def test_printed_commands_name_the_matrix_that_was_given(project):
    project.with_cases(changes=CHANGES_RATE)
    (project.folder / "matrix").rename(project.folder / "our matrix")
    shown = project.crossload("run", "-c", "our matrix/matrix.toml", status=1)
    show, accept = (
        re.search(rf"`crossload ({name} .*?)`", shown)[1] for name in ("show", "accept")
    )
    again = re.search(
        r"crossload (run .*)", project.crossload(*shlex.split(show.replace("CELL", "changes")))
    )
    project.crossload(*shlex.split(again[1]), status=1)
    assert "1 cell recorded" in project.crossload(*shlex.split(accept))
