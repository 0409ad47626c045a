"""Rebuild a pickle for this environment, each object through its own library's upgrader."""

from __future__ import annotations

import gc
import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any, Callable, Collection

from crossload.portable import registry
from crossload.portable.errors import NotMigratable, Unreadable, describe_error
from crossload.portable.formats import pickle_graph
from crossload.portable.formats.saved import open_saved
from crossload.portable.objects import Migration, Step, Upgrader, objects_for
from crossload.portable.pickled.parts import children_of
from crossload.portable.pickled.storage import Storage
from crossload.portable.protocol import Change
from crossload.portable.unpickle import Unpickler


def migrate_pickle(
    source: Path, exported: Path, target: Path, writer_python: str, moved: Collection[type] = ()
) -> list[Change]:
    """Write a copy in the source's own format, or raise `NotMigratable`."""
    root, steps, storage = _rebuild(source, exported, writer_python)
    gc.collect()  # the file's own bytes go before the copy's are made
    try:
        storage.dump(root, target)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise NotMigratable(f"it cannot be pickled again ({describe_error(error)})") from None
    return _changes(root, steps, moved)


def _rebuild(source: Path, exported: Path, writer_python: str) -> tuple[Any, list[Step], Storage]:
    failure: Exception | None = None
    with source.open("rb") as stream, open_saved(stream) as file:
        migration, storage = Migration(file, exported), Storage.of(file)
        try:
            unpickler = _UpgradingUnpickler(writer_python, migration)
            root = unpickler.unpickle(file.graphs[""]())
            for upgrader in unpickler.upgraders.values():
                upgrader.finish(root)
        except Unreadable as error:
            failure = NotMigratable(f"a part of it cannot be rebuilt: {error}")
        except Exception as error:  # `open_saved` would blame the file for it
            failure = error
    if failure:
        raise failure
    return root, migration.steps, storage


class _UpgradingUnpickler(Unpickler):
    def __init__(self, writer_python: str, migration: Migration) -> None:
        super().__init__(writer_python)
        modules = {name.module for name in migration.file.names()}
        named = (registry.objects_of(module.partition(".")[0]) for module in sorted(modules))
        self.upgraders = {o: o.upgrader(migration) for o in dict.fromkeys(filter(None, named))}
        self._migration = migration

    def _asked_about(self, owner: Any) -> list[Upgrader]:
        """Any upgrader may take an object of numpy, scipy or the user."""
        if owner and owner not in self.upgraders:  # only a user's subclass names the library
            self.upgraders[owner] = owner.upgrader(self._migration)
        return [self.upgraders[owner]] if owner else list(self.upgraders.values())

    def find_class(self, module: str, name: str) -> Any:
        for upgrader in self._asked_about(registry.objects_of(module.partition(".")[0])):
            found = upgrader.find_class(module, name)
            if found is not None:
                return found
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError) as error:
            problem = f"the reader has no {module}.{name} ({describe_error(error)})"
            if registry.objects_of(module.partition(".")[0]):
                raise NotMigratable(problem) from None
            advice = f"Install it there. If it has moved, give --rename {module}.{name}=NEW_NAME."
            raise NotMigratable(problem, advice) from None

    def rebuild(self, node: pickle_graph.Call, unpickle: Callable[[Any], Any]) -> Any:
        for upgrader in self._asked_about(registry.objects_of(node.name.partition(".")[0])):
            made = upgrader.rebuild(node, unpickle)
            if made is not NotImplemented:
                return made
        return NotImplemented

    def set_state(self, made: Any, state: Any) -> None:
        if not any(one.set_state(made, state) for one in self._asked_about(objects_for(made))):
            super().set_state(made, state)


def _changes(root: Any, steps: list[Step], moved: Collection[type]) -> list[Change]:
    """One change for each text, with the paths that its objects have in the original."""
    by_object = defaultdict(list)
    for step in steps:
        by_object[id(step.target)].append(step)
    renames: dict[str, dict[str, str]] = {step.text: {} for step in steps}
    restated: dict[str, list[str]] = {step.text: [] for step in steps}

    def visit(value: Any, old: str, new: str, parents: tuple[int, ...]) -> None:
        inside = None if id(value) in parents else children_of(value, is_root=value is root)
        first_names: dict[str, str] = {}
        for step in by_object.get(id(value), ()):
            restated[step.text] += [old + first_names.get(name, name) for name in step.restated]
            for before, after in step.renamed.items():
                first_names[after] = first_names.pop(before, before)
                renames[step.text][old + first_names[after]] = new + after
        if type(value) in moved:
            restated.setdefault("", []).append(f"{old}(class)")
        for key, child in (inside or {}).items():
            old_name = first_names.get(str(key), key)
            visit(child, f"{old}{old_name}.", f"{new}{key}.", (*parents, id(value)))

    visit(root, "", "", ())
    # Of two renames of one part, the later has its last name.
    last = {old: text for text in renames for old in renames[text]}
    return [
        Change(
            text,
            renames={old: new for old, new in renames.get(text, {}).items() if last[old] == text},
            restated=restated[text],
        )
        for text in restated
    ]
