"""A choice of repairs, and the file of steps that makes them."""

from __future__ import annotations

import re
import textwrap
from typing import Iterator, Mapping, NamedTuple, Sequence

from crossload.portable.repairs.stored import Stored, condition_for, item, literal, parameters_of
from crossload.portable.snapshot.attributes import attributes_set_by

#: In the place of an attribute's name: the whole object, and the home of its class.
WHOLE, HOME = "(object)", "(home)"
_IMPORTS = {"inspect.": "import inspect", "np.": "import numpy as np"}


class Place(NamedTuple):
    """An attribute of a group of objects that are alike."""

    #: The dotted name of their class in the file.
    name: str
    group: int
    attribute: str


#: Python source for the value at each place; "" leaves it alone.
Plan = Mapping[Place, str]


def steps_of(plan: Plan, groups: Mapping[str, Sequence[Sequence[Stored]]]) -> str:
    chosen = {place: text for place, text in plan.items() if text}
    blocks = [_move(place.name, text) for place, text in chosen.items() if place.attribute == HOME]
    for name, group in dict.fromkeys(p[:2] for p in chosen if p.attribute != HOME):
        values = {p.attribute: text for p, text in chosen.items() if p[:2] == (name, group)}
        values.pop(HOME, None)
        members = groups[name][group]
        # A step also runs for subclasses.
        others = [
            other
            for every in groups.values()
            for some in every
            for other in some
            if some is not members and isinstance(other.instance, type(members[0].instance))
        ]
        blocks.append(_repair(name, group, values, condition_for(members, others)))
    return _file(blocks) if blocks else ""


def _file(blocks: list[str]) -> str:
    body = "\n\n\n".join(blocks)
    imports = [
        line for start, line in _IMPORTS.items() if re.search(rf"\b{re.escape(start)}", body)
    ]
    return "\n".join([*imports, "from crossload import step", "", "", body, ""])


def _move(name: str, home: str) -> str:
    module, _, inner = home.partition(":")
    return (
        f'@step({literal(name)}, on="name", text={literal(f"{name} is now {module}.{inner}")})\n'
        f"def find_{_identifier(name)}(module, name, upgrade):\n"
        f"    from {module} import {inner.partition('.')[0]}\n\n"
        f"    return {inner}"
    )


def _repair(name: str, group: int, values: Mapping[str, str], condition: str) -> str:
    text, lines = "", [f"{item(key)} = {value}" for key, value in values.items()]
    if WHOLE in values:
        text, lines = ', text="constructed again from its arguments"', [f"return {values[WHOLE]}"]
    if condition:
        lines = [f"if {condition}:", *(f"    {line}" for line in lines)]
    number = f"_{group + 1}" if group else ""
    return "\n".join(
        [
            f"@step({literal(name)}{text})",
            f"def repair_{_identifier(name)}{number}(state):",
            *(f"    {line}" for line in lines),
        ]
    )


def _identifier(name: str) -> str:
    return (
        re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", re.sub(r".*\.|\W", "", name))
        .lower()
        .strip("_")
    )


def skeleton(stored: Stored, missing: str) -> str:
    """Return the step that the user has to complete. `missing` is what the reader asked for."""
    expected = _expected(stored, missing) if stored.instance is not None else []
    lines = [
        *_comment(f"The file has: {', '.join(sorted(map(str, stored.state))) or 'no attributes'}."),
        *(_comment(f"The reader's class also sets: {', '.join(expected)}.") if expected else ()),
        f"{item(missing)} = ..." if missing else "...",
        "return state  # or an object, which takes its place",
    ]
    if stored.instance is None:
        lines[-1] = "return ...  # an object that takes its place, as the reader has no such class"
    head = [f"@step({literal(stored.name)})", f"def repair_{_identifier(stored.name)}(state):"]
    return _file(["\n".join([*head, *(f"    {line}" for line in lines)])])


def _expected(stored: Stored, missing: str) -> list[str]:
    value_class = type(stored.instance)
    names = {name for base in value_class.__mro__ for name in attributes_set_by(base)}
    first = [missing, *(name for name in parameters_of(value_class) if name in names)]
    return [n for n in dict.fromkeys([*first, *sorted(names)]) if n and n not in stored.state]


def _comment(text: str) -> Iterator[str]:
    lines = textwrap.wrap(ascii(text)[1:-1], 80, max_lines=6, placeholder=" ...")
    return (f"# {line}" for line in lines)
