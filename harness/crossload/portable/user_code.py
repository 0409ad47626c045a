"""The user's own code in a worker: the script that defined a class, and names that have moved."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import importlib
import importlib.util
import json
import linecache
import os
import re
import sys
import types
from pathlib import Path
from typing import Any, Collection, Iterable, Iterator, Mapping

from crossload.portable.gaps import report_gap
from crossload.portable.unknown_code import is_own, is_standard, package_running

_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_TRAINING = re.compile(r"fit|train|learn$|^(open|input|exec|eval|system|run)$", re.I)
#: Keeps the worker's own main module alive once a script has taken its place.
_replaced: list[Any] = []


class Script:
    """The statements of a script or a notebook that some of its definitions need.

    Those are imports, classes, functions, and assignments that call nothing but functions of Python
    and of installed packages. So `HIDDEN = 64` and `torch.device("cpu")` run, and no training does.
    """

    def __init__(self, path: Path, wanted: Collection[str]) -> None:
        self._path = path
        body = ast.parse(source_of(path), str(path)).body
        every = list(_statements(body))
        self._imported = {n for s in every if isinstance(s, _IMPORTS) for n in _bound_by(s)}
        self._own = {n for s in every if not isinstance(s, _IMPORTS) for n in _bound_by(s)}
        imports = [s for s in every if isinstance(s, _IMPORTS) and not self._is_local(s)]
        self._from_packages = {name for node in imports for name in _bound_by(node)}
        self._functions = {s.name for s in every if isinstance(s, _DEFINITIONS)}
        self.missing = sorted(set(wanted) - self._imported - self._own)
        self._needed = set(wanted)
        while True:
            before = len(self._needed)
            self._kept = self._filtered(body)
            self._needed.update(name for kept in self._kept for name in _names_in(kept))
            if len(self._needed) == before:
                break

    @property
    def names(self) -> set[str]:
        """Those that the kept statements define."""
        return {name for node in _statements(self._kept) for name in _bound_by(node)}

    @property
    def modules(self) -> set[str]:
        """Those that the kept statements import."""
        nodes = [node for kept in self._kept for node in ast.walk(kept)]
        plain = {alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names}
        return plain | {n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module}

    def run_as_main(self) -> None:
        main = types.ModuleType("__main__")
        _replaced.append(sys.modules["__main__"])
        sys.modules["__main__"] = main
        sys.path.append(str(self._path.parent))
        if self._path.suffix == ".ipynb":  # so that `inspect` finds its functions' source
            lines = source_of(self._path).splitlines(keepends=True)
            linecache.cache[str(self._path)] = 0, None, lines, str(self._path)
        flags = 0
        for statement in self._kept:
            module = ast.parse("")
            module.body = [statement]
            code = compile(module, str(self._path), "exec", flags, dont_inherit=True)
            flags |= code.co_flags & importlib.import_module("__future__").annotations.compiler_flag
            # What only training needs may be missing here. A name that the model needs will show.
            is_definition = isinstance(statement, _DEFINITIONS)
            with contextlib.suppress(*(() if is_definition else (Exception,))):
                exec(code, vars(main))

    def _filtered(self, body: list[ast.stmt]) -> list[ast.stmt]:
        kept: list[ast.stmt] = []
        for node in body:
            if isinstance(node, ast.If):
                inner, other = self._filtered(node.body), self._filtered(node.orelse)
                if not self._is_harmless(node.test):
                    kept += inner or other
                elif inner or other:
                    choice = ast.If(node.test, inner or [ast.Pass()], other)
                    kept.append(ast.fix_missing_locations(ast.copy_location(choice, node)))
            elif isinstance(node, ast.Try):
                # The handlers first: they hold stand-ins, which the body replaces if it can.
                for block in (*(handler.body for handler in node.handlers), node.body, node.orelse):
                    kept += self._filtered(block)
            elif self._is_needed(node):
                kept.append(node)
        return kept

    def _is_needed(self, node: ast.stmt) -> bool:
        names = _bound_by(node)
        if "*" in names or getattr(node, "module", "") == "__future__":
            return True
        is_assignment = not isinstance(node, (*_DEFINITIONS, *_IMPORTS))
        return bool(names & self._needed) and (not is_assignment or self._is_harmless(node))

    def _is_harmless(self, node: ast.AST) -> bool:
        return all(self._is_harmless_call(n) for n in ast.walk(node) if isinstance(n, ast.Call))

    def _is_harmless_call(self, call: ast.Call) -> bool:
        root, words = call.func, []
        while isinstance(root, ast.Attribute):
            words.append(root.attr)
            root = root.value
        if not isinstance(root, ast.Name) or root.id in self._own:
            return False
        is_known = root.id in self._from_packages or hasattr(builtins, root.id)
        may_train = any(_TRAINING.search(word) for word in (root.id, *words))
        return is_known and not may_train and not _names_in(call) & self._functions

    def _is_local(self, node: ast.stmt) -> bool:
        """Whether it imports from beside the script, where any function may be the training."""
        modules = [getattr(node, "module", None) or one.name for one in getattr(node, "names", ())]
        places = (self._path.with_name(module.partition(".")[0]) for module in modules)
        return any(place.is_dir() or place.with_suffix(".py").exists() for place in places)


def source_of(path: Path) -> str:
    """Of a script, or of a notebook's cells."""
    if path.suffix != ".ipynb":
        return importlib.util.decode_source(path.read_bytes())
    cells = [c for c in json.loads(path.read_bytes())["cells"] if c["cell_type"] == "code"]
    texts = ["".join(cell["source"]) for cell in cells]
    return "\n".join(
        line.replace(line.lstrip(), "pass") if line.lstrip().startswith(("%", "!")) else line
        for text in texts
        if not text.startswith("%%bash")
        for line in text.splitlines()
    )


def _statements(body: Iterable[Any]) -> Iterator[ast.stmt]:
    for node in body:
        yield node
        if isinstance(node, (ast.If, ast.Try, ast.ExceptHandler)):
            blocks = (getattr(node, name, ()) for name in ("body", "orelse", "handlers"))
            yield from _statements(item for block in blocks for item in block)


def _bound_by(node: ast.stmt) -> set[str]:
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if isinstance(node, _IMPORTS):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    if isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return {name for target in targets for name in _names_in(target)}
    return set()


def _names_in(node: ast.AST) -> set[str]:
    """The global names that it may use: a function's own variables are left out."""
    if isinstance(node, ast.Name):
        return {node.id}
    names = {name for child in ast.iter_child_nodes(node) for name in _names_in(child)}
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        inner = [item for statement in node.body for item in ast.walk(statement)]
        own = {n.id for n in inner if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        own |= {item.arg for item in ast.walk(node.args) if isinstance(item, ast.arg)}
        own -= {name for item in inner if isinstance(item, ast.Global) for name in item.names}
        return (names - own) | _names_in(node.args)
    return names


def look_up(dotted: str) -> Any:
    """Import a module, or a name in one, from `a.b.C` or `a.b:C`."""
    parts = dotted.replace(":", ".").split(".")
    for length in range(len(parts), 1, -1):
        module = ".".join(parts[:length])
        try:
            return functools.reduce(getattr, parts[length:], importlib.import_module(module))
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise  # the module is there, and lacks another
    return functools.reduce(getattr, parts[1:], importlib.import_module(parts[0]))


def alias(moved: Mapping[str, str]) -> list[Any]:
    """Make each old name lead to what the new one does, and return those objects."""
    found = []
    for old, new in moved.items():
        found.append(look_up(new))
        parent, _, name = old.replace(":", ".").rpartition(".")
        if isinstance(found[-1], types.ModuleType):
            sys.modules[old] = found[-1]
        if parent:
            setattr(_module(parent), name, found[-1])
    return found


def _module(name: str) -> types.ModuleType:
    """The module, or an empty one in the place of one that is gone."""
    with contextlib.suppress(ModuleNotFoundError):
        return importlib.import_module(name)
    sys.modules[name] = types.ModuleType(name)
    parent, _, last = name.rpartition(".")
    if parent:
        setattr(_module(parent), last, sys.modules[name])
    return sys.modules[name]


def report_reads_of(withheld: Collection[str]) -> None:
    """The user's code may answer otherwise in their own shell, where these variables are set."""
    variables: Any = type(os.environ)
    read = variables.__getitem__

    def watched(self: Any, name: str) -> Any:
        frame: Any = sys._getframe(1) if name in withheld else None
        while frame and is_standard(package_running(frame)):
            frame = frame.f_back
        if frame and is_own(package_running(frame), is_users_file=True):
            reason = f"your code reads it, and was run without it; give --pass-env {name}"
            report_gap(f"the environment variable {name}", reason)
        return read(self, name)

    variables.__getitem__ = watched
