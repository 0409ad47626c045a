"""The classes in a cases folder, and which of them are cases."""

import ast
import builtins
import importlib.util
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import crossload
from crossload.errors import BadInput
from crossload.portable import registry
from crossload.portable.case import Case
from crossload.storage import display

_OWN_ADAPTERS = [name for name in crossload.__all__ if name.endswith("Case") and name != "SkipCase"]


class CaseFile:
    def __init__(self, path: Path, folder: dict[str, "CaseFile"]) -> None:
        """`folder` will hold every file beside it, and itself, by module name."""
        self.path, self.folder = path, folder
        self.modified_ns = path.stat().st_mtime_ns
        try:
            self.text = importlib.util.decode_source(path.read_bytes())
            self.tree = ast.parse(self.text)
        except (SyntaxError, ValueError) as error:
            raise BadInput(
                f"{display(path)}:{getattr(error, 'lineno', None) or 1}: does not import: "
                f"{type(error).__name__}: {getattr(error, 'msg', error)}.",
                "Fix the syntax error on that line.",
            ) from None
        self.classes = list(_top_level_classes(self.tree))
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
                self.modules.update([module] if module else (alias.name for alias in node.names))

    @cached_property
    def imported_files(self) -> list["CaseFile"]:
        """The files beside it that it imports, however indirectly."""
        reached = [self]
        for file in reached:
            names = sorted({name.partition(".")[0] for name in file.modules} & self.folder.keys())
            reached += [self.folder[name] for name in names if self.folder[name] not in reached]
        return reached[1:]

    def text_for(self, case: ast.ClassDef, cases: list[ast.ClassDef]) -> str:
        """The file's text, less the other cases that nothing in the rest of it mentions."""
        left_out = [other for other in cases if other is not case]
        while True:
            dropped = {number for node in left_out for number in _lines_of(node)}
            kept = [line for n, line in enumerate(self.text.split("\n"), 1) if n not in dropped]
            words = set(re.findall(r"\w+", "\n".join(kept)))
            if not any(node.name in words for node in left_out):
                return "\n".join([case.name, *filter(str.strip, kept)])
            left_out = [node for node in left_out if node.name not in words]

    def error(self, node: ast.AST, problem: str, next_step: str) -> BadInput:
        return BadInput(f"{display(self.path)}:{getattr(node, 'lineno', 1)}: {problem}.", next_step)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for field in ("body", "orelse", "finalbody", "handlers"):
        for child in getattr(node, field, ()):
            yield child
            yield from _statements(child)


def _top_level_classes(node: ast.AST) -> Iterator[ast.ClassDef]:
    """Those under an `if` or a `try` too."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ClassDef):
            yield child
        elif isinstance(child, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _top_level_classes(child)


def _lines_of(node: ast.ClassDef) -> range:
    first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
    return range(first, (node.end_lineno or 0) + 1)


class Setting(NamedTuple):
    """The value that a class gives an attribute, as it is written."""

    file: CaseFile
    node: ast.expr

    def followed(self) -> "Setting":
        """The value of a constant at the top of the file, if that is what this names."""
        if isinstance(self.node, ast.Name):
            for line in reversed(self.file.tree.body):
                if isinstance(line, ast.Assign) and ast.unparse(line.targets[0]) == self.node.id:
                    return Setting(self.file, line.value)
        return self

    def literal(self) -> object:
        node = self.followed().node
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            for inner in node.values if isinstance(node, ast.Dict) else ():
                if not isinstance(inner, ast.Name):
                    Setting(self.file, inner).literal()  # to name the part that is at fault
            raise self.file.error(
                node,
                f"`{ast.unparse(node)}` is not a literal",
                "Write `name`, `requires`, `suite`, `variants` and `discover` in full: they are "
                "read without running the file.",
            ) from None

    def error(self, problem: str, next_step: str) -> BadInput:
        return self.file.error(self.node, problem, next_step)


class Lineage:
    """A class and its bases, as far as they can be known without running it."""

    def __init__(self, file: CaseFile, node: ast.ClassDef) -> None:
        self.file, self.node = file, node
        #: The class, then its bases in the folder.
        self.classes: list[tuple[CaseFile, ast.ClassDef]] = []
        #: Its bases in crossload or in a plugin.
        self.adapters: list[type[Case]] = []
        #: Whether the source of a base is not here to read, as with one from an installed package.
        self.has_unread_base = False
        self._add(file, node, ())

    def _add(self, file: CaseFile, node: ast.ClassDef, heirs: tuple[ast.ClassDef, ...]) -> None:
        self.classes.append((file, node))
        for base in node.bases:
            head, _, name = ast.unparse(base).partition("[")[0].rpartition(".")
            earlier = {other.name: other for other in file.classes[: file.classes.index(node)]}
            home, parent = file, None if head else earlier.get(name)
            if head:
                module = file.imported.get(head, (head, ""))[0]
            else:
                module, name = file.imported.get(name, ("", name))
            if not parent and (home := file.folder.get(module, file)) is not file:
                parent = next((other for other in home.classes if other.name == name), None)
            if not parent:
                self._add_outside(module, name, is_sibling=module in file.folder)
            elif parent not in heirs:
                self._add(home, parent, (*heirs, node))

    def _add_outside(self, module: str, name: str, is_sibling: bool) -> None:
        package = module.partition(".")[0]
        if package not in {plugin.package for plugin in registry.plugins()} | {"crossload"}:
            if package in sys.stdlib_module_names or (not module and hasattr(builtins, name)):
                return
            if name not in _OWN_ADAPTERS or (module and not is_sibling):
                self.has_unread_base = True
                return
            module = "crossload"  # from `import *`, or through a sibling
        try:
            found = registry.resolve(f"{module}:{name}")  # a plugin's module imports no library
        except (ImportError, AttributeError):
            self.has_unread_base = True  # the worker reports it
        else:
            if isinstance(found, type) and issubclass(found, Case):
                self.adapters.append(found)

    def setting(self, name: str) -> Setting | None:
        # A base that two parents share comes after both, as in Python's own order.
        for file, node in reversed(dict.fromkeys(reversed(self.classes))):
            if value := _assigned(node, name):
                return Setting(file, value)
        return None

    @property
    def has_name(self) -> bool:
        return _assigned(self.node, "name") is not None

    def is_case(self) -> bool:
        """Whether to plan it. Where a base is unread, a worker has the last word."""
        if not (self.adapters or (self.has_unread_base and self._looks_like_a_case())):
            return False
        if self.has_name or (_assigned(self.node, "discover") and self.node.name[0] != "_"):
            return True
        # A class with no name is a base for others. One that nothing uses is a forgotten name.
        name = self.node.name
        texts = [file.text for file in self.file.folder.values() if name in file.text]
        uses = len(re.findall(rf"\b{name}\b", "\n".join(texts)))
        if uses == 1 and not name.startswith("_") and not self.file.path.name.startswith("_"):
            raise self.file.error(
                self.node,
                f"the case {name} has no `name`, so it would never run",
                f'Add name = "{name.lower()}", or start the class name with _ if it is a base.',
            )
        return False

    def _looks_like_a_case(self) -> bool:
        node = self.node
        bases = [(file, ast.unparse(base)) for file, each in self.classes for base in each.bases]
        if any((f.imported.get(base, ("", ""))[1] or base).endswith("Case") for f, base in bases):
            return True
        methods = {item.name for item in node.body if isinstance(item, ast.FunctionDef)}
        if self.setting("requires") or ("build" in methods and {"save", "load"} & methods):
            return True
        may_be = "build" in methods or (_assigned(node, "name") and not node.decorator_list)
        if not may_be or node.name.startswith("_"):
            return False
        # A model's own class may have a `name` too. But some code uses that, and none uses a case.
        nodes = [item for file in self.file.folder.values() for item in ast.walk(file.tree)]
        heirs = [n for n in nodes if isinstance(n, ast.ClassDef) and _assigned(n, "name")]
        no_uses = {*ast.walk(node), *(base for heir in heirs for base in heir.bases)}
        return not any(_refers_to(item, node.name) for item in nodes if item not in no_uses)


def _refers_to(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Name(id=word) | ast.Attribute(attr=word):
            return word == name
        case ast.Constant(value=str(text)):  # an entry point
            return text.endswith((f":{name}", f".{name}"))
    return False


def _assigned(node: ast.ClassDef, name: str) -> ast.expr | None:
    found = None
    for statement in node.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            if any(isinstance(target, ast.Name) and target.id == name for target in targets):
                found = statement.value
    return found
