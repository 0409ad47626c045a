"""The examples in the docs are run as they stand."""

import re
import shlex
import textwrap

from support import ONE_ENVIRONMENT, REPOSITORY

BLOCK = re.compile(
    r"(?:^`(?P<file>[^`]+)`(?P<added>, added)?:\n\n)?^```(?P<kind>\w+)\n(?P<text>.*?)^```",
    re.M | re.S,
)


def blocks(page):
    return list(BLOCK.finditer((REPOSITORY / "docs" / page).read_text(encoding="utf-8")))


def test_the_tutorial(project):
    commands = 0
    for block in blocks("tutorial.md"):
        if block["added"]:
            added = textwrap.indent(block["text"], "    ")
            project.edit(block["file"], 'name = "scaler"\n', f'name = "scaler"\n{added}')
        elif block["file"]:
            project.write(block["file"], block["text"])
        else:
            for session in block["text"].split("$ crossload ")[1:]:
                command, *shown = session.splitlines()
                output = project.crossload(*shlex.split(command), status=int("FAILED" in session))
                assert set(shown) <= set(output.splitlines()), output
                commands += 1
    assert commands == 6


def test_the_first_example_of_a_case(project):
    project.write("matrix/matrix.toml", f'{ONE_ENVIRONMENT}packages = ["scikit-learn"]')
    project.write("matrix/cases/linear.py", blocks("cases.md")[0]["text"])
    assert "1 cell: 1 exact" in project.crossload("run")


def test_the_example_of_an_adapter(project):
    project.write("matrix/matrix.toml", f'{ONE_ENVIRONMENT}packages = ["statsmodels"]')
    for block in filter(lambda block: block["file"], blocks("architecture.md")):
        project.write(block["file"], block["text"])
    assert "1 cell: 1 exact" in project.crossload("run")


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
