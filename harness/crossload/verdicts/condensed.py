"""Condense a snapshot for a record, and the reader's in the same way, so that like meets like.

Records keep the result for good. Each level adds to the one before:

0. Large plain values become digests, and so does text that may be a path or a secret.
1. Numbered parts, such as the trees of a forest, become one group.
2. Large objects become digests too.
3. All parameters become one group, and so do all fields.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec.structs import astuple, replace

from crossload.portable.protocol import Change
from crossload.portable.snapshot.shrinking import GROUP, group_of
from crossload.storage import text_digest
from crossload.verdicts.snapshots import Resumed, Snapshot, Tensor

LEVELS = range(4)
#: The parts of a snapshot that this changes.
PARTS = ("parameters", "fields", "attributes", "stored", "internal", "resume", "condensed")
_LARGE, _LARGE_OBJECT, _SMALLEST_GROUP = 2000, 300, 32
_PRIVATE_TEXT = re.compile(r".{20}|.*[/\\]", re.DOTALL)
_PRIVATE_NAME = re.compile(r"passw|secret|token(?![i_s])|api_?key|credential", re.IGNORECASE)
_PLAIN = {"array", "deque", "dict", "digest", "float", "int", "set", "str"}
#: The keys of a node that hold other values. Those of a function's are compared with a tolerance.
_VALUES, _NAMED = ("items", "value", "self"), ("state", "inherited", "captured", "body")


def condensed(snapshot: Snapshot, level: int) -> Snapshot:
    def fields(found: dict[str, Any] | None) -> Any:
        return found and _grouped_fields(_named(found, level), level)

    parameters = snapshot.parameters or []
    rename = _grouping((tensor.name for tensor in parameters), level)
    rename_field = _grouping(snapshot.fields or (), level)
    return replace(
        snapshot,
        condensed=level,
        parameters=snapshot.parameters and _grouped_tensors(parameters, rename),
        fields=fields(snapshot.fields),
        attributes=fields(snapshot.attributes),
        stored=fields(snapshot.stored),
        defaults=_named(snapshot.defaults, level),
        # No group counts as retired.
        internal={
            rename_field(n): used and n == rename_field(n) for n, used in snapshot.internal.items()
        },
        resume=snapshot.resume
        and Resumed(*(n and sorted(set(map(rename, n))) for n in astuple(snapshot.resume))),
        changes=[*snapshot.changes, *(_grouped_changes(snapshot.changes) if level else ())],
    )


def _named(values: Mapping[str, Any], level: int) -> dict[str, Any]:
    return {
        name: _digest(value)
        if isinstance(value, str) and _PRIVATE_NAME.search(name)
        else _value(value, level)
        for name, value in values.items()
    }


def _value(value: Any, level: int) -> Any:
    if isinstance(value, str):
        return _digest(value) if _PRIVATE_TEXT.match(value) else value
    if not isinstance(value, list | dict):
        return value
    kind = value["type"] if isinstance(value, dict) else "list"
    if kind in ("path", "str"):
        return _digest(value)
    if kind != "cache" and (level >= 2 or _is_plain(value)):
        text = _canonical(value)
        if len(text) > (_LARGE_OBJECT if level >= 2 else _LARGE) and '"function"' not in text:
            return _digest(value, text)
    if isinstance(value, list):
        return [_value(item, level) for item in value]
    node = {**value, **{key: _named(value[key], level) for key in _NAMED if key in value}}
    if kind == "dict":
        items = _named(value["items"], level).items()
        return {**node, "items": {_key(key): item for key, item in items}}
    if kind == "array" and not value["dtype"].startswith(("float", "int", "uint", "bool")):
        node.update({"preview": "..."} if "preview" in node else {})
    return {**node, **{key: _value(value[key], level) for key in _VALUES if key in value}}


def _key(key: str) -> str:
    return json.dumps(text_digest(key)) if "/" in key or "\\\\" in key else key


def _is_plain(value: Any) -> bool:
    """Whether nothing but equality decides about it."""
    if isinstance(value, list):
        return all(map(_is_plain, value))
    if not isinstance(value, dict):
        return True
    items: Any = value.get("items")
    inside = list(items.values()) if value["type"] == "dict" else items
    return value["type"] in _PLAIN and "state" not in value and _is_plain(inside)


def _canonical(value: Any) -> str:
    def plain(item: Any) -> Any:
        if isinstance(item, list):
            return list(map(plain, item))
        if type(item) is float and item.is_integer() and str(item) != "-0.0":
            return int(item)
        if not isinstance(item, dict):
            return item
        node = {key: plain(inner) for key, inner in item.items()}
        if item.get("type") == "array":
            node.pop("preview", None)
        if item.get("type") == "object":
            node.pop("inherited", None)
        return {**node, "ordered": list(item["items"])} if item.get("ordered") is True else node

    return json.dumps(plain(value), sort_keys=True)


def _digest(value: Any, text: str = "") -> dict[str, str]:
    found = text_digest(text or _canonical(value))
    return {"type": "digest", "sha256": found, "text": f"a value with the digest {found[:12]}"}


def _grouping(names: Iterable[str], level: int) -> Callable[[str], str]:
    if level in (0, 3):
        return (lambda name: GROUP) if level else str
    sizes = Counter(map(group_of, names))
    return lambda name: group if sizes[group := group_of(name)] >= _SMALLEST_GROUP else name


def _numbers_in(name: str, group: str) -> Any:
    """What tells a member from the others, even after its group was renamed."""
    return name if group == GROUP else [part for part in name.split(".") if part.isdecimal()]


def _grouped_tensors(tensors: list[Tensor], rename: Callable[[str], str]) -> list[Tensor]:
    groups: dict[str | int, list[Tensor]] = defaultdict(list)
    for place, tensor in enumerate(tensors):
        name = rename(tensor.name)
        groups[place if name == tensor.name else name].append(tensor)
    found = []
    for group, members in groups.items():
        if isinstance(group, int):
            found += members
            continue
        facts = [
            [_numbers_in(t.name, group), t.dtype, t.shape, t.form, t.digest]
            + ([] if t.library == "numpy" else [t.alias])  # as ties are compared
            for t in members
        ]
        size, digest = sum(one.size for one in members), text_digest(json.dumps(facts))
        found.append(Tensor(group, "group", "arrays", [len(members)], 0, size, digest=digest))
    return found


def _grouped_fields(fields: dict[str, Any], level: int) -> dict[str, Any]:
    rename, found = _grouping(fields, level), {}
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, value in fields.items():
        groups[rename(name)][name] = value
    for group, members in groups.items():
        first = next(iter(members.values()))
        places = [_numbers_in(name, group) for name in members]
        if group in members:
            found.update(members)
        elif len(set(map(_canonical, members.values()))) > 1:
            pairs = zip(map(str, places), members.values(), strict=True)
            found[group] = _digest(sorted(map(list, pairs), key=lambda pair: pair[0]))
        elif isinstance(first, dict) and first["type"] == "cache":
            found[group] = first
        else:  # it is compared by the usual rules
            found[group] = [_digest(sorted(places)), first]
    return found


def _grouped_changes(changes: list[Change]) -> list[Change]:
    """What was declared for many members of a group is declared for the group."""

    def common(names: Iterable[str]) -> list[str]:
        sizes = Counter(group for name in set(names) if GROUP in (group := group_of(name)))
        return [group for group, size in sizes.items() if size >= _SMALLEST_GROUP]

    renames = {old: new for change in changes for old, new in change.renames.items()}
    new_names = {group_of(old): group_of(new) for old, new in renames.items()}
    found = Change(
        "",
        renames={old: new_names[old] for old in common(renames)},
        converted=common(name for change in changes for name in change.converted),
    )
    patterns = [
        Change(
            "", alters, common(n for c in changes if c.alters_training == alters for n in c.fields)
        )
        for alters in (False, True)
    ]
    return [found, *patterns] if changes else []
