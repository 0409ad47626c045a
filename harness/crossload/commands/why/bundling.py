"""A case as plain source that needs no crossload: just what some of its methods reach."""

import ast
import copy
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

from crossload.matrix.cases import CaseSource
from crossload.portable import registry

#: They import their names on first use, which reading their source cannot follow.
_EXPORTERS = ("crossload", "crossload.plugin")
#: An adapter's `_plain_save` stands in for its `save`, which goes through the plugins.
_PLAIN = "_plain_"
_PACKAGE = Path(__file__).parents[2]
_Definition = tuple[Path, str]


class Bundle:
    def __init__(self, case: CaseSource, methods: set[str]) -> None:
        self._folder = case.file.parent
        self._trees: dict[Path, ast.Module] = {}
        self._names: dict[_Definition, str] = {}
        self._emitted: list[ast.stmt] = []
        self._seen: set[int] = set()
        self._lineage = list(self._ancestors((case.file, case.class_name)))
        self._members = self._reachable(methods)
        self.class_name = self._include((case.file, case.class_name))

    @property
    def source(self) -> str:
        is_import = [isinstance(node, ast.Import | ast.ImportFrom) for node in self._emitted]
        texts = [ast.unparse(node) for node in self._emitted]
        imports = sorted({text for text, flag in zip(texts, is_import, strict=True) if flag})
        return "\n\n\n".join(
            ["\n".join(imports), *(t for t, flag in zip(texts, is_import, strict=True) if not flag)]
        )

    @property
    def needs_plugins(self) -> bool:
        """Whether it would look for the plugins of an installed crossload."""
        return any(file == Path(registry.__file__) for file, _ in self._names)

    def include(self, function: Callable[..., object]) -> str:
        """Add a function of crossload's, and return the name that it has here."""
        return self._include((Path(inspect.getfile(function)), function.__name__))

    def _tree(self, file: Path) -> ast.Module:
        if file not in self._trees:
            self._trees[file] = ast.parse(file.read_bytes())
            if file.is_relative_to(_PACKAGE):
                _prefer_plain_methods(self._trees[file])
        return self._trees[file]

    def _file_of(self, module: str, name: str = "") -> Path | None:
        """If it is one of the case's files, of crossload's or of a plugin's."""
        if module in _EXPORTERS and name in importlib.import_module(module).__all__:
            value = registry.resolve(f"{module}:{name}")
            return None if inspect.ismodule(value) else _home_of(name, value)
        parent, _, last = module.rpartition(".")
        if parent in _EXPORTERS and last in importlib.import_module(parent).__all__:
            value = registry.resolve(f"{parent}:{last}")
            return Path(inspect.getfile(value)) if inspect.ismodule(value) else None
        package, *parts = module.split(".")
        roots = {plugin.package: Path(plugin.path) for plugin in registry.plugins()}
        base = roots.get(package, self._folder / package).joinpath(*parts)
        files = (base.with_suffix(".py"), base / "__init__.py") if module else ()
        return next((file for file in files if file.is_file() and module != "crossload"), None)

    def _statements(self, file: Path, name: str) -> list[ast.stmt]:
        return [statement for statement in self._tree(file).body if name in _bound_by(statement)]

    def _origin(self, file: Path, name: str) -> _Definition | Path:
        """Follows imports between the bundled files. A bare path is a whole module."""
        for statement in self._statements(file, name):
            for alias in getattr(statement, "names", ()):
                if (alias.asname or alias.name) == name:
                    module = getattr(statement, "module", None) or ""
                    if (
                        whole := self._file_of(f"{module}.{alias.name}".lstrip("."))
                    ) and whole != file:
                        return whole
                    if (home := self._file_of(module, alias.name)) and home != file:
                        return self._origin(home, alias.name)
        return file, name

    def _resolve(self, file: Path, node: ast.expr) -> _Definition | None:
        origin = None
        if isinstance(node, ast.Name):
            origin = self._origin(file, node.id)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            module = (
                self._file_of("crossload", node.attr)
                if node.value.id == "crossload"
                else self._origin(file, node.value.id)
            )
            origin = self._origin(module, node.attr) if isinstance(module, Path) else None
        return origin if isinstance(origin, tuple) and self._statements(*origin) else None

    def _ancestors(self, definition: _Definition) -> Iterator[ast.ClassDef]:
        for node in self._statements(*definition):
            if isinstance(node, ast.ClassDef):
                yield node
                for base in filter(
                    None, (self._resolve(definition[0], base) for base in node.bases)
                ):
                    yield from self._ancestors(base)

    def _reachable(self, methods: set[str]) -> set[int]:
        """The members of the case's classes that these methods use, by `self` or `super()`."""
        kept, names = set(), list(methods)
        for name in names:
            for member in (m for node in self._lineage for m in node.body if name in _bound_by(m)):
                kept.add(id(member))
                used = [n for n in ast.walk(member) if isinstance(n, ast.Attribute)]
                owners = ("self", "cls", "super()")
                names += {n.attr for n in used if ast.unparse(n.value) in owners} - set(names)
                if not any(ast.unparse(node) == f"super().{name}" for node in used):
                    break
        return kept

    def _include(self, definition: _Definition) -> str:
        if definition in self._names:
            return self._names[definition]
        file, name = definition
        statements = self._statements(file, name)
        can_rename = all(
            isinstance(s, ast.FunctionDef | ast.ClassDef | ast.Assign) for s in statements
        )
        self._names[definition] = (
            f"{name}_{file.stem}" if can_rename and name in self._names.values() else name
        )
        for statement in statements:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                single = copy.copy(statement)
                single.names = [
                    a for a in statement.names if (a.asname or a.name).split(".")[0] == name
                ]
                self._emitted.append(single)
            elif id(statement) not in self._seen:
                self._seen.add(id(statement))
                node = copy.copy(statement)
                if isinstance(node, ast.ClassDef) and statement in self._lineage:
                    node.body = [member for member in node.body if id(member) in self._members] or [
                        ast.Pass()
                    ]
                node = cast("ast.stmt", _Rewriter(self, file).visit(copy.deepcopy(node)))
                if isinstance(node, ast.FunctionDef | ast.ClassDef):
                    node.name = self._names[definition]
                self._emitted.append(node)
        return self._names[definition]


class _Rewriter(ast.NodeTransformer):
    """Pulls in what a statement names, and drops annotations and docstrings."""

    def __init__(self, bundle: Bundle, file: Path) -> None:
        self._bundle, self._file = bundle, file

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Name | ast.Attribute) and (
            found := self._bundle._resolve(self._file, node)
        ):
            return ast.Name(self._bundle._include(found), node.ctx)
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.AnnAssign):
            plain = ast.Assign([node.target], node.value, lineno=0) if node.value else ast.Pass()
            return self.generic_visit(plain)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            if isinstance(node, ast.FunctionDef):
                node.returns = None
            if ast.get_docstring(node):
                node.body = node.body[1:] or [ast.Pass()]
        return self.generic_visit(node)


def _prefer_plain_methods(module: ast.Module) -> None:
    for node in [node for node in module.body if isinstance(node, ast.ClassDef)]:
        methods = {m.name: m for m in node.body if isinstance(m, ast.FunctionDef)}
        for name, plain in methods.items():
            if name.startswith(_PLAIN):
                plain.name = name.removeprefix(_PLAIN)
                node.body.remove(methods[plain.name])
                # Only a module's own imports are followed.
                for statement in [s for s in plain.body if isinstance(s, ast.ImportFrom)]:
                    plain.body.remove(statement)
                    module.body.insert(0, statement)


def _home_of(name: str, value: object) -> Path:
    """A constant does not know its module, so it is found among those that have it."""
    homes = (m for key, m in sys.modules.items() if key.startswith("crossload.portable."))
    home = inspect.getmodule(value) or next(m for m in homes if vars(m).get(name) is value)
    return Path(inspect.getfile(home))


def _bound_by(statement: ast.AST) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.alias):
        return {(statement.asname or statement.name).split(".")[0]}
    if isinstance(statement, ast.Name):
        return {statement.id} if isinstance(statement.ctx, ast.Store) else set()
    if isinstance(statement, ast.ListComp | ast.DictComp | ast.SetComp | ast.GeneratorExp):
        return set()
    return set().union(*map(_bound_by, ast.iter_child_nodes(statement)))
