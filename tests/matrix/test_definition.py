import datetime

import pytest

from crossload.errors import BadInput
from crossload.matrix.definition import read_matrix
from support import ONE_ENVIRONMENT, Project

ENTRY = '[[environment]]\nname = "a"\npython = "3.12"\n'


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "matrix.toml").write_bytes(text.encode(encoding))
    return read_matrix(tmp_path / "matrix.toml")


@pytest.mark.parametrize(
    ("text", "cause", "next_step"),
    [
        (ENTRY + "pakages = []", "environment 1 (a): unknown key 'pakages'", "'packages'?"),
        (ENTRY + "as_of = 2021-09-10", "unknown key 'as_of'", "'as-of'?"),
        ('directon = "both"\n' + ENTRY, "unknown key 'directon'", "'direction'?"),
        ('direction = "back"\n' + ENTRY, "direction = 'back'", '"forward" or "both"'),
        (ENTRY + 'direction = "both"', "a setting of the whole matrix", "Move it above"),
        (ENTRY + ENTRY, "environments 1 and 2 have the same name", "Rename"),
        (ENTRY.replace('"a"', '"a/b"'), "'a/b' cannot be a name", "letters"),
        (ENTRY.replace('name = "a"', ""), "'name' is missing", "Add name"),
        (ENTRY.replace('python = "3.12"', ""), "neither 'python' nor", "Add python"),
        (ENTRY.replace('"3.12"', "3"), "python = 3 ", '"3.12"'),
        (ENTRY.replace("3.12", "3.6"), "python = '3.6'", '"3.7" or later'),
        (ENTRY.replace('"3.12"', "3.12.1"), "not valid TOML", "quotes"),
        (ENTRY + 'interpreter = "x"', "both 'interpreter' and 'python'", "never changed"),
        (ENTRY + 'packages = ["a b"]', "'a b' is not a requirement", "one package"),
        (ENTRY + 'packages = ["--index-url=x"]', "not a requirement", "one package"),
        (ENTRY + 'packages = ["a @ https://example.org/a.whl"]', "is a URL", "its path"),
        (ENTRY + 'packages = ["a @ git+https://me:pw@example.org/a"]', "holds a login", "helper"),
        (ENTRY + 'packages = ["git+https://example.org/a@v1"]', "not a package in git", "NAME @"),
        (ENTRY + 'packages = ["a @ git+https://example.org/a@-x"]', "not a package in", "@REF"),
        (ENTRY + 'index-variable = "https://example.org"', "not the name of", "NIGHTLY_INDEX"),
        (ENTRY.replace("3.12", "pypy3.12t"), "python = 'pypy3.12t'", '"3.13t"'),
        (ENTRY + 'packages = ["./nowhere"]', "not a Python project", "relative to the matrix"),
        (ENTRY + "packages = [1]", "packages = [1]", "list of strings"),
        (ENTRY + 'as-of = "10/09/2021"', "as-of = '10/09/2021'", "year-month-day"),
        (ENTRY + 'lock = "no"', "lock = 'no'", "true or false"),
        (ENTRY.replace("[[environment]]", "[environment]"), "not a list of tables", "two brackets"),
        ("timeout = 0\n" + ENTRY, "timeout = 0", "above 0"),
        ("memory = 4\n" + ENTRY, "memory = 4", '"4GB"'),
        ("format = 3\n" + ENTRY, "has format 3", "Upgrade"),
        ("", "has no environment", "[[environment]]"),
    ],
)
def test_a_mistake_names_the_file_the_cause_and_the_next_step(tmp_path, text, cause, next_step):
    with pytest.raises(BadInput) as caught:
        read(tmp_path, text)
    assert "matrix.toml" in caught.value.problem
    assert cause in caught.value.problem
    assert next_step in caught.value.next_step


def test_python_3_10_without_quotes_is_3_10(tmp_path):
    assert read(tmp_path, ENTRY.replace('"3.12"', "3.10")).environments[0].python == "3.10"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path, encoding):
    text = f"# modèle\n{ENTRY}as-of = 2021-09-10\n"
    matrix = read(tmp_path, text.replace("\n", "\r\n"), encoding)
    assert matrix == read(tmp_path, text)
    assert matrix.environments[0].as_of == datetime.date(2021, 9, 10)


def test_a_folder_with_spaces_and_accents(tmp_path):
    project = Project(tmp_path / "mes modèles (1)", tmp_path / "l'entrepôt à part")
    project.variables["TMPDIR"] = str(project.folder)
    project.with_cases(f'{ONE_ENVIRONMENT}packages = ["six==1.16.0"]', sound="requires = ['six']")
    project.crossload("run")
    assert project.verdicts() == {"sound/new/new/native": "exact"}


def test_no_matrix(project):
    assert "matrix/matrix.toml: there is no such matrix file" in project.crossload("run", status=2)
