"""Finding cases by reading their source: importing it would import the library under test."""

import ast
import importlib.util
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement

import crossload
from crossload.errors import BadInput
from crossload.matrix.definition import NAME, NAME_RULE
from crossload.matrix.requirements import alternatives
from crossload.storage import digest, display, file_digest, files_below

_ADAPTERS = [name for name in crossload.__all__ if name.endswith("Case") and name != "SkipCase"]
_LOADER_PREFIX = "load_with_"
_Class = tuple["_File", ast.ClassDef]


@dataclass(frozen=True)
class WarmUp:
    """What a worker does once for all the cases that have the same adapter and requirements."""

    adapter: str
    requires: tuple[str, ...]
    modules: tuple[str, ...] = ()
    #: Those of the cases folder, to compile but not to run.
    files: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class CaseSource:
    name: str
    file: Path
    line: int
    class_name: str
    requires: tuple[str, ...]
    #: Its fallbacks: the names of its `load_with_NAME` methods.
    loaders: tuple[str, ...]
    warm_up: WarmUp
    #: Of the case's file less the other cases in it, and of the folder's data files.
    digest: str
    modified_ns: int
    #: For a user's file, which is a case of crossload's own.
    settings: dict[str, Any] | None = None

    @property
    def where(self) -> str:
        return f"{display(self.file)}:{self.line}"


def find_cases(folder: Path) -> list[CaseSource]:
    paths = sorted(path for path in folder.glob("*.py") if not path.name.startswith("."))
    files = {path.stem: _File(path) for path in paths}
    found = {
        file: [
            (node, lineage)
            for node in file.classes
            if (lineage := _lineage((file, node), files)) and _is_named(file, node, files)
        ]
        for file in files.values()
    }
    surroundings = _surroundings(folder, {file.path for file, entries in found.items() if entries})
    cases: dict[str, CaseSource] = {}
    for file, entries in found.items():
        for node, lineage in entries:
            source = file.text_for(node, [other for other, _ in entries])
            case = _case(file, node, lineage, digest(source, surroundings))
            if (twin := cases.setdefault(case.name.lower(), case)) is not case:
                raise BadInput(
                    f"{case.where}: the case name {case.name!r} is taken by {twin.where}.",
                    "Rename one of them.",
                )
    if not cases:
        raise BadInput(
            f"{display(folder)}: has no case.",
            "Add a .py file there with a class that derives from crossload.Case and has a `name`.",
        )
    return _with_shared_warm_ups(sorted(cases.values(), key=lambda case: case.name), files)


class _File:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.modified_ns = path.stat().st_mtime_ns
        try:
            text = importlib.util.decode_source(path.read_bytes())
            self.tree = ast.parse(text)
        except (SyntaxError, ValueError) as error:
            raise BadInput(
                f"{display(path)}:{getattr(error, 'lineno', None) or 1}: does not import: "
                f"{type(error).__name__}: {getattr(error, 'msg', error)}.",
                "Mend that line.",
            ) from None
        self.lines = text.split("\n")
        self.classes = [node for node in self.tree.body if isinstance(node, ast.ClassDef)]
        #: What each imported name stands for, as (module, name in it or "").
        self.imported: dict[str, tuple[str, str]] = {}
        self.modules: set[str] = set()
        for node in _statements(self.tree):
            if isinstance(node, ast.Import):
                self.imported.update({a.asname or a.name: (a.name, "") for a in node.names})
                self.modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = node.module or ""
                for alias in node.names:
                    target = (module, alias.name) if module else (alias.name, "")
                    self.imported[alias.asname or alias.name] = target
                self.modules.add(module or node.names[0].name)

    def text_for(self, case: ast.ClassDef, cases: list[ast.ClassDef]) -> list[str]:
        """The file's lines, less the cases that nothing in the rest of them mentions."""
        left_out = [other for other in cases if other is not case]
        while True:
            spans = [range(_first_line(node), (node.end_lineno or 0) + 1) for node in left_out]
            dropped = {number for span in spans for number in span}
            kept = [line for n, line in enumerate(self.lines, 1) if n not in dropped]
            words = set(re.findall(r"\w+", "\n".join(kept)))
            if not any(node.name in words for node in left_out):
                return [case.name, *(line for line in kept if line.strip())]
            left_out = [node for node in left_out if node.name not in words]

    def error(self, node: ast.AST, problem: str, next_step: str) -> BadInput:
        return BadInput(f"{display(self.path)}:{getattr(node, 'lineno', 1)}: {problem}.", next_step)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for field in ("body", "orelse", "finalbody", "handlers"):
        for child in getattr(node, field, ()):
            yield child
            yield from _statements(child)


def _first_line(node: ast.ClassDef) -> int:
    return min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])


def _lineage(start: _Class, files: dict[str, _File], depth: int = 0) -> list[_Class | str]:
    """The class, its bases in this folder and the adapter they lead to; empty if it is no case."""
    parents = [_resolve(start, base, files) for base in start[1].bases]
    lineage: list[_Class | str] = [start]
    for parent in parents:
        if isinstance(parent, str):
            lineage.append(parent)
        elif parent is not None and depth < 20:
            lineage += _lineage(parent, files, depth + 1) or [parent]
    return lineage if any(isinstance(item, str) for item in lineage) else []


def _resolve(child: _Class, base: ast.expr, files: dict[str, _File]) -> _Class | str | None:
    file, node = child
    head, _, name = ast.unparse(base).rpartition(".")
    if not head:
        for earlier in reversed(file.classes[: file.classes.index(node)]):
            if earlier.name == name:
                return file, earlier
        module, name = file.imported.get(name, ("", name))
    else:
        module = file.imported.get(head, (head, ""))[0]
    if (sibling := files.get(module)) and sibling is not file:
        for other in sibling.classes:
            if other.name == name:
                return sibling, other
    if name in _ADAPTERS:
        return name
    # An adapter from another package cannot be read here; the worker checks that it is one.
    return (
        "Case"
        if name.endswith("Case") and name != "SkipCase" and not module.startswith("unittest")
        else None
    )


def _setting(node: ast.ClassDef, name: str) -> ast.expr | None:
    found = None
    for statement in node.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            if any(isinstance(target, ast.Name) and target.id == name for target in targets):
                found = statement.value
    return found


def _is_named(file: _File, node: ast.ClassDef, files: dict[str, _File]) -> bool:
    """A class with no name is a base for others. One that nothing uses is a forgotten name."""
    if _setting(node, "name") is not None:
        return True
    mention = re.compile(rf"\b{node.name}\b")
    uses = sum(len(mention.findall("\n".join(other.lines))) for other in files.values())
    if uses == 1 and not node.name.startswith("_") and not file.path.name.startswith("_"):
        raise file.error(
            node,
            f"the case {node.name} has no `name`, so it would never run",
            f'Add name = "{node.name.lower()}", or start the class name with _ if it is a base.',
        )
    return False


def _literal(file: _File, value: ast.expr) -> object:
    if isinstance(value, ast.Name):  # a constant at the top of the file
        for statement in reversed(file.tree.body):
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == value.id:
                value = statement.value
                break
    try:
        return ast.literal_eval(value)
    except (ValueError, TypeError):
        raise file.error(
            value,
            f"`{ast.unparse(value)}` is not a literal",
            "Write `name` and `requires` out in full: they are read without running the file.",
        ) from None


def _case(file: _File, node: ast.ClassDef, lineage: list[_Class | str], source: str) -> CaseSource:
    name = _literal(file, _setting(node, "name") or ast.Constant(None))
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise file.error(node, f"{name!r} cannot be the name of a case", NAME_RULE)
    adapters = [item for item in lineage if isinstance(item, str)]
    adapter = next((item for item in adapters if item != "Case"), "Case")
    requires = tuple(getattr(crossload, adapter).requires)
    for item in lineage:
        if not isinstance(item, str) and (value := _setting(item[1], "requires")) is not None:
            requires = _requires(item[0], value)
            break
    names = sorted({option.name for r in requires for option in alternatives(r)} - {"python"})
    warm_up = WarmUp(_sharing_warm_up(adapter), tuple(names))
    return CaseSource(
        name,
        file.path,
        node.lineno,
        node.name,
        requires,
        _loaders(lineage, adapter),
        warm_up,
        source,
        file.modified_ns,
    )


def _loaders(lineage: list[_Class | str], adapter: str) -> tuple[str, ...]:
    """`load_with_NAME = None` takes back one that a base offers."""
    base = getattr(crossload, adapter)
    offered = {name: getattr(base, name) is not None for name in dir(base)}
    for node in (item[1] for item in reversed(lineage) if not isinstance(item, str)):
        for statement in node.body:
            if isinstance(statement, ast.FunctionDef):
                offered[statement.name] = True
            elif isinstance(statement, ast.Assign):
                offered.update(
                    dict.fromkeys(
                        map(ast.unparse, statement.targets), ast.unparse(statement.value) != "None"
                    )
                )
    names = [name for name in sorted(offered) if name.startswith(_LOADER_PREFIX) and offered[name]]
    return tuple(name.removeprefix(_LOADER_PREFIX) for name in names)


def _sharing_warm_up(adapter: str) -> str:
    """The first adapter that warms up as this one does, so that the two share a worker."""
    method = getattr(crossload, adapter).warm_up.__func__
    return next(name for name in _ADAPTERS if getattr(crossload, name).warm_up.__func__ is method)


def _requires(file: _File, value: ast.expr) -> tuple[str, ...]:
    requires = _literal(file, value)
    if isinstance(requires, list | tuple) and all(isinstance(item, str) for item in requires):
        try:
            for item in requires:
                alternatives(item)
        except InvalidRequirement:
            pass
        else:
            return tuple(requires)
    raise file.error(
        value,
        f"requires = {requires!r} is not a list of requirements",
        'Write it as in requires = ["scikit-learn>=1.2"].',
    )


def _surroundings(folder: Path, case_files: set[Path]) -> list[tuple[str, str]]:
    """Data files by content. Helper modules by name: a job records the ones that it imports."""
    return [
        (path.relative_to(folder).as_posix(), "" if path.suffix == ".py" else file_digest(path))
        for path in files_below(folder)
        if path not in case_files and not path.name.startswith(".") and path.is_file()
    ]


def _with_shared_warm_ups(cases: list[CaseSource], files: dict[str, _File]) -> list[CaseSource]:
    modules: dict[WarmUp, set[str]] = {}
    for case in cases:
        modules.setdefault(case.warm_up, set()).update(_libraries(files[case.file.stem], files))
    paths = tuple(str(file.path) for file in files.values())
    shared = {w: replace(w, modules=tuple(sorted(m)), files=paths) for w, m in modules.items()}
    return [replace(case, warm_up=shared[case.warm_up]) for case in cases]


def _libraries(start: _File, files: dict[str, _File]) -> set[str]:
    """The third-party modules that a file imports, itself or through its siblings."""
    reached, libraries = [start], set()
    for file in reached:
        for module in file.modules:
            package = module.partition(".")[0]
            if package in files and files[package] not in reached:
                reached.append(files[package])
            if package not in sys.stdlib_module_names and package != "crossload":
                libraries.add(module)
    return libraries
