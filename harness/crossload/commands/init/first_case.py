"""A project's first case, which cannot pass without the project's own code."""

import ast
import importlib.resources
import re
from typing import NamedTuple

from packaging.utils import canonicalize_name

from crossload.commands.init.project import Project, source_files
from crossload.portable import registry
from crossload.portable.library import Library


def fill(template: str, **values: str) -> str:
    """Replace each @KEY@ in one pass, so that a value is never read as a key."""
    text = (importlib.resources.files(__package__) / "templates" / template).read_text("utf-8")
    return re.sub("@([A-Z]+)@", lambda found: values[found[1]], text)


_IMPORT = re.compile(r"^(?:from|import)\s+(\w+)", re.MULTILINE)


_FIT = re.compile(r"^\s+def fit\(\s*self,\s*X\b", re.MULTILINE)


class FirstCase(NamedTuple):
    source: str
    #: What the user must know of it. It follows the file's name.
    remark: str
    file: str = "example.py"
    #: What it needs in every environment, besides the project.
    packages: tuple[str, ...] = ()


def first_case(project: Project) -> FirstCase:
    examples = dict(registry.answers(lambda library: library.example_case()))
    for library, text in examples.items():
        others = library.distributions.keys() - {project.module}
        if project.module in library.distributions and others.isdisjoint(_IMPORT.findall(text)):
            return FirstCase(text, "checks one model. Add a case for each kind that you save.")
    files = source_files(project.folder, project.module)
    source = "\n".join(file.read_text("utf-8", errors="replace") for file in files)
    if _FIT.search(source):
        text = fill("estimators.py.txt", MODULE=project.module)
        # numpy comes with the table's library. Named, it would be resolved first, and too new.
        present = {"crossload", "numpy", *project.dependencies}
        return FirstCase(
            text,
            f"covers every public estimator of {project.module}. The run names any that needs "
            "`arguments`.",
            "estimators.py",
            tuple(n for n in _IMPORT.findall(text) if n not in present),
        )
    # Of the libraries that it depends on, the one that its source imports most often.
    imports = _IMPORT.findall(source)
    uses = {
        library: sum(map(imports.count, library.distributions))
        for library in examples
        if _builds_on(project, library)
    }
    if uses:
        return FirstCase(
            _unfinished(examples[max(uses, key=uses.__getitem__)], project.module),
            f"fails until its `build` returns a model of {project.module}.",
        )
    return FirstCase(
        fill("example.py.txt", NAME=project.name, MODULE=project.module),
        f"only checks that a pickle finds the classes of {project.module}. "
        "Make its `build` return one of your models.",
    )


def _builds_on(project: Project, library: Library) -> bool:
    names = map(canonicalize_name, library.distributions.values())
    return not {canonicalize_name(project.name), *project.dependencies}.isdisjoint(names)


def _unfinished(example: str, module: str) -> str:
    """The example's model is another library's, so it would pass whatever this one does."""
    nodes = ast.walk(ast.parse(example))
    build = next(n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == "build")
    lines = example.splitlines(keepends=True)
    message = f"make `build` return a model of {module}, in place of its example"
    lines.insert(build.lineno, f'        raise NotImplementedError("{message}")\n')
    return f"import {module}\n{''.join(lines)}"
