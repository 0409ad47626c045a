"""What a release's source says of the classes that a file names. None of it is run."""

import ast
import functools
import importlib.util
import re
import threading
import zipfile
from collections.abc import Iterable, Iterator

import msgspec

_Class = tuple[str, ast.ClassDef]
_OWN_STATE = {"__getstate__", "__reduce__", "__reduce_ex__"}
_DEEPEST = 12
#: Python 3.11's parser is not safe in threads.
_PARSING = threading.Lock()


class ClassFacts(msgspec.Struct):
    #: The attributes that every instance has, and those that show that a release made one.
    required: set[str]
    telling: set[str]


class ReleaseFacts(msgspec.Struct):
    #: The names that it lacks, and those that it only imports from another module.
    absent: int
    moved: int
    classes: dict[str, ClassFacts]
    #: The words of the modules that were read.
    words: set[str]


def facts_of(wheel: zipfile.ZipFile, names: Iterable[str]) -> ReleaseFacts:
    """`names` are as `module:name`."""
    source, facts = _Source(wheel), ReleaseFacts(0, 0, {}, set())
    for dotted in names:
        module, _, name = dotted.partition(":")
        name, text = name.partition(".")[0], source.text(module)
        if text is None:
            facts.absent += not source.is_compiled(module)
            continue
        found = source.find(module, name)
        is_defined = re.search(rf"(class|def) +{re.escape(name)}\b|{re.escape(name)} *=", text)
        facts.absent += not (found or name in text or "import *" in text or "__getattr__" in text)
        facts.moved += not is_defined
        if found:
            facts.classes[dotted] = _class_facts(source, found)
    facts.words = {word for text in source.read for word in re.findall(r"\w+", text)}
    return facts


def _class_facts(source: "_Source", found: _Class) -> ClassFacts:
    lineage = list(source.lineage(found, 0))
    methods = [n for one in filter(None, lineage) for n in one[1].body if _is_function(n)]
    defined = {getattr(method, "name", "") for method in methods}
    required = {n for n in _set_by_constructor(source, found, 0) - defined if n[:2] != "__"}
    # A base in another library may set any attribute in one release, and leave it to the next.
    others = (node for method in methods for node in ast.walk(method) if None not in lineage)
    telling = required | set(_attributes_set(others))
    return ClassFacts(set() if defined & _OWN_STATE else required, telling)


def _is_function(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef)


def _set_by_constructor(source: "_Source", found: _Class, depth: int) -> set[str]:
    """Whatever its arguments are."""
    own = (n for n in found[1].body if isinstance(n, ast.FunctionDef) and n.name == "__init__")
    constructor = next(own, None)
    body = constructor.body if constructor else []
    targets = (t for node in body if isinstance(node, ast.Assign) for t in node.targets)
    names = set(_attributes_set(targets))
    calls = (ast.unparse(node) for node in body if isinstance(node, ast.Expr))
    if depth < _DEEPEST and (not constructor or any(".__init__(" in call for call in calls)):
        inherited = (_set_by_constructor(source, b, depth + 1) for b in source.bases(found) if b)
        names |= next(filter(None, inherited), set())
    return names


def _attributes_set(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        is_set = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if is_set and isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self":
            yield node.attr


class _Source:
    def __init__(self, wheel: zipfile.ZipFile) -> None:
        self._wheel, self._paths = wheel, set(wheel.namelist())
        self.read: list[str] = []
        self.text, self._tree = functools.cache(self._text), functools.cache(self._parsed)

    def _path(self, module: str) -> str | None:
        stem = module.replace(".", "/")
        return next((p for p in (f"{stem}/__init__.py", f"{stem}.py") if p in self._paths), None)

    def is_compiled(self, module: str) -> bool:
        stem = f"{module.replace('.', '/')}."
        return any(p.startswith(stem) and p.endswith((".so", ".pyd")) for p in self._paths)

    def _text(self, module: str) -> str | None:
        if path := self._path(module):
            self.read.append(self._wheel.read(path).decode(errors="replace"))
            return self.read[-1]
        return None

    def _parsed(self, module: str) -> list[ast.stmt]:
        text = self.text(module) or ""
        try:
            with _PARSING:
                return ast.parse(text).body
        except (SyntaxError, ValueError):
            return []

    def find(self, module: str, dotted: str, depth: int = 0) -> _Class | None:
        """Follow imports to the class that a name in a module means."""
        name, _, rest = dotted.partition(".")
        for node in reversed(self._tree(module) if depth < _DEEPEST else ()):
            if isinstance(node, ast.ClassDef) and node.name == dotted:
                return module, node
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if (alias.asname or alias.name).partition(".")[0] != name:
                    continue
                start = self._absolute(module, node) if isinstance(node, ast.ImportFrom) else ""
                own = alias.name if start or alias.asname else name
                home, _, last = ".".join(filter(None, (start, own, rest))).rpartition(".")
                return self.find(home, last, depth + 1)
        return None

    def _absolute(self, module: str, node: ast.ImportFrom) -> str:
        is_package = (self._path(module) or "").endswith("__init__.py")
        package = module if is_package else module.rpartition(".")[0]
        try:
            return importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        except ImportError:
            return ""

    def bases(self, found: _Class) -> list[_Class | None]:
        """None stands for a class of another library."""
        names = (ast.unparse(base) for base in found[1].bases)
        return [self.find(found[0], name) for name in names if name != "object"]

    def lineage(self, found: _Class, depth: int) -> Iterator[_Class | None]:
        yield found
        for base in self.bases(found) if depth < _DEEPEST else ():
            yield from self.lineage(base, depth + 1) if base else [None]
