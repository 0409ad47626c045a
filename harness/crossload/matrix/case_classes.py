"""The classes in a cases folder, and which of them are cases."""

import ast
import builtins
import functools
import importlib.util
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import crossload
from crossload.errors import BadInput
from crossload.portable import registry
from crossload.portable.case import Case
from crossload.storage import display

_OWN_ADAPTERS = [name for name in crossload.__all__ if name.endswith("Case") and name != "SkipCase"]
#: In a lineage, a base whose source is not here to read, such as one from an installed package.
UNREAD = "unread"
Class = tuple["CaseFile", ast.ClassDef]
#: A class, its bases in the folder, and for each other base an adapter or UNREAD.
Lineage = list[Class | type[Case] | str]


class CaseFile:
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
                "Fix the syntax error on that line.",
            ) from None
        self.lines = text.split("\n")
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

    @functools.cached_property
    def words(self) -> Counter[str]:
        return words_in(self.tree)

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

    def with_imports(self, files: dict[str, "CaseFile"]) -> list["CaseFile"]:
        """This file, then the siblings that it imports, however indirectly."""
        reached = [self]
        for file in reached:
            packages = sorted({module.partition(".")[0] for module in file.modules} & files.keys())
            reached += [files[package] for package in packages if files[package] not in reached]
        return reached

    def error(self, node: ast.AST, problem: str, next_step: str) -> BadInput:
        return BadInput(f"{display(self.path)}:{getattr(node, 'lineno', 1)}: {problem}.", next_step)


def words_in(tree: ast.AST) -> Counter[str]:
    """Names, attributes, methods, and strings too, since `getattr` takes those."""
    fields = ("id", "attr", "name", "value")
    found = (getattr(node, field, None) for node in ast.walk(tree) for field in fields)
    return Counter(word for word in found if isinstance(word, str) and word.isidentifier())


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


def _first_line(node: ast.ClassDef) -> int:
    return min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])


def lineage_of(start: Class, files: dict[str, CaseFile], depth: int = 0) -> Lineage:
    lineage: Lineage = [start]
    for parent in (_resolve(start, base, files) for base in start[1].bases):
        if isinstance(parent, str | type):
            lineage.append(parent)
        elif parent is not None and depth < 20:
            lineage += lineage_of(parent, files, depth + 1)
    return lineage


def _resolve(
    child: Class, base: ast.expr, files: dict[str, CaseFile]
) -> Class | type[Case] | str | None:
    """None for a class of Python's own."""
    file, node = child
    head, _, name = ast.unparse(base).partition("[")[0].rpartition(".")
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
    package = module.partition(".")[0]
    if package in {plugin.package for plugin in registry.plugins()} | {"crossload"}:
        return _adapter(module, name)
    if package in sys.stdlib_module_names or (not module and hasattr(builtins, name)):
        return None
    is_passed_on = name in _OWN_ADAPTERS and (not module or sibling)
    return _adapter("crossload", name) if is_passed_on else UNREAD


def _adapter(module: str, name: str) -> type[Case] | str | None:
    """A plugin's module imports no library, so it is safe to import here."""
    try:
        found = registry.resolve(f"{module}:{name}")
    except (ImportError, AttributeError):
        return UNREAD  # the worker reports it
    return found if isinstance(found, type) and issubclass(found, Case) else None


def is_case(lineage: Lineage, files: dict[str, CaseFile]) -> bool:
    """Whether to plan the first class. Where a base is unread, a worker has the last word."""
    classes = [item for item in lineage if isinstance(item, tuple)]
    file, node = classes[0]
    if not any(isinstance(item, type) for item in lineage):
        if UNREAD not in lineage:
            return False
        bases = [_base_name(home, base) for home, other in classes for base in other.bases]
        is_plain = any(base.endswith("Case") for base in bases) or any(
            setting(other, "requires") for _, other in classes
        )
        if not is_plain and not _may_be_a_case(node, files):
            return False
    return _is_named(file, node, files)


def _base_name(file: CaseFile, base: ast.expr) -> str:
    text = ast.unparse(base)
    return file.imported.get(text, ("", ""))[1] or text


def _may_be_a_case(node: ast.ClassDef, files: dict[str, CaseFile]) -> bool:
    """A model's own class may have a `name` too. But some code uses that, and none uses a case."""
    methods = {item.name for item in node.body if isinstance(item, ast.FunctionDef)}
    if {"build", "save"} <= methods or {"build", "load"} <= methods:
        return True
    if setting(node, "name") is None and "build" not in methods:
        return False
    if node.name.startswith("_") or (node.decorator_list and "build" not in methods):
        return False
    trees = [item for file in files.values() for item in ast.walk(file.tree)]
    heirs = [item for item in trees if isinstance(item, ast.ClassDef) and setting(item, "name")]
    no_uses = {*ast.walk(node), *(base for heir in heirs for base in heir.bases)}
    return not any(_refers_to(item, node.name) for item in trees if item not in no_uses)


def _refers_to(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Name(id=word) | ast.Attribute(attr=word):
            return word == name
        case ast.Constant(value=str(text)):  # an entry point
            return text.endswith((f":{name}", f".{name}"))
    return False


def setting(node: ast.ClassDef, name: str) -> ast.expr | None:
    found = None
    for statement in node.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            if any(isinstance(target, ast.Name) and target.id == name for target in targets):
                found = statement.value
    return found


def inherited(lineage: Lineage, name: str) -> tuple[CaseFile, ast.expr] | None:
    classes = [item for item in lineage if isinstance(item, tuple)]
    # A base that two parents share comes after both, as in Python's own order.
    for file, node in reversed(dict.fromkeys(reversed(classes))):
        if (value := setting(node, name)) is not None:
            return file, value
    return None


def named_value(file: CaseFile, value: ast.expr) -> ast.expr:
    """The value of a constant at the top of the file, if that is what this names."""
    if isinstance(value, ast.Name):
        for statement in reversed(file.tree.body):
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == value.id:
                return statement.value
    return value


def literal(file: CaseFile, value: ast.expr) -> object:
    value = named_value(file, value)
    try:
        return ast.literal_eval(value)
    except (ValueError, TypeError):
        while isinstance(value, ast.Dict) and (inner := _first_not_literal(value.values)):
            value = inner
        raise file.error(
            value,
            f"`{ast.unparse(value)}` is not a literal",
            "Write `name`, `requires`, `suite` and `variants` in full: they are read without "
            "running the file.",
        ) from None


def _first_not_literal(values: list[ast.expr]) -> ast.expr | None:
    for value in values:
        try:
            ast.literal_eval(value)
        except (ValueError, TypeError):
            return value
    return None


def _is_named(file: CaseFile, node: ast.ClassDef, files: dict[str, CaseFile]) -> bool:
    """A class with no name is a base for others. One that nothing uses is a forgotten name."""
    if setting(node, "name") is not None:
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
