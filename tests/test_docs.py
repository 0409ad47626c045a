"""The examples in the docs are run as they stand."""

import os
import re
import shlex
import subprocess
import sys
import textwrap

import pytest

from support import AS_OF, ONE_ENVIRONMENT, REPOSITORY

BLOCK = re.compile(
    r"(?:^`(?P<file>[^`]+)`(?P<added>, added)?:\n\n)?^```(?P<kind>\w+)\n(?P<text>.*?)^```",
    re.M | re.S,
)


def blocks(page):
    return list(BLOCK.finditer((REPOSITORY / "docs" / page).read_text(encoding="utf-8")))


@pytest.mark.integration
def test_the_tutorial(project):
    commands = 0
    for block in blocks("tutorial.md"):
        if block["added"]:
            added = textwrap.indent(block["text"], "    ")
            project.edit(block["file"], 'name = "scaler"\n', f'name = "scaler"\n{added}')
        elif block["file"]:
            project.write(block["file"], block["text"])
        else:
            for session in re.split(r"^\$ ", block["text"], flags=re.M)[1:]:
                check_session(project, *session.splitlines())
                commands += 1
    assert commands == 19


def check_session(project, command, *shown):
    """`...` stands for any text. What follows a prompt of pdb is typed."""
    program, *arguments = shlex.split(command)
    if program == "git":
        project.git(*arguments)
        return
    typed = [line.removeprefix("(Pdb) ") for line in shown if line.startswith("(Pdb) ")]
    done = subprocess.run(
        [sys.executable, "-m", program, *arguments],
        cwd=project.folder,
        env=project.variables,
        input="\n".join([*typed, ""]),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    fails = bool(typed) or any(line.startswith("FAILED") for line in shown)
    assert done.returncode == int(fails), done.stdout
    lines = done.stdout.replace("(Pdb) ", "").replace(os.sep, "/").splitlines()
    for line in (line for line in shown if not line.startswith("(Pdb) ")):
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert any(re.fullmatch(pattern, printed) for printed in lines), done.stdout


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
