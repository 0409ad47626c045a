"""`why` on a library's own history, and on the variables of `env`."""

import json
import sys

import pytest

from crossload.storage import folder_digest
from package_index import write_wheel
from support import LIBRARY, LIBRARY_CASE, ONE_ENVIRONMENT, PYTHON, Project, write_library

pytestmark = pytest.mark.integration

DEV = f'[[environment]]\nname = "dev"\npython = "{PYTHON}"\npackages = ["../python"]\n'
CELL = "line/golden:*/dev"
SOURCE = "python/toy/__init__.py"


class Repository(Project):
    """A library in a subfolder. Its release 1.0 is a tag with golden models, and on no index."""

    def __init__(self, folder, store):
        super().__init__(folder, store)
        write_library(Project(self.folder / "python", None), "1.0")
        self.write("matrix/matrix.toml", DEV)
        self.write("matrix/cases/line.py", LIBRARY_CASE)
        self.write(".gitignore", ".crossload\n__pycache__\n")
        self.git("init", "--initial-branch=main")
        self.commit("Start")
        self.crossload("lock")
        self.commit("Release")
        self.git("tag", "v1.0")
        self.crossload("golden", "add", "dev")
        self.commit("Add golden models")

    def commit(self, subject):
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD").strip()

    def rename(self):
        self.edit(SOURCE, "coefficient", "slope")


def why(project, cell=CELL, status=0):
    answer = project.folder.parent / "why.json"
    options = ("--json", answer, "-o", project.folder.parent / "repro")
    output = project.crossload("why", cell, *options, status=status)
    return output, json.loads(answer.read_text())


def first_bad(answer):
    (culprit,) = answer["culprits"]
    assert culprit["package"] == LIBRARY
    return culprit["commit"]


@pytest.fixture
def library(tmp_path, store):
    return Repository(tmp_path / "library", store)


def test_the_bad_commit_is_named_past_one_that_does_not_build(library):
    library.commit("One")
    library.edit("python/pyproject.toml", "[project]", "[project")
    library.commit("Break the build")
    library.edit("python/pyproject.toml", "[project\n", "[project]\n")
    library.commit("Fix the build")
    library.commit("Four")
    library.rename()
    bad = library.commit("Rename the attribute")
    library.commit("Six")
    library.commit("Seven")
    library.write("python/notes.txt", "not committed")
    before = folder_digest(library.folder)

    output, answer = why(library)
    assert f"first bad commit: {bad[:10]} Rename the attribute" in output
    assert (first_bad(answer)["hash"], first_bad(answer)["undecided"]) == (bad, [])
    assert answer["reproduction_confirmed"]
    assert folder_digest(library.folder) == before


def test_uncommitted_changes_and_a_neighbour_that_does_not_build(library):
    library.rename()
    output, answer = why(library)
    assert (first_bad(answer)["hash"], first_bad(answer)["uncommitted"]) == ("", [SOURCE])
    assert "The last commit is good" in output

    library.edit("python/pyproject.toml", "[project]", "[project")
    broken = library.commit("Rename, and break the build")
    library.edit("python/pyproject.toml", "[project\n", "[project]\n")
    library.commit("Fix the build")
    output, answer = why(library, status=1)
    assert first_bad(answer)["undecided"] == [broken]
    assert "first bad commit:" not in output


@pytest.mark.sweep
def test_a_merge_of_two_good_branches_and_a_shallow_clone(library, tmp_path):
    library.git("switch", "-c", "side")
    library.write("python/toy/factor.py", "")
    library.commit("Add a module")
    library.git("switch", "main")
    doubling = "* x * (1 + bool(__import__('pkgutil').find_loader('toy.factor')))"
    library.edit(SOURCE, "* x", doubling)
    library.commit("Use the module if it is there")
    library.git("merge", "side", "-m", "Merge side")
    library.commit("Later")
    found = first_bad(why(library)[1])
    assert (found["subject"], found["is_merge"]) == ("Merge side", True)

    library.git("clone", "--depth=2", library.folder.as_uri(), tmp_path / "shallow")
    output, _ = why(Project(tmp_path / "shallow", library.disk), status=1)
    assert "git fetch --unshallow" in output
    assert "first bad commit:" not in output


@pytest.mark.sweep
def test_a_tree_that_cannot_load_its_own_file(library):
    library.edit(SOURCE, "return pickle.loads(path.read_bytes())", "return Line().fit(2.0)")
    bad = library.commit("Load nothing")
    library.commit("Later")
    assert first_bad(why(library, "line/dev/dev")[1])["hash"] == bad


@pytest.mark.sweep
def test_a_version_that_comes_from_tags(project):
    write_library(project, "0")
    project.write(
        "pyproject.toml",
        f"""
        [build-system]
        requires = ["setuptools==80.9.0", "setuptools-scm==8.3.1"]
        [project]
        name = "{LIBRARY}"
        dynamic = ["version"]
        [tool.setuptools]
        packages = ["toy"]
        [tool.setuptools_scm]
        """,
    )
    tagged = f'["{LIBRARY} @ git+..@v1.0"]'
    old = DEV.replace("dev", "old").replace('["../python"]', tagged)
    project.write("matrix/matrix.toml", old + DEV.replace("../python", ".."))
    project.write("matrix/cases/line.py", LIBRARY_CASE)
    project.git("init")
    Repository.commit(project, "Start")
    project.git("tag", "v1.0")
    project.edit("toy/__init__.py", "coefficient", "slope")
    bad = Repository.commit(project, "Rename the attribute")
    Repository.commit(project, "Later")
    project.crossload("run", status=1)
    assert project.results()["environments"]["old"]["packages"] == {LIBRARY: "1.0"}
    assert first_bad(why(project, "line/old/dev")[1])["hash"] == bad


@pytest.mark.sweep
def test_a_published_release_and_a_submodule_in_a_partial_clone(library, tmp_path):
    part = Project(tmp_path / "part", None)
    part.write("__init__.py", "")
    part.git("init")
    Repository.commit(part, "Start")
    local = ("-c", "protocol.file.allow=always")
    library.git(*local, "submodule", "add", part.folder, "python/toy/part")
    library.edit(SOURCE, "import pickle", "import pickle\nfrom toy.part import __file__ as _")
    library.commit("Add a submodule")
    library.rename()
    bad = library.commit("Rename the attribute")
    library.edit("python/pyproject.toml", '"1.0"', '"1.1"')
    library.commit("Release")
    library.git("tag", "v1.1")
    library.git("config", "uploadpack.allowFilter", "true")
    options = ("--filter=blob:none", "--recurse-submodules")
    library.git(*local, "clone", *options, library.folder.as_uri(), tmp_path / "clone")
    clone = Project(tmp_path / "clone", tmp_path / "store")
    before = folder_digest(clone.folder)
    assert first_bad(why(clone)[1])["hash"] == bad
    assert folder_digest(clone.folder) == before

    for tag in ("v1.0", "v1.1"):
        library.git("switch", "--detach", tag)
        library.uv("build", "--wheel", "-o", tmp_path / "index", "python")
    library.variables["UV_FIND_LINKS"] = str(tmp_path / "index")
    old = DEV.replace("dev", "old").replace("../python", f"{LIBRARY}==1.0")
    library.write("matrix/matrix.toml", old + DEV)
    output, answer = why(library, "line/old/dev")
    assert "last good 1.0, first bad 1.1" in output
    assert first_bad(answer)["hash"] == bad


def test_env_reaches_the_workers_the_cache_why_and_the_reproduction(project):
    old = ONE_ENVIRONMENT.replace("new", "old") + 'env = { RATE = "0.13" }\n'
    load = """
        def load(self, path):
            import os
            return {**super().load(path), "rate": float(os.environ["RATE"])}
    """
    new = ONE_ENVIRONMENT + 'env = { RATE = "0.13", OTHER = "1" }'
    project.with_cases(old + new, rate=load).crossload("run", RATE="7")
    project.edit("matrix/matrix.toml", '"0.13", OTHER', '"0.2", OTHER')
    project.crossload("run", status=1)

    output, answer = why(project, "rate/old/new")
    assert '$RATE: last good "0.13", first bad "0.2"' in output
    assert answer["reproduction_confirmed"]
    repro = Project(project.folder.parent / "repro", None)
    repro.execute(sys.executable, "save.py")
    assert "but loaded [('rate', '0.2')]" in repro.execute(sys.executable, "load.py", status=1)


def test_with_no_tags_the_source_gives_the_commit_and_only_the_library_is_blamed(library, tmp_path):
    """The bad release needs a newer helper, and a still later one is on the index."""
    index, project = tmp_path / "index", "python/pyproject.toml"
    library.variables["UV_FIND_LINKS"] = str(index)

    def release(old, new):
        library.edit(project, f'version = "{old}"', f'version = "{new}"')
        library.commit(f"Release {new}")
        library.uv("build", "--wheel", "-o", index, "python")

    write_wheel(index, "crossload_toy_helper", "1.0")
    library.edit(project, "description", 'dependencies = ["crossload-toy-helper"]\ndescription')
    release("1.0", "2.0")
    old = DEV.replace("dev", "old").replace("../python", f"{LIBRARY}==2.0")
    library.write("matrix/matrix.toml", old + DEV)
    library.crossload("lock")
    write_wheel(index, "crossload_toy_helper", "2.0")
    library.edit(project, "-helper", "-helper>=2")
    library.commit("Need the new helper")
    library.rename()
    bad = library.commit("Rename the attribute")
    release("2.0", "2.1")
    library.git("switch", "-c", "later")
    release("2.1", "3.0")
    library.git("switch", "main")
    library.crossload("lock", "-e", "dev")

    output, answer = why(library, "line/old/dev")
    assert first_bad(answer)["hash"] == bad
    assert f"\n\n{LIBRARY}: last good 2.0, first bad 2.1\n  first bad commit" in output
    assert output.index("first bad commit") < output.index("line/old/dev/native is wrong")
    assert "3.0" not in [one["moves"].get(LIBRARY) for one in answer["experiments"]]
