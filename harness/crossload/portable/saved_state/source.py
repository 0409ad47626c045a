"""Read from a class's source where an attribute is set and read, and what gives it its value."""

from __future__ import annotations

import ast
import contextlib
import copy
import functools
import inspect
import re
import sys
import textwrap
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, NamedTuple

from crossload.portable.protocol import INFERRED, ClassSource
from crossload.portable.repairs.stored import item, literal, parameters_of
from crossload.portable.saved_state.layout import name_of
from crossload.portable.unknown_code import package_of

#: A model that was loaded does not run these to answer.
_BUILDING = re.compile(r"__(init|post_init|setstate|getstate)__|_?fit(_.*)?")
#: How an attribute may follow from one that the file has.
_FORMS = ("{}", "list({})", "len({})")


class _Mention(NamedTuple):
    owner: type
    method: ast.FunctionDef
    node: ast.Attribute

    @property
    def place(self) -> str:
        return f"{file_of(self.owner)}:{self.node.lineno}"


def file_of(value_class: type) -> str:
    """Return its path from the top-level package on, which is the same in the repository."""
    module = sys.modules[value_class.__module__]
    depth = module.__name__.count(".") + 1 + hasattr(module, "__path__")
    return "/".join(Path(getattr(module, "__file__", None) or "").parts[-depth:])


@functools.lru_cache(maxsize=None)
def _methods(value_class: type) -> list[ast.FunctionDef]:
    with contextlib.suppress(OSError, SyntaxError, ValueError, TypeError):
        waiting = list(_parsed(Path(inspect.getfile(value_class)).read_bytes()).body)
        for node in waiting:
            if isinstance(node, ast.ClassDef) and node.name == value_class.__name__:
                return [one for one in node.body if isinstance(one, ast.FunctionDef)]
            waiting += [*getattr(node, "body", ()), *getattr(node, "orelse", ())]
    return []


@functools.lru_cache(maxsize=None)
def index_of(value_class: type) -> dict[str, list[_Mention]]:
    """Return where the class's own methods name each attribute."""
    found: dict[str, list[_Mention]] = {}
    for method in _methods(value_class):
        nodes = (node for node in ast.walk(method) if isinstance(node, ast.Attribute))
        for node in sorted(nodes, key=lambda node: node.lineno):
            found.setdefault(node.attr, []).append(_Mention(value_class, method, node))
    return found


_parsed = functools.lru_cache(maxsize=None)(ast.parse)


def _own_bases(holder: type) -> list[type]:
    return [base for base in holder.__mro__ if package_of(base) == package_of(holder)]


@functools.lru_cache(maxsize=None)
def usable_methods(holder: type) -> set[str]:
    """Return those that a fitted model can run without being fitted again."""
    bases = _own_bases(holder)
    names = {one.name for base in bases for one in _methods(base)}
    callers = {
        name: {one.method.name for base in bases for one in index_of(base).get(name, ())} - {name}
        for name in names
        if not _BUILDING.fullmatch(name)
    }
    # A private method that nothing here calls is a hook of a base class.
    found = {name for name in callers if not (name.startswith("_") and callers[name])}
    for _ in callers:
        found.update(name for name in callers if callers[name] & found)
    return found


@functools.lru_cache(maxsize=None)
def _tests_for(method: ast.FunctionDef, name: str) -> bool:
    calls = (node for node in ast.walk(method) if isinstance(node, ast.Call))
    tests = (call for call in calls if getattr(call.func, "id", "") == "hasattr")
    return any(repr(name) in ast.dump(test) for test in tests)


class Attribute:
    """An attribute of a class, as the classes of its own package treat it."""

    def __init__(self, holder: type, name: str) -> None:
        self._holder, self._name = holder, name
        mentions = [one for base in _own_bases(holder) for one in index_of(base).get(name, ())]
        stores = (one for one in mentions if isinstance(one.node.ctx, ast.Store))
        self._stores = [one for one in stores if one.method.name != "__setstate__"]
        reads = (one for one in mentions if isinstance(one.node.ctx, ast.Load))
        self._reads = sorted(reads, key=lambda one: one.method.name not in usable_methods(holder))
        unsure = {one.method for one in self._stores}  # it may set it first, or test for it
        private = self._reads if name.startswith("_") else []
        unsure.update(one.method for one in private if _tests_for(one.method, name))
        self.is_used = any(
            one.method.name in usable_methods(holder) and one.method not in unsure
            for one in self._reads
        )
        #: The class that sets it, which may be a base of many estimators.
        self.owner = self._stores[0].owner if self._stores else holder
        self.read_at = self._reads[0].place if self._reads else ""
        self.set_at = self._stores[0].place if self._stores else ""
        self.is_fitted = any(one.method.name != "__init__" for one in self._stores)

    def expressions(self, state: Mapping[str, Any], gives: Callable[[Any], bool]) -> list[str]:
        """Return those over `state` that give the fresh fit's value, the source's own first."""
        names = vars(sys.modules[self.owner.__module__])
        found = []
        for text in (*self._assigned(state), *self._inferred(state)):
            with contextlib.suppress(Exception):
                found += [text] if gives(eval(text, {**names, "state": state})) else []
        return list(dict.fromkeys(found))

    def _assigned(self, state: Mapping[str, Any]) -> Iterator[str]:
        """Only the one assignment that always runs says what any model has."""
        stores = [one for one in self._stores if (one.method.name != "__init__") == self.is_fitted]
        if len(stores) != 1 or not hasattr(ast, "unparse"):
            return
        _, method, target = stores[0]
        lines = (line for line in method.body if isinstance(line, (ast.Assign, ast.AnnAssign)))
        for line in lines:
            if line.value and target in getattr(line, "targets", [getattr(line, "target", None)]):
                own = {a.arg for a in method.args.args} if method.name == "__init__" else set()
                rewrite = _FromState(method.args.args[0].arg, own & set(state))
                yield ast.unparse(rewrite.visit(copy.deepcopy(line.value)))

    def _inferred(self, state: Mapping[str, Any]) -> Iterator[str]:
        """A plain value may equal another by chance, so that needs a like name too."""
        for form in _FORMS:
            for name, value in state.items():
                if hasattr(value, "__len__") and not isinstance(value, str):
                    yield from [form.format(item(name)) + INFERRED] if _has_items(value) else []
                elif form == "{}" and name.strip("_") == self._name.strip("_"):
                    yield item(name) + INFERRED


def _has_items(value: Any) -> bool:
    with contextlib.suppress(Exception):  # an ensemble that was not fitted has no length
        return len(value) > 1
    return False


class _FromState(ast.NodeTransformer):
    """Turns `self.name`, and a constructor's parameter, into `state["name"]`."""

    def __init__(self, instance: str, parameters: set[str]) -> None:
        self._instance, self._parameters = instance, parameters

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        is_own = isinstance(node.value, ast.Name) and node.value.id == self._instance
        return ast.Name(item(node.attr)) if is_own else self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(item(node.id)) if node.id in self._parameters else node


def default_of(holder: type, name: str) -> str:
    """Return the source of a parameter's default, or ""."""
    text = literal(parameters_of(holder)[name].default)
    owner = next(base for base in holder.__mro__ if "__init__" in vars(base))
    for method in _methods(owner) if not text and hasattr(ast, "unparse") else ():
        given = method.args
        pairs = (
            *zip(given.args[::-1], given.defaults[::-1]),
            *zip(given.kwonlyargs, given.kw_defaults),
        )
        for parameter, default in pairs if method.name == "__init__" else ():
            if parameter.arg == name and default:
                return ast.unparse(default)
    return text


@functools.lru_cache(maxsize=None)
def source_of(value_class: type, holder: type) -> ClassSource:
    """Return what a `__setstate__` in `value_class` needs to know. `holder` derives from it."""
    own, later = "", holder.__mro__[holder.__mro__.index(value_class) + 1 :]
    with contextlib.suppress(KeyError, OSError, TypeError):
        own = textwrap.dedent(inspect.getsource(vars(value_class)["__setstate__"]))
    return ClassSource(
        name_of(value_class),
        file_of(value_class),
        [name_of(base) for base in _own_bases(value_class)[1:]],
        own,
        any("__setstate__" in vars(base) for base in later),
        any(vars(base).get("__slots__") for base in holder.__mro__),
    )
