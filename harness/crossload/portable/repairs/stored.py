"""An object as the file has it, and the conditions that tell it from others of its class."""

from __future__ import annotations

import difflib
import functools
import hashlib
import inspect
import json
import math
from typing import Any, Iterable, Mapping, NamedTuple

_LONGEST_LITERAL = 2000


class Stored(NamedTuple):
    #: The dotted name of its class in the file.
    name: str
    instance: Any
    state: Mapping[str, Any]

    @property
    def shape(self) -> frozenset[tuple[str, bool]]:
        """Fitted and unfitted objects differ in it."""
        return frozenset((name, value is None) for name, value in self.state.items())


def signature_of(class_name: str, state: Mapping[str, Any]) -> str:
    """The same for an object in the writer and for its stored state."""
    plain = {name: literal(value) for name, value in state.items() if "_version" not in name}
    return hashlib.sha256(ascii([class_name, sorted(plain.items())]).encode()).hexdigest()[:16]


def literal(value: Any) -> str:
    """Return Python source for a small plain value, or ""."""
    if type(value) is str:
        text = json.dumps(value, ensure_ascii=False) if value.isprintable() else ascii(value)
    elif (
        value is None
        or type(value) in (bool, int)
        or (type(value) is float and math.isfinite(value))
    ):
        text = repr(value)
    elif type(value) in (list, tuple) and len(value) < _LONGEST_LITERAL:
        items = [literal(item) for item in value]
        form = "[{}]" if type(value) is list else "({},)" if len(items) == 1 else "({})"
        text = form.format(", ".join(items)) if all(items) else ""
    else:
        text = "{}" if type(value) is dict and not value else ""
    return text


def item(name: str) -> str:
    return f"state[{literal(name)}]"


def parameters_of(value_class: Any) -> dict[str, inspect.Parameter]:
    """Those of its constructor that have names."""
    return dict(_parameters_of(value_class))


@functools.lru_cache(maxsize=None)
def _parameters_of(value_class: Any) -> dict[str, inspect.Parameter]:
    try:
        found = list(inspect.signature(value_class.__init__).parameters.values())[1:]
    except (TypeError, ValueError):
        return {}
    return {one.name: one for one in found if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)}


def condition_for(members: Iterable[Stored], others: list[Stored]) -> str:
    """Return a test that `members` pass and `others` fail; "" if none is needed."""
    chosen: list[list[str]] = []
    members = list(members)
    names = {name for one in (*members, *others) for name in one.state}
    facts = [_facts(other, names) for other in others]
    for own in (_facts(member, names) for member in members):
        if any(set(tests) <= own for tests in chosen):
            continue
        tests, left = [], facts
        while left:
            # Having an attribute is the likeliest to hold for other files too.
            ranked = sorted(own, key=lambda test: ("==" in test, len(test), test))
            useful = [test for test in ranked if any(test not in other for other in left)]
            if not useful:
                break
            general = [test for test in useful if "==" not in test] or useful
            tests.append(min(general, key=lambda test: sum(test in other for other in left)))
            left = [other for other in left if tests[-1] in other]
        chosen.append(tests)
    return " or ".join(" and ".join(tests) for tests in chosen) if all(chosen) else ""


def _facts(one: Stored, names: set[str]) -> set[str]:
    found = {f"state.name == {literal(type(one.instance).__name__)}"}
    for name in names:
        value, get = one.state.get(name), f"state.get({literal(name)})"
        if "_version" in name:
            continue
        found.add(f"{get} is None" if value is None else f"{get} is not None")
        if value is not None and literal(value):  # an array in its place would not compare
            found.add(f"repr({get}) == {literal(repr(value))}")
    return found


def likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one.strip("_"), other.strip("_")).ratio()
