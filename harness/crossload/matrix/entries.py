"""Read an [[environment]] entry of the matrix."""

import datetime
import os
import re
import urllib.parse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from crossload.matrix import factors
from crossload.matrix.environment import (
    CURRENT,
    NAME,
    NAME_RULE,
    Environment,
    GitPackage,
    LocalPackage,
    split_python,
)
from crossload.matrix.release_lists import ReleaseSource
from crossload.matrix.toml_tables import Table
from crossload.storage import display

_OLDEST_PYTHON = (3, 7)
_BUILD_KEYS = ("python", "packages", "as-of", "lock", "prerelease", "no-deps", "index-variable")
_KEYS = (
    *("name", "labels", "cases", "needs", "role", "env", "interpreter"),
    *_BUILD_KEYS,
    *factors.KEYS,
)
_LIST_KEYS = ("packages", "no-deps", "cases", "labels")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
#: These would make a worker import other packages than the environment's own.
_RESERVED_VARIABLES = ("PATH", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")


def read_entry(entry: Table, folder: Path, releases: ReleaseSource) -> Iterator[Environment]:
    """One environment, or one for each variant and each combination of its factors."""
    _named(entry).allow_only([*_KEYS, "variants"])
    for variant in [_merged(entry, own) for own in entry.tables("variants")] or [entry]:
        _index_variable(_named(variant))  # before any message could show a URL that was typed there
        for values in factors.expand(_named(variant), releases):
            yield _environment(_named(Table(values, entry.where)), folder)


def _merged(entry: Table, variant: Table) -> Table:
    """A variant adds to the entry's lists, and replaces its other values."""
    _named(variant).allow_only(_KEYS)
    shared = {key: value for key, value in entry.values.items() if key != "variants"}
    lists = {
        key: [*variant.texts(key), *entry.texts(key)]
        for key in _LIST_KEYS
        if key in shared and key in variant.values
    }
    return Table({**shared, **variant.values, **lists}, entry.where)


def _named(table: Table) -> Table:
    name = table.values.get("name")
    return Table(table.values, f"{table.where} ({name})") if isinstance(name, str) else table


def _environment(table: Table, folder: Path) -> Environment:
    name, labels = table.text("name"), table.texts("labels")
    for word in (name, *labels):
        if not NAME.fullmatch(word):
            raise table.error(f"{word!r} cannot be a name or a label", NAME_RULE)
    if name == CURRENT:
        raise table.error(
            f"{CURRENT!r} stands for the Python that runs pytest", "Choose another name."
        )
    role = table.values.get("role", "both")
    if role not in ("writer", "reader", "both"):
        raise table.wrong_value("role", '"writer", "reader" or "both"')
    needs = table.get("needs", dict, 'a table such as { mpicc = "apt install libmpich-dev" }') or {}
    common = Environment(
        name,
        labels,
        needs=tuple((program, str(advice)) for program, advice in needs.items()),
        cases=table.texts("cases") or ("*",),
        is_writer=role != "reader",
        is_reader=role != "writer",
        variables=_variables(table),
    )
    if "interpreter" in table.values:
        for key in table.values.keys() & _BUILD_KEYS:
            raise table.error(
                f"has both 'interpreter' and {key!r}",
                "An existing environment is never changed: remove one of the two.",
            )
        # Not resolved: a virtual environment's python is a link that leads out of it.
        interpreter = os.path.abspath(folder / os.path.expanduser(table.text("interpreter")))
        return replace(common, interpreter=Path(interpreter))
    packages = [_package(table, entry, folder) for entry in table.texts("packages")]
    bare = [_package(table, entry, folder) for entry in table.texts("no-deps")]
    if not all(isinstance(entry, str) for entry in bare):
        raise table.wrong_value(
            "no-deps", "released packages; a path or a git URL belongs in `packages`"
        )
    return replace(
        common,
        without_dependencies=table.texts("no-deps"),
        python=_python(table),
        requirements=tuple(p for p in packages if isinstance(p, str)),
        local_packages=tuple(p for p in packages if isinstance(p, LocalPackage)),
        git_packages=tuple(p for p in packages if isinstance(p, GitPackage)),
        index_variable=_index_variable(table),
        as_of=_as_of(table),
        is_locked=table.get("lock", bool, "true or false") is not False,
        allows_prereleases=table.get("prerelease", bool, "true or false") is True,
    )


def _variables(entry: Table) -> tuple[tuple[str, str], ...]:
    given = entry.get("env", dict, 'a table such as { OMP_NUM_THREADS = "1" }') or {}
    table = Table(given, f"{entry.where}, env")
    for name, value in given.items():
        if not _VARIABLE.fullmatch(name):
            raise table.error(f"{name!r} cannot name a variable", "Use letters, digits and _.")
        if name.upper() in _RESERVED_VARIABLES:
            raise table.error(
                f"{name} would change which packages are tested",
                "Remove it. List packages in `packages`, and programs in `needs`.",
            )
        if isinstance(value, bool) or not isinstance(value, str | int) or "\0" in str(value):
            raise table.wrong_value(name, "text in quotes")
    return tuple(sorted((name, str(value)) for name, value in given.items()))


def _index_variable(table: Table) -> str:
    name = table.values.get("index-variable", "")
    if "index-variable" in table.values and not _VARIABLE.fullmatch(str(name)):
        raise table.error(
            "'index-variable' is not the name of an environment variable",
            'Keep the URL out of the matrix: write index-variable = "NIGHTLY_INDEX", and set '
            "NIGHTLY_INDEX to the URL.",
        )
    return str(name)


def _python(table: Table) -> str:
    if "python" not in table.values:
        raise table.error(
            "has neither 'python' nor 'interpreter'",
            'Add python = "3.12", or the interpreter of an existing environment.',
        )
    request = str(table.values["python"]).strip()
    if not re.fullmatch(r"\d\.\d+(\.\d+)?t?|pypy\d\.\d+", request):
        raise table.wrong_value("python", 'a version such as "3.12", "3.13t" or "pypy3.11"')
    if tuple(map(int, split_python(request)[0].split("."))) < _OLDEST_PYTHON:
        raise table.wrong_value("python", '"3.7" or later')
    return request


def _as_of(table: Table) -> datetime.date | None:
    if "as-of" not in table.values:
        return None
    try:
        return datetime.datetime.fromisoformat(str(table.values["as-of"]).strip()).date()
    except ValueError:
        raise table.wrong_value("as-of", "a date as year-month-day, such as 2021-09-10") from None


def _package(table: Table, entry: str, folder: Path) -> str | LocalPackage | GitPackage:
    if re.search(r"https?://[^/]*@|://[^/]*:[^/]*@", entry):
        raise table.error(
            "a package's URL holds a login, which would be committed and shown",
            "Remove it, and give it to a git credential helper or to ~/.netrc.",
        )
    if re.match(r"[^@]*@\s*git\+|git\+", entry):
        return _git_package(table, entry, folder)
    location, bracket, extras = entry.partition("[")
    is_path = entry.startswith((".", "~")) or "/" in location or "\\" in location
    if "://" not in entry and (is_path or location.endswith((".whl", ".tar.gz"))):
        path = (folder / os.path.expanduser(location)).resolve()
        if not (
            path.is_file() or any((path / n).is_file() for n in ("pyproject.toml", "setup.py"))
        ):
            raise table.error(
                f"the package {entry!r} leads to {display(path)}, which is not a Python project",
                "Give a folder with a pyproject.toml or setup.py, relative to the matrix file.",
            )
        return LocalPackage(path, bracket + extras, entry)
    try:
        requirement = Requirement(entry)
    except InvalidRequirement:
        raise table.error(
            f"{entry!r} is not a requirement",
            'Write one package to a string, such as "mylib==1.2", or a path such as "../lib".',
        ) from None
    if requirement.url:
        raise table.error(
            f"{entry!r} is a URL, which a lock cannot hold",
            'Name a released version or "NAME @ git+URL@REF", or download it and give its path.',
        )
    return entry


def _git_package(table: Table, entry: str, folder: Path) -> GitPackage:
    found = re.fullmatch(
        r"(?P<name>[A-Za-z0-9][\w.-]*)\s*(?P<extras>\[[\w.,\s-]*\])?\s*@\s*git\+"
        r"(?P<url>(?:(?:https?|ssh|git|file)://[^/\s]*/|[./])[^@#;]*)(?:@(?P<ref>\w[\w./+-]*))?"
        r"(?:#subdirectory=(?P<subdirectory>[^&#;]+))?",
        entry,
    )
    subdirectory = urllib.parse.unquote(found["subdirectory"] or "") if found else ""
    if not found or subdirectory.startswith("/") or ".." in subdirectory.split("/"):
        raise table.error(
            f"{entry!r} is not a package in git",
            'Write "NAME @ git+URL@REF", with #subdirectory=FOLDER if it needs one. '
            'For this repository, URL is a path: "mylib @ git+..@v1.0".',
        )
    url = found["url"]
    local = None if "://" in url else (folder / url).resolve()
    if local and not ((local / ".git").exists() or (local / "HEAD").is_file()):
        raise table.error(
            f"the package {entry!r} leads to {display(local)}, which is not a git repository",
            "Give the repository's top folder, relative to the matrix file.",
        )
    name, extras = canonicalize_name(found["name"]), "".join((found["extras"] or "").split())
    return GitPackage(name, extras, url, found["ref"] or "HEAD", subdirectory, entry, local)
