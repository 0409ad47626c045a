"""Write a copy of a pickle for this environment, and list what the steps changed in it."""

from __future__ import annotations

import gc
import pickle
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, Collection, Mapping

from crossload.portable.errors import NotMigratable, Unreadable, describe_error
from crossload.portable.formats.saved import open_saved
from crossload.portable.pickled.parts import children_of
from crossload.portable.pickled.storage import PickleFormat
from crossload.portable.protocol import Change
from crossload.portable.unpickle import Upgrade


def migrate_pickle(
    source: Path,
    exported: Path,
    target: Path,
    writer_python: str,
    moved: Collection[type] = (),
    releases: Mapping[str, str] | None = None,
) -> list[Change]:
    """Write a copy in the source's own format, or raise `NotMigratable`."""
    root, changes, storage = upgraded(source, exported, writer_python, moved, releases)
    gc.collect()  # the file's own bytes go before the copy's are made
    try:
        storage.dump(root, target)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise NotMigratable(f"it cannot be pickled again ({describe_error(error)})") from None
    return changes


def upgraded(
    source: Path,
    exported: Path | None,
    writer_python: str,
    moved: Collection[type] = (),
    releases: Mapping[str, str] | None = None,
) -> tuple[Any, list[Change], PickleFormat]:
    """Return a file's object after the steps. `releases` are the writer's, by package."""
    with source.open("rb") as stream, open_saved(stream) as file:
        storage = PickleFormat.of(file)
        try:
            upgrade = Upgrade(writer_python, file=file, exported=exported, releases=releases)
            root = upgrade.unpickle(file.graphs[""]())
            return root, _changes(root, upgrade.records, moved), storage
        except Unreadable as error:
            failure: Exception = NotMigratable(f"a part of it cannot be rebuilt: {error}")
        except Exception as error:  # `open_saved` would blame the file for it
            failure = error
    raise failure


def _changes(root: Any, records: list[tuple[Any, Change]], moved: Collection[type]) -> list[Change]:
    """One change for each text, with the paths that its objects have in the original."""
    by_object = defaultdict(list)
    for target, change in records:
        by_object[id(target)].append(change)
    last = {change.text: change for _, change in records}
    renames: dict[str, dict[str, str]] = defaultdict(dict)
    converted: dict[str, list[str]] = {text: [] for text in last}

    def visit(value: Any, old: str, new: str, parents: tuple[int, ...]) -> None:
        inside = None if id(value) in parents else children_of(value, is_root=value is root)
        old_names: dict[str, str] = {}
        for change in by_object.get(id(value), ()):
            converted[change.text] += [old + old_names.get(name, name) for name in change.converted]
            for before, after in change.renames.items():
                old_names[after] = before
                renames[change.text][old + before] = new + after
        if type(value) in moved:
            converted.setdefault("", []).append(f"{old}(class)")
        for key, child in (inside or {}).items():
            old_name = old_names.get(str(key), key)
            visit(child, f"{old}{old_name}.", f"{new}{key}.", (*parents, id(value)))

    visit(root, "", "", ())
    return [
        replace(last.get(text, Change(text)), renames=renames[text], converted=paths)
        for text, paths in converted.items()
    ]
