"""Write a migrated copy of a checkpoint, and load one as its user would."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import pickle
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Collection, Sequence

from crossload.libraries.torch import components, loading, to_safetensors, training
from crossload.libraries.torch.conversion import Conversion, mapped
from crossload.libraries.torch.plain_data import FlatData, is_scheduler
from crossload.plugin import Change, Migrated, NotMigratable
from crossload.portable.errors import describe_error
from crossload.portable.pickled.storage import PickleFormat

if TYPE_CHECKING:
    from crossload.portable.pickled.migration import Migration

STATE_DICT, SAFETENSORS = "state-dict", "safetensors"

_USE_STATE_DICT = "Try --to state-dict."
_TRUSTED = "load it with `torch.load(path, weights_only=False)`"


def upgraded(migration: Migration, changes: list[Change]) -> Any:
    """Load an original, with its layers and schedulers in this release's form."""
    try:
        model = loading.load_old(migration, changes)
    except (ImportError, AttributeError) as error:
        raise NotMigratable(
            f"the reader lacks a class or a function that it names ({describe_error(error)})",
            "Install it there, give its folder with --reader-path, or if it has moved, "
            "give --rename OLD=NEW.",
        ) from None
    changes += training.upgrade_schedulers(FlatData(model, has_objects=True))
    return model


def write(migration: Migration, target: Path, to: str, devices: Sequence[str] = ()) -> Migrated:
    """`to` is a format, or "" for the file's own."""
    done = _write(migration, target, to, devices)
    return dataclasses.replace(done, used_settings=migration.used_settings)


def _write(migration: Migration, target: Path, to: str, devices: Sequence[str]) -> Migrated:
    changes: list[Change] = []
    model = upgraded(migration, changes)
    data = FlatData(model, has_objects=True)
    modules = components.modules_in(data.stateful)
    changes += _moved_classes(modules, migration.moved)
    if devices:
        changes.append(Change(f"its tensors were on {', '.join(devices)}, and are on the CPU"))
    conversion = Conversion()
    plain = conversion.convert(model, "")
    left = "; ".join(f"{path or 'it'} is {kind}" for path, kind in conversion.left.items())
    if to and left:
        raise NotMigratable(
            f"it holds objects that are no plain data ({left})", "Migrate it without --to."
        )
    if not to and (modules or left):
        # Only a trusted load opens it anyway, so the user's code may as well keep its objects.
        _save(model, target, PickleFormat.at(migration.source).serializer)
        if modules:
            advice = [f"{_TRUSTED}; `--to state-dict` writes a copy that the default load accepts"]
        else:
            advice = [f"{_TRUSTED}, as it holds objects that are no plain data ({left})"]
        return Migrated(changes, advice)
    changes += conversion.changes()
    advice = ["build the module, and give the copy to its `load_state_dict`"] if modules else []
    if to == SAFETENSORS:
        return Migrated([*changes, *to_safetensors.save(plain, target)], advice)
    _save(plain, target)
    return Migrated(changes, advice)


def load(path: Path, to: str, original: Callable[[], Any] | None) -> Any:
    """Load a copy. Its state dicts go into the original's emptied objects, so as to be called.

    `original` is None for one that has no module, optimizer or scheduler.
    """
    if to == SAFETENSORS:
        assert original is not None
        model = original()
        return _restored(to_safetensors.load(path, Conversion().convert(model, "")), model)
    try:
        loaded = loading.load_default(path)
    except pickle.UnpicklingError:
        if to:
            raise
        loaded, conversion = loading.load_trusted(path), Conversion()
        conversion.convert(loaded, "")
        if not conversion.left and not components.modules_in(_stateful(loaded)):
            raise  # it was meant for the default load
    return _restored(loaded, original()) if original and not _stateful(loaded) else loaded


def _save(model: Any, target: Path, serializer: str = "pickle") -> None:
    import torch

    try:
        torch.save(model, str(target), pickle_module=importlib.import_module(serializer))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        problem = f"it cannot be pickled again ({describe_error(error)})"
        raise NotMigratable(problem, _USE_STATE_DICT) from None


def _stateful(model: Any) -> dict[str, Any]:
    return FlatData(model, has_objects=True).stateful


def _restored(plain: Any, original: Any) -> Any:
    import torch

    objects = _stateful(original)

    def restore(state: Any, path: str) -> Any:
        part = objects.get(path)
        if part is None:
            return NotImplemented
        if isinstance(part, torch.nn.Module):
            for tensor in part.state_dict().values():
                with contextlib.suppress(Exception):  # a quantized or a lazy one cannot be filled
                    tensor.fill_(7)
        elif not is_scheduler(part):
            part.state.clear()
        part.load_state_dict(dict(state) if is_scheduler(part) else state)
        return part

    return mapped(plain, restore)


def _moved_classes(modules: dict[str, Any], moved: Collection[type]) -> list[Change]:
    paths = [
        components.join(name, "(class)")
        for path, module in modules.items()
        for name, layer in components.layers_of(module, path)
        if type(layer) in moved
    ]
    return [Change("", converted=paths)] if paths else []
