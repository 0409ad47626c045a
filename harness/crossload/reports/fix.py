"""The code that old files need: a `__setstate__` for each class whose saved state has changed."""

import ast
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from crossload.portable.protocol import ClassSource, StateChange
from crossload.portable.repairs.stored import item, literal
from crossload.reports.state import Change, changes_of, in_repository
from crossload.reports.summary import as_text
from crossload.results import Results

_USED = re.compile(r'state(?:\[|\.pop\()"(\w+)"')
_ASSUMED = "  # its default: check that old models behaved so"
_BY_HAND = {
    StateChange.MISSING: "No value was found that suits every old file. Set it in `__setstate__`",
    StateChange.WRONG_VALUE: "Correct the `__setstate__`, or the class's default, that sets it",
    StateChange.OTHER_VALUE: "Old files cannot be told from new ones. Store the new value under "
    "another name, and convert the old one in `__setstate__`",
    StateChange.DEFAULT: "Old files keep their value, so there is nothing to convert. Undo it",
    StateChange.DROPPED: "Take it out of the state in `__setstate__`",
    StateChange.MOVED: "Keep a class under its old name",
}


@dataclass
class Fixes:
    #: Python source, with a comment that says where each part goes.
    parts: list[str] = field(default_factory=list)
    #: Whether that answers every break.
    is_complete: bool = True


@dataclass(frozen=True)
class _Assignment:
    attribute: str
    expression: str
    #: What the file must have for it to apply.
    needs: tuple[str, ...]
    remark: str

    @property
    def lines(self) -> list[str]:
        name = literal(self.attribute)
        if not self.needs:
            return [f"state.setdefault({name}, {self.expression}){self.remark}"]
        tests = [f"{name} not in state", *(f"{literal(other)} in state" for other in self.needs)]
        return [f"if {' and '.join(tests)}:", f"    {item(self.attribute)} = {self.expression}"]


def fixes_for(results: Results, *, with_known: bool) -> Fixes:
    by_class: dict[str, tuple[ClassSource, list[_Assignment]]] = {}
    fixes, notes = Fixes(), []
    for change in changes_of(results):
        one = change.first
        is_wanted = change.is_new_break or (
            with_known and one.kind in _BY_HAND and one.kind != StateChange.DROPPED
        )
        # A private attribute may be why the answers differ.
        is_suspect = one.kind == StateChange.MISSING and not change.is_known
        if not (is_wanted or (is_suspect and any(cell.finding for _, cell in change.seen))):
            continue
        if one.kind == StateChange.MOVED and one.after:
            notes.append(
                f"# In the module {one.before}, which old files name:\n"
                f"from {one.after} import {one.owner.short_name}  # noqa: F401"
            )
        elif placed := _assignments(change):
            for source, assignment in placed:
                by_class.setdefault(source.name, (source, []))[1].append(assignment)
        elif is_wanted:
            fixes.is_complete = False
            text = (
                f"No fix for {one.owner.short_name}: {change.text}. {_BY_HAND[one.kind]}, or "
                "approve the change with `crossload accept --reason`."
            )
            notes.append("\n".join(f"# {line}" for line in textwrap.wrap(as_text(text), 98)))
    for source, assignments in by_class.values():
        method = _method(
            source, assignments, has_fixed_base=not by_class.keys().isdisjoint(source.bases)
        )
        where = "in place of its own" if source.setstate else "add"
        fixes.parts.append(
            f"# {in_repository(source.file, Path())}, class {source.short_name}: {where}\n"
            + textwrap.indent(method, "    ")
        )
    fixes.parts += notes
    return fixes


def _assignments(change: Change) -> list[tuple[ClassSource, _Assignment]]:
    """In the class that sets it, if one expression suits all its subclasses; else in each."""
    seen = change.decisive
    if common := _assignment(seen):
        # A subclass that inherits a `__setstate__` may come after the class that has it.
        return [(min((one.owner for one in seen), key=lambda s: not s.inherits_setstate), common)]
    holders = {one.holder.name: one.holder for one in seen}
    each = {name: _assignment([one for one in seen if one.holder.name == name]) for name in holders}
    return [(holders[name], one) for name, one in each.items() if one and all(each.values())]


def _assignment(seen: list[StateChange]) -> _Assignment | None:
    """The first expression that gave the right value in every file."""
    for expression in seen[0].fixes:
        if all(expression in one.fixes for one in seen):
            marks = [m for m in seen[0].fitted_marks if all(m in one.fitted_marks for one in seen)]
            used = _USED.findall(expression)
            is_guarded = expression.startswith("state.pop") or not {*marks}.isdisjoint(used)
            needs = (*dict.fromkeys([*used, *marks[: not is_guarded]]),)
            # The case's rows may not reach what a new parameter does.
            is_assumed = any(one.is_used and one.before == one.after for one in seen)
            return _Assignment(seen[0].attribute, expression, needs, _ASSUMED * is_assumed)
    return None


def _method(source: ClassSource, assignments: list[_Assignment], *, has_fixed_base: bool) -> str:
    lines = [line for one in _in_order(assignments) for line in one.lines]
    if not source.setstate:
        has_base = source.inherits_setstate or has_fixed_base
        last = "super().__setstate__(state)" if has_base else "self.__dict__.update(state)"
        body = ["state = dict(state)", *lines, last]
        if source.has_slots:
            body[0] = "state = {**(state[0] or {}), **state[1]} if type(state) is tuple else state"
        if source.has_slots and not has_base:
            body[-1:] = ["for name in state:", "    object.__setattr__(self, name, state[name])"]
        return "\n".join(["def __setstate__(self, state):", *(f"    {line}" for line in body)])
    method = ast.parse(source.setstate).body[0]
    assert isinstance(method, ast.FunctionDef)
    name, own = method.args.args[-1].arg, source.setstate.rstrip().splitlines()
    # After what it already converts, which is older; before the state is put to use.
    uses = (
        line
        for line in method.body
        if re.search(r"__setstate__|__dict__|setattr|vars\(|self\.", ast.unparse(line))
        and not isinstance(getattr(line, "value", None), ast.Constant)
    )
    place = next(uses, method.body[-1])
    added = [" " * place.col_offset + re.sub(r'(?<!")\bstate\b', name, line) for line in lines]
    return "\n".join([*own[: place.lineno - 1], *added, *own[place.lineno - 1 :]])


def _in_order(assignments: list[_Assignment]) -> Iterator[_Assignment]:
    """Each after those whose attributes it needs."""
    left = list(assignments)
    while left:
        names = {one.attribute for one in left}
        ready = next((one for one in left if names.isdisjoint(one.needs)), left[0])
        left.remove(ready)
        yield ready
