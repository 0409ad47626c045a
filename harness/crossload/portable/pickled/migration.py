"""Write a copy of a pickle for this environment."""

from __future__ import annotations

import gc
import pickle
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Collection, Mapping

from crossload.portable.errors import NotMigratable, Unreadable, describe_error
from crossload.portable.formats.saved import open_saved
from crossload.portable.pickled.changes import changes_in
from crossload.portable.protocol import WRITE_A_STEP, Change, Migrated
from crossload.portable.repairs.replacements import path_of_bytecode, replace_parts
from crossload.portable.repairs.search import Faults, Found, Search
from crossload.portable.repairs.twins import Twins
from crossload.portable.steps import StepFailed, declared_in
from crossload.portable.unpickle import ForeignBytecode, NoSuchName, Upgrade


@dataclass
class Migration:
    source: Path
    exported: Path | None
    writer_python: str
    #: The classes of `--rename`, the writer's releases by package, and `--set`.
    moved: Collection[type] = ()
    releases: Mapping[str, str] | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    used_settings: list[str] = field(default_factory=list)

    def write(
        self, dump: Callable[[Any], object], rehearse: Callable[[Any], Faults] | None
    ) -> Migrated:
        """Raise `NotMigratable` if there is no copy. With `rehearse`, look for repairs first."""
        found = Search(self._load, rehearse, Twins(self.exported)).run() if rehearse else Found("")
        try:
            with declared_in(found.steps, "the steps that were found"):
                root, changes = self.upgraded()
        except Exception as error:
            if isinstance(error, StepFailed) or not found.skeleton:
                raise
            raise _with_skeleton(error, found) from None
        gc.collect()  # the file's own bytes go before the copy's are made
        try:
            dump(root)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise NotMigratable(f"it cannot be pickled again ({describe_error(error)})") from None
        return Migrated(
            changes,
            used_settings=self.used_settings,
            steps=found.steps,
            skeleton=found.skeleton,
            if_it_fails=found.advice,
        )

    def upgraded(self) -> tuple[Any, list[Change]]:
        """Return the file's object after the steps, and what they changed."""
        upgrades: list[Upgrade] = []
        root = self._load(upgrades)
        return root, changes_in(root, upgrades[0], self.moved)

    def _load(self, upgrades: list[Upgrade]) -> Any:
        with open_saved(self.source) as file:
            graph = file.graphs[""]()
            upgrade = Upgrade(self.writer_python, (), file, self.exported, self.releases)
            upgrades.append(upgrade)
            try:
                self.used_settings = replace_parts(graph, self.settings, upgrade)
                return upgrade.whole(graph)
            except ForeignBytecode as error:
                failure: Exception = _without_source(error, path_of_bytecode(graph, error.node))
            except Unreadable as error:
                failure = NotMigratable(f"a part of it cannot be rebuilt: {error}")
            except Exception as error:  # `open_saved` would blame the file for it
                failure = error
        raise failure


def _without_source(error: ForeignBytecode, path: str) -> NotMigratable:
    replace = f", or replace it with --set '{path}=MODULE:NAME'" if path else ""
    return NotMigratable(
        f"{path or 'a part of it'} cannot be rebuilt: {error}",
        f"Give the source that it was compiled from with --script FILE or --path DIR{replace}.",
    )


def _with_skeleton(error: Exception, found: Found) -> Exception:
    is_absent = isinstance(error, NoSuchName) and error.dotted.partition(".")[0] not in sys.modules
    if is_absent or (isinstance(error, NotMigratable) and not isinstance(error, NoSuchName)):
        return error  # it has advice of its own
    problem = str(error) if isinstance(error, NotMigratable) else describe_error(error)
    first = f"{error.next_step} Or else: " if isinstance(error, NoSuchName) else ""
    refusal = NotMigratable(problem, first + WRITE_A_STEP)
    refusal.steps = found.skeleton
    return refusal
