"""Find the modules that a project's folder holds."""

import re
from pathlib import Path

#: Where projects keep their packages.
_ROOTS = ("src", "python", "lib", ".")
_NOT_THE_LIBRARY = (
    *("bench", "benchmark", "benchmarks", "build", "ci", "conftest", "doc", "docs", "example"),
    *("examples", "noxfile", "scripts", "setup", "tasks", "test", "testing", "tests", "tools"),
    "versioneer",
)


def find_module(folder: Path, project_name: str) -> str:
    """The one that is named like the project; else the largest package, or a module."""
    words = re.split(r"[-_.]+", project_name.lower())
    stems = [path.stem for root in _ROOTS for path in sorted((folder / root).glob("*"))]
    alike = [stem for stem in stems if stem.lower() == "_".join(words)]
    in_a_namespace = [".".join(words)] if len(words) > 1 else []
    for name in (*alike, *in_a_namespace):
        if source_files(folder, name):
            return name
    for pattern in ("*/__init__.py", "*.py"):
        paths = (path for root in _ROOTS for path in (folder / root).glob(pattern))
        names = {path.parent.name if path.stem == "__init__" else path.stem for path in paths}
        names = {n for n in names if n.isidentifier() and n[0] != "_" and n not in _NOT_THE_LIBRARY}
        if names:
            return max(sorted(names), key=lambda name: len(source_files(folder, name)))
    return "_".join(words)  # it may be compiled


def source_files(folder: Path, module: str) -> list[Path]:
    """The Python files of a module or a package, less its tests."""
    for root in _ROOTS:
        path = folder.joinpath(root, *module.split("."))
        files = [
            f for f in path.rglob("*.py") if not {"test", "tests"} & {*f.relative_to(path).parts}
        ]
        if files or path.with_suffix(".py").is_file():
            return files or [path.with_suffix(".py")]
    return []
