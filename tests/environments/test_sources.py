"""Where an environment comes from: its own index, a list of releases, git, another Python."""

import shutil

import pytest

from crossload.environments.interpreters import installed_interpreter
from package_index import installed, needing, write_wheel
from support import LIBRARY, LIBRARY_CASE, PYTHON, Project, write_library

pytestmark = pytest.mark.mostly_integration

NIGHTLY = 'index-variable = "NIGHTLY"\nprerelease = true\n'


def everything_written(project):
    files = [*project.folder.rglob("*.txt"), *project.folder.rglob("*.json")]
    return "".join(path.read_text() for path in files)


def test_an_index_serves_one_environment_and_its_url_is_never_shown(user, other_index):
    other_index.add("mylib", "1.1.dev0").login = "me:s3cret"
    needing(user, "mylib", more=NIGHTLY)
    plain = f'[[environment]]\nname = "plain"\npython = "{PYTHON}"\npackages = ["mylib"]\n'
    user.write("matrix/matrix.toml", plain + user.read("matrix/matrix.toml"))
    url = other_index.url.replace("//", "//me:s3cret@")

    shown = user.crossload("run", "--verbose", NIGHTLY=url)
    assert installed(user) == {"mylib": "1.1.dev0"}
    assert user.results()["environments"]["plain"]["packages"] == {"mylib": "1.2"}
    for bad, words in (
        (url.replace("s3cret", "s3cret2"), "401"),
        (f"{url} {url}", "neither the URL"),
        ("", "$NIGHTLY, which is not set"),
    ):
        output = user.crossload("lock", "-e", "new", NIGHTLY=bad, status=None)
        assert words in output
        shown += output
    user.edit("matrix/matrix.toml", "['mylib']", "['mylib>5']")
    shown += user.crossload("run", NIGHTLY=url, status=2)
    shown += everything_written(user)
    assert "s3cret" not in shown
    assert str(other_index.server_port) not in shown


def test_an_index_that_serves_nothing_fails_and_a_replaced_nightly_is_installed(user, other_index):
    needing(user, "mylib", more=f"{NIGHTLY}lock = false")
    user.edit("matrix/cases/_base.py", 'model["rate"]}', 'model["rate"] / __import__("mylib").N}')
    assert "$NIGHTLY, which is not set" in user.crossload("run", CI="1", status=None)
    assert "comes from the index in $NIGHTLY" in user.crossload(
        "run", NIGHTLY=other_index.url, status=2
    )
    write_wheel(other_index.folder, "mylib", "2.0.dev0", source="N = 1")
    user.crossload("run", NIGHTLY=other_index.url)
    write_wheel(other_index.folder, "mylib", "2.0.dev0", source="N = 0")
    assert "ZeroDivisionError" in user.crossload("run", NIGHTLY=other_index.url, status=None)


def test_why_bisects_from_a_release_to_a_nightly(user, other_index):
    other_index.add("mylib", "2.0.dev0")
    old = f'[[environment]]\nname = "old"\npython = "{PYTHON}"\npackages = ["mylib==1.0"]\n'
    new = old.replace("old", "new").replace("==1.0", "") + f"{NIGHTLY}lock = false"
    fields = "def fields(self, model):\n    return {'dev': 'dev' in __import__('mylib').VERSION}"
    user.with_cases(old + new, sound=fields)
    output = user.crossload("why", "sound/old/new", NIGHTLY=other_index.url)
    assert "mylib: last good 1.2, first bad 2.0.dev0" in output
    assert str(other_index.server_port) not in output + everything_written(user)


FROM_INDEX = f"""
[[environment]]
name = "lib_{{release}}"
factors.release = {{ from-index = "mylib>=1.1", each = "minor" }}
python = "{PYTHON}"
as-of = "{{release.date}}"
packages = ["mylib=={{release}}"]
"""


@pytest.mark.quick
def test_releases_are_locked_until_lock_takes_in_new_ones(user, index):
    index.details = {"upload-time": "2024-02-03T10:00:00Z"}
    index.add("mylib", "1.1").add("mylib", "1.1.1").add("mylib", "1.3rc1")
    user.with_cases(FROM_INDEX, sound="")
    user.crossload("run")
    assert list(user.results()["environments"]) == ["lib_1.1.1", "lib_1.2"]
    locked = user.read("matrix/locks/releases.toml")
    assert '{version = "1.2", python = "3.11", date = 2024-02-03}' in locked

    index.add("mylib", "1.2.1").add("mylib", "1.10").login = "nobody:may-ask"
    user.crossload("run")
    assert user.read("matrix/locks/releases.toml") == locked
    index.login = None
    output = user.crossload("lock", "--new")
    assert "took in 1.2.1, 1.10" in output
    assert "lib_1.1.1" not in output
    assert sorted(path.stem for path in user.folder.glob("matrix/locks/*.txt")) == [
        "lib_1.1.1",
        "lib_1.10",
        "lib_1.2.1",
    ]


def test_golden_add_takes_a_new_release_into_its_factor(user, index):
    index.details = {"upload-time": "2024-02-03T10:00:00Z"}
    user.with_cases(FROM_INDEX, sound="").crossload("lock")
    index.add("mylib", "1.3")
    user.crossload("golden", "add", "--release", "mylib==1.3")
    assert (user.folder / "golden_models/lib_1.3/sound").is_dir()
    assert user.read("matrix/matrix.toml") == FROM_INDEX


def test_a_release_without_a_date_or_a_match_is_refused(user):
    user.with_cases(FROM_INDEX, sound="")
    assert "1.2 of 'mylib>=1.1' has no upload time" in user.crossload("list", status=2)
    user.edit("matrix/matrix.toml", ">=1.1", ">=3")
    assert "It has 1.0 to 1.2" in user.crossload("list", status=2)


def test_real_releases_get_a_python_that_has_wheels_and_their_own_date(project):
    project.with_cases(FROM_INDEX.replace("mylib>=1.1", "scikit-learn>=0.22,<1.1,!=0.23.*"), a="")
    project.crossload("list")
    locked = project.read("matrix/locks/releases.toml")
    assert '"0.22.2.post1", python = "3.8", date = 2020-03-04' in locked
    assert '"1.0.2", python = "3.9", date = 2021-12-25' in locked


def test_a_branch_is_locked_to_its_commit_and_a_tag_of_this_repository_works(project, tmp_path):
    remote = Project(tmp_path / "remote", None)
    write_library(Project(remote.folder / "python", None), "1.0")
    remote.git("init", "--initial-branch=main")
    remote.git("add", ".")
    remote.git("commit", "-m", "Start")
    remote.git("tag", "-a", "v1.0", "-m", "1.0")
    first = remote.git("rev-parse", "HEAD").strip()
    sources = {"tag": "../../remote@v1.0", "new": f"{remote.folder.as_uri()}@main"}
    entries = (
        f'[[environment]]\nname = "{name}"\npython = "{PYTHON}"\n'
        f'packages = ["{LIBRARY} @ git+{source}#subdirectory=python"]\n'
        for name, source in sources.items()
    )
    project.write("matrix/matrix.toml", "".join(entries))
    project.write("matrix/cases/line.py", LIBRARY_CASE)
    project.crossload("run")
    assert f"# commit: {LIBRARY}@main {first}" in project.read("matrix/locks/new.txt")
    assert "remote" not in everything_written(project)

    remote.edit("python/toy/__init__.py", "coefficient", "slope")
    remote.git("commit", "-am", "Rename the attribute")
    project.crossload("run", CROSSLOAD_STORE=str(tmp_path / "another machine"))
    assert first in project.crossload("lock", "-e", "new")
    project.crossload("run", status=1)
    assert "Rename the attribute" in project.crossload("why", "line/tag/new")

    project.edit("matrix/matrix.toml", "@main", "@mian")
    assert "no tag, branch or commit 'mian'" in project.crossload("run", status=2)
    shutil.move(remote.folder, tmp_path / "gone")
    assert "not a git repository" in project.crossload("run", status=2)


@pytest.mark.parametrize(
    ("python", "check"),
    [("3.13t", "not sys._is_gil_enabled()"), ("pypy3.9", "sys.implementation.name == 'pypy'")],
)
def test_free_threaded_python_and_pypy(project, python, check):
    if not installed_interpreter(python):
        pytest.skip(f"Python {python} is not installed")
    matrix = f'[[environment]]\nname = "new"\npython = "{python}"\npackages = ["six==1.16.0"]'
    load = (
        f"def load(self, path):\n    import sys\n    assert {check}\n    return super().load(path)"
    )
    project.with_cases(matrix, sound=load).crossload("run")
    assert project.verdicts() == {"sound/new/new/native": "exact"}


@pytest.mark.quick
def test_git_packages_where_bare_repositories_must_be_named(lone_project, tmp_path):
    remote = Project(tmp_path / "remote", None)
    write_library(remote, "1.0")
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Add"]):
        remote.git(*command)
    remote.git("clone", "--bare", ".", tmp_path / "bare.git")
    entries = (
        f'[[environment]]\nname = "{name}"\npython = "{PYTHON}"\n'
        f'packages = ["{LIBRARY} @ git+{url}@main"]\n'
        for name, url in (("mirrored", remote.folder.as_uri()), ("bare", "../../bare.git"))
    )
    lone_project.write("matrix/matrix.toml", "".join(entries))
    lone_project.write("matrix/cases/line.py", LIBRARY_CASE)
    settings = lone_project.write("../gitconfig", "[safe]\nbareRepository = explicit\n")
    assert "3 exact" in lone_project.crossload("run", GIT_CONFIG_GLOBAL=str(settings))
