"""The ways to open a checkpoint: torch's default, its trusted one, and one that upgrades it."""

from __future__ import annotations

import contextlib
import inspect
import os
import pickle
import types
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator

from crossload.plugin import Change
from crossload.portable import registry
from crossload.portable.protocol import PYTHON
from crossload.portable.unpickle import Upgrade

if TYPE_CHECKING:
    from crossload.portable.pickled.migration import Migration

_TRUST = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"
_Base: Any = pickle._Unpickler  # the pure-Python one, whose opcodes can be replaced


def load_default(path: Path) -> Any:
    import torch

    return torch.load(str(path), map_location="cpu")


def load_trusted(path: Path, **options: Any) -> Any:
    import torch

    if "weights_only" in inspect.signature(torch.load).parameters:
        options["weights_only"] = False
    return torch.load(str(path), map_location="cpu", **options)


def load_old(migration: Migration, changes: list[Change]) -> Any:
    """Apply the steps inside torch's own reader, which knows every kind of storage.

    What they changed is added to `changes`.
    """
    from crossload.portable.formats.saved import open_saved

    path = migration.source
    with open_saved(path) as file:
        others = {name.module.partition(".")[0] for name in file.names()} - {"torch"}
        has_code = file.holds_code()
    # Bytecode, --set and some of the other libraries' steps need the unrun pickle.
    if has_code or migration.settings or any(map(registry.objects_of, others)):
        loaded, made = migration.upgraded()
        changes.extend(made)
        return loaded
    upgrade = Upgrade(PYTHON, ["torch"])

    class Unpickler(_Base):  # type: ignore[misc]
        def find_class(self, module: str, name: str) -> Any:
            return upgrade.moved(module, name) or super().find_class(module, name)

        def load_build(self) -> None:
            state = self.stack.pop()
            self.stack[-1] = upgrade.set_state(self.stack[-1], state)

        dispatch = {**_Base.dispatch, pickle.BUILD[0]: load_build}

    module = types.SimpleNamespace(Unpickler=Unpickler, load=pickle.load, __name__="pickle")
    loaded = load_trusted(path, pickle_module=module)
    changes.extend({change.text: change for _, change in upgrade.records}.values())
    return loaded


@contextlib.contextmanager
def trusting(is_trusted: bool = True) -> Iterator[None]:
    """Like `weights_only=False`, which Lightning passes on only from 2.6."""
    is_set_here = is_trusted and _TRUST not in os.environ
    if is_set_here:
        os.environ[_TRUST] = "1"
    try:
        yield
    finally:
        if is_set_here:
            del os.environ[_TRUST]
