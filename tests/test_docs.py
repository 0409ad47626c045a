"""The examples in the docs are run as they stand."""

import re
import textwrap

import pytest

from manual import blocks, check_session, check_sessions
from support import AS_OF, ONE_ENVIRONMENT, REPOSITORY, Project, real_python


@pytest.mark.integration
def test_the_tutorial(project):
    commands = 0
    for block in blocks("tutorial.md"):
        if block["added"]:
            added = textwrap.indent(block["text"], "    ")
            assert added in project.crossload("fix")
            project.write(block["file"], f"{project.read(block['file'])}\n{added}")
        elif block["file"]:
            project.write(block["file"], block["text"])
        else:
            for session in re.split(r"^\$ ", block["text"], flags=re.M)[1:]:
                check_session(project, *session.splitlines())
                commands += 1
    assert commands == 17


@pytest.mark.integration
def test_the_opening_of_the_guide_for_teams(tmp_path):
    project, (script, session) = Project(tmp_path, store=None), blocks("migrating.md")[:2]
    project.execute(real_python("sk_1.4"), project.write(script["file"], script["text"]))
    check_sessions(project, session, "--python", real_python("sk_1.10"))


@pytest.mark.integration
def test_the_opening_of_the_readme(tmp_path):
    project, script = Project(tmp_path, store=None), blocks("migrating.md")[0]
    project.execute(real_python("sk_1.4"), project.write(script["file"], script["text"]))
    team, maintainer = (block["text"] for block in blocks("../README.md")[:2])
    sessions = [session.splitlines() for session in re.split(r"^\$ ", team, flags=re.M)[1:]]
    for (command, *shown), name in zip(sessions, ("sk_1.4", "sk_1.10", "sk_1.10"), strict=True):
        check_session(project, f"{command} --python '{real_python(name)}'", *shown)
    tutorial = "".join(block["text"] for block in blocks("tutorial.md"))  # which is run above
    assert set(maintainer.splitlines()) <= set(tutorial.splitlines())


@pytest.mark.integration
def test_the_first_example_of_a_case(project):
    project.write("matrix/matrix.toml", f'{ONE_ENVIRONMENT}{AS_OF}packages = ["scikit-learn"]')
    project.write("matrix/cases/linear.py", blocks("cases.md")[0]["text"])
    assert "1 cell: 1 exact" in project.crossload("run")


def test_the_plugin_how_to_shows_the_real_package():
    """tests/plugins/test_example.py runs that package."""
    shown = [block for block in blocks("plugins.md") if block["file"]]
    assert len(shown) == 5
    for block in shown:
        path = REPOSITORY / "examples/crossload-statsmodels" / block["file"]
        assert block["text"] in path.read_text(encoding="utf-8"), block["file"]


def test_every_link_leads_somewhere():
    pages = [
        REPOSITORY / "README.md",
        *REPOSITORY.glob("docs/*.md"),
        *REPOSITORY.glob("examples/*/*.md"),
    ]
    links = [
        (page, link) for page in pages for link in re.findall(r"]\(([^)]+)\)", page.read_text())
    ]
    assert links
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), (page.name, link)
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
            ], link
