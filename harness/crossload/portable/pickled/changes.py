"""List what the steps changed in a pickle, with the paths that the comparison uses."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any, Collection

from crossload.portable.pickled.calls import is_called
from crossload.portable.pickled.parts import children_of, contents_of
from crossload.portable.protocol import Change
from crossload.portable.third_party.membership import is_third_partys
from crossload.portable.unpickle import Upgrade

_MOST_VISITS = 8


def changes_in(root: Any, upgrade: Upgrade, moved: Collection[type]) -> list[Change]:
    """One change for each text, with the paths that its objects have in the original."""
    by_object = defaultdict(list)
    for target, change in upgrade.records:
        by_object[id(target)].append(change)
    by_object.pop(id(None), None)
    last = {change.text: change for _, change in upgrade.records}
    renames: dict[str, dict[str, str]] = defaultdict(dict)
    converted: dict[str, list[str]] = {text: [] for text in last}
    whole = {id(target) for target, change in upgrade.records if "" in change.converted}
    watched = upgrade.untrusted | whole
    visits: dict[int, int] = defaultdict(int)

    def visit(value: Any, old: str, new: str, parents: tuple[int, ...], has_outputs: bool) -> None:
        visits[id(value)] += is_third_partys(value)
        if id(value) in parents or visits[id(value)] > _MOST_VISITS:
            return
        inside = children_of(value, is_root=value is root)
        has_outputs = has_outputs or (bool(watched) and is_called(value))
        # Where no output could show a wrong step, public values must still match.
        is_excused = has_outputs or id(value) not in upgrade.untrusted
        old_names: dict[str, str] = {}
        for change in by_object.get(id(value), ()):
            names = [n for n in change.converted if is_excused or n[:1] in ("_", "(")]
            paths = [old + old_names.get(name, name) if name else old[:-1] for name in names]
            converted[change.text] += paths
            for before, after in change.renames.items():
                old_names[after] = before
                renames[change.text][old + before] = new + after
        if type(value) in (*moved, *upgrade.renamed) or id(type(value)) in whole:
            converted.setdefault("", []).append(f"{old}(class)")
        for key, child in (inside or {}).items():
            old_name = old_names.get(str(key), key)
            visit(child, f"{old}{old_name}.", f"{new}{key}.", (*parents, id(value)), has_outputs)
        if inside is None and watched and has_outputs:  # it is compared as one value
            parts = (part for one in contents_of(value) for part in (one, type(one)))
            if any(id(part) in watched for part in parts):
                converted.setdefault("", []).append(old[:-1] or "(value)")

    visit(root, "", "", (), False)
    return [
        replace(last.get(text, Change(text)), renames=renames[text], converted=paths)
        for text, paths in converted.items()
    ]
