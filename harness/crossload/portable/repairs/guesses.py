"""What a missing class or attribute may be, as Python source, the likeliest first."""

from __future__ import annotations

import ast
import contextlib
import copy
import difflib
import functools
import importlib
import inspect
import pickle
import pkgutil
import re
import sys
import textwrap
import warnings
from pathlib import Path
from typing import Any, Iterator, Sequence

from crossload.portable.repairs.stored import Stored, item, literal, parameters_of
from crossload.portable.snapshot.attributes import attributes_set_by
from crossload.portable.third_party.conversions import successor_of
from crossload.portable.third_party.membership import is_third_partys
from crossload.portable.unknown_code import is_standard, package_of

_PURE_NAMES = {"np", "len", "list", "dict", "tuple", "set", "int", "float", "bool", "range", "max"}
_MOST_HOMES, _MOST_WORDS = 4, 8


def new_homes(module: str, name: str) -> list[str]:
    """Return `module:name` for each class or function of that name elsewhere in its package."""
    found: dict[int, str] = {}
    for home in _modules_defining(module.partition(".")[0], name.partition(".")[0]):
        with contextlib.suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value = functools.reduce(getattr, name.split("."), importlib.import_module(home))
            found.setdefault(id(value), f"{home}:{name}")

    def distance(home: str) -> float:
        return -difflib.SequenceMatcher(None, home, module).ratio()

    return sorted(found.values(), key=distance)[:_MOST_HOMES]


def _modules_defining(package: str, name: str) -> Iterator[str]:
    """By their files, since importing every module could take minutes."""
    try:
        folders = list(getattr(importlib.import_module(package), "__path__", ()))
    except Exception:
        return
    definition = re.compile(rb"^(class|def) %s\b" % re.escape(name.encode()), re.MULTILINE)
    waiting = [(package, folder) for folder in folders]
    while waiting:
        parent, folder = waiting.pop()
        for _, child, is_package in pkgutil.iter_modules([folder]):
            if child in ("tests", "test", "conftest", "setup", "__main__"):
                continue
            waiting += [(f"{parent}.{child}", str(Path(folder, child)))] if is_package else []
            files = Path(folder).glob(f"{child}/__init__.*" if is_package else f"{child}.*")
            for file in (one for one in files if one.suffix in (".py", ".so", ".pyd")):
                content = file.read_bytes()
                if definition.search(content) if file.suffix == ".py" else name.encode() in content:
                    yield f"{parent}.{child}"
    yield package


def new_parameters(stored: Stored) -> list[str]:
    """Those that the constructor keeps under their own names, and that the object lacks."""
    instance = stored.instance
    # A library's own `save` lists what it keeps in other files.
    lists = (value for name, value in stored.state.items() if str(name).startswith("__"))
    elsewhere = [name for value in lists if isinstance(value, list) for name in value]
    return [
        name
        for name, parameter in parameters_of(type(instance)).items()
        if parameter.default is not parameter.empty and hasattr(instance, "__dict__")
        if name not in (*vars(instance), *elsewhere) and not hasattr(type(instance), name)
        if hasattr(instance, "get_params") or _is_always_kept(type(instance), name)
    ]


def ignored_keys(stored: Stored) -> dict[str, str]:
    """Return `{new: old}` for the keys that its `__setstate__` now looks for under other names."""
    keys = (
        old for old in stored.state if isinstance(old, str) and is_third_partys(stored.instance)
    )
    found = {successor_of(old, stored.instance): old for old in keys}
    return {new: old for new, old in found.items() if new and new not in stored.state}


def _is_always_kept(value_class: type, name: str) -> bool:
    tree = _tree_of(inspect.unwrap(value_class.__init__))  # type: ignore[misc]
    body = getattr(tree.body[0], "body", []) if tree.body else []
    return any(getattr(value, "id", "") == name for value in _assigned(body, name))


def values_for(stored: Stored, name: str) -> list[str]:
    value_class = type(stored.instance)
    bare = name.strip("_")
    found = [item(old) for old in stored.state if old != name and old.strip("_") == bare]
    if name.startswith("__"):  # a key for `__setstate__`, which has gained a prefix or is new
        found += [*(item(old) for old in stored.state if name.endswith(old[1:])), "None"]
    parameter = parameters_of(value_class).get(name) or parameters_of(value_class).get(bare)
    if parameter and parameter.default is not parameter.empty:
        signature = f"inspect.signature(type(state.instance)).parameters[{literal(parameter.name)}]"
        is_infinite = type(parameter.default) is float and not literal(parameter.default)
        other = f'float("{parameter.default}")' if is_infinite else f"{signature}.default"
        found.append(literal(parameter.default) or other)
    trees = [_tree_of(base) for base in value_class.__mro__ if not is_standard(package_of(base))]
    values = (value for tree in trees for value in _assigned(ast.walk(tree), name))
    found += sorted(
        filter(None, (_over_state(value, stored) for value in values)), key=_is_constant
    )
    found += [item(old) for old in difflib.get_close_matches(name, list(stored.state), 2, 0.75)]
    if not is_third_partys(stored.instance):  # a library's compiled code may crash on a wild guess
        kept = {one for base in value_class.__mro__ for one in attributes_set_by(base)}
        found += [item(old) for old in stored.state if old not in kept][:_MOST_WORDS]
    if parameter:
        found += ["None", "False", "True", "0", "1", *_words_near(trees, parameter.name)]
    elif {"True", "False"} & {*found} or re.match(r"(has|is|use)_", bare):
        found += ["False", "True"]
    return [text for text in dict.fromkeys(found) if text != item(name)]


def _is_constant(text: str) -> bool:
    return "state" not in text


@functools.lru_cache(maxsize=None)
def _tree_of(definition: Any) -> ast.Module:
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(definition)))
    except (OSError, TypeError, SyntaxError):
        return ast.parse("")


def _assigned(nodes: Any, name: str) -> Iterator[ast.expr]:
    for node in nodes:
        targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
        is_set = any(_is_of_self(target) and target.attr == name for target in targets)
        if is_set and isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            yield node.value


def _is_of_self(node: Any) -> bool:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self"


def _over_state(value: ast.expr, stored: Stored) -> str:
    """Return the library's own expression over the stored attributes, if those are all it reads."""

    def read(name: str) -> ast.AST:
        own = next((old for old in (name, f"_{name}", f"{name}_") if old in stored.state), None)
        if own is None:
            raise LookupError(name)
        return ast.parse(item(own), mode="eval").body

    class Rewriter(ast.NodeTransformer):
        def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
            if node.attr.startswith("fit"):
                raise LookupError(node.attr)
            return read(node.attr) if _is_of_self(node) else self.generic_visit(node)

        def visit_Name(self, node: ast.Name) -> ast.AST:
            return node if node.id in _PURE_NAMES else read(node.id)

    with contextlib.suppress(LookupError, ValueError):
        if sys.version_info >= (3, 9):
            return ast.unparse(Rewriter().visit(copy.deepcopy(value))).replace("'", '"')
        return literal(ast.literal_eval(value))
    return ""


def _words_near(trees: list[ast.Module], name: str) -> list[str]:
    """The strings that the class compares a parameter with."""
    found = [
        literal(value)
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare)
        if name in (getattr(node.left, "attr", ""), getattr(node.left, "id", ""))
        for part in ast.walk(node)
        for value in (one for _, one in ast.iter_fields(part))
        if isinstance(value, str) and type(part).__name__ in ("Constant", "Str")
    ]
    return list(dict.fromkeys(found))[:_MOST_WORDS]


def constructions(group: Sequence[Stored]) -> list[str]:
    """Return calls that may build the objects again from what they stored."""
    stored = group[0]
    state, parameters = stored.state, parameters_of(type(stored.instance))
    known = {
        name: item(old)
        for name in parameters
        for old in (f"{name}_", f"_{name}", name)
        if old in state
    }
    required = {name for name, one in parameters.items() if one.default is one.empty}
    found = []
    if parameters and required <= known.keys() and known:
        numbers = [item(name) for name, value in state.items() if isinstance(value, float)]
        others = ({name: one} for name in parameters if name not in known for one in numbers)
        choices = [
            known,
            {name: known[name] for name in required},
            *({**known, **o} for o in others),
        ]
        found = [", ".join(f"{n}={text}" for n, text in one.items()) for one in choices if one]
        found = [text for text in found if all(_keeps_what_it_learned(one, text) for one in group)]
    if not parameters:
        inner = [
            f"**{item(name)}" for name, value in state.items() if type(value) is dict and value
        ]
        found = [*inner[:1], "**state"]
    calls = [f"type(state.instance)({arguments})" for arguments in dict.fromkeys(found)]
    calls += _other_constructors(stored)
    return [*calls, "dict(state)"]  # the last, for a class that no longer has slots


def _other_constructors(stored: Stored) -> Iterator[str]:
    """Calls of the class methods that take just what it stored."""
    for name, member in inspect.getmembers(type(stored.instance), inspect.ismethod):
        with contextlib.suppress(TypeError, ValueError):
            if stored.state and inspect.signature(member).parameters.keys() == stored.state.keys():
                yield f"type(state.instance).{name}(**state)"


def _keeps_what_it_learned(stored: Stored, arguments: str) -> bool:
    """No output may reach this object, and so none would show that it starts again from nothing."""
    given = eval(f"dict({arguments})", {"state": stored.state})
    rest = {n: v for n, v in stored.state.items() if not any(v is one for one in given.values())}
    learns = any(hasattr(stored.instance, name) for name in ("learn_one", "update", "partial_fit"))
    is_fitted = any(str(name).endswith("_") for name in rest)
    if any(hasattr(one, "shape") for one in given.values()) and not (learns or is_fitted):
        return True  # the rest follows from its data
    try:
        new = type(stored.instance)(**given)
        return all(pickle.dumps(getattr(new, n)) == pickle.dumps(v) for n, v in rest.items())
    except Exception:
        return False


def subclasses_with(stored: Stored, member: str) -> list[str]:
    """A class may have been split. Return its subclasses that have the member, as `new_homes`."""
    own = type(stored.instance)
    found = (one for one in own.__subclasses__() if one.__module__ == own.__module__)
    return [f"{one.__module__}:{one.__qualname__}" for one in found if hasattr(one, member)]
