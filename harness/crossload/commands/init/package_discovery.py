"""Keep a project installable whose packages setuptools finds by looking at its top folder.

setuptools would take matrix/ and golden_models/ for further packages, and then refuse to build.
"""

import re

import tomlkit

from crossload.commands.init.project import Project, read_pyproject
from crossload.storage import read_text

_SETTINGS = re.compile(r"packages|py.modules|package.dir|ext.modules")


def relies_on_discovery(project: Project) -> bool:
    document = read_pyproject(project.folder)
    backend = document.get("build-system", {}).get("build-backend", "setuptools")
    settings = " ".join(document.get("tool", {}).get("setuptools", {})) + _setup_files(project)
    has_src = (project.folder / "src").is_dir()
    return backend.startswith("setuptools") and not (has_src or _SETTINGS.search(settings))


def would_ship_matrix(project: Project) -> bool:
    """Whether it takes every folder at the top for a package, with or without an __init__.py."""
    packages = read_pyproject(project.folder).get("tool", {}).get("setuptools", {}).get("packages")
    if isinstance(packages, dict) and isinstance(find := packages.get("find"), dict):
        is_open = find.get("namespaces", True) and "." in find.get("where", ["."])
        return bool(is_open) and "include" not in find and "matrix" not in str(find.get("exclude"))
    return bool(
        re.search(r"find_namespace_packages\((\)|exclude=(?!.*matrix))", _setup_files(project))
    )


def _setup_files(project: Project) -> str:
    files = (project.folder / name for name in ("setup.py", "setup.cfg"))
    return "\n".join(read_text(file) for file in files if file.is_file())


def with_packages_named(project: Project) -> str | None:
    """The new text of pyproject.toml; None where setuptools would not read it there."""
    if "project" not in read_pyproject(project.folder):
        return None
    top = project.module.partition(".")[0]
    document = tomlkit.parse(read_text(project.folder / "pyproject.toml"))
    table = document.setdefault("tool", tomlkit.table(True)).setdefault("setuptools", {})
    if (project.folder / top).is_dir():
        table["packages"] = {"find": {"include": [top, f"{top}.*"]}}
    else:
        table["py-modules"] = [top]
    return tomlkit.dumps(document)
