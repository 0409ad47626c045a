"""Write a checkpoint in the reader's own layout, which the default `torch.load` accepts."""

from __future__ import annotations

import contextlib
import glob
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterator

from crossload.libraries.lightning import trainers
from crossload.libraries.lightning.trainers import VERSION_KEY
from crossload.libraries.lightning.training import HYPERPARAMETERS, code_in
from crossload.libraries.torch import copies
from crossload.libraries.torch.conversion import Conversion
from crossload.plugin import Change, Migrated, NotMigratable
from crossload.portable.pickled.migration import Migration
from crossload.portable.protocol import PYTHON

_TRUST = "If you trust the file, load it with weights_only=False."


def migrate(module_class: Any, source: Path, target: Path) -> Migrated:
    import torch

    upgrades = getattr(trainers.package_for(module_class).utilities, "migration", None)
    moved: list[Change] = []
    with getattr(upgrades, "pl_legacy_patch", contextlib.nullcontext)():
        checkpoint = copies.upgraded(Migration(source, None, PYTHON), moved)
    for name in code_in(checkpoint.get(HYPERPARAMETERS, {}), HYPERPARAMETERS):
        raise NotMigratable(f"{name} is code, for which no plain value can stand", _TRUST)
    changes = [_without_types(change) for change in moved]
    changes += _callbacks_by_name(checkpoint)
    if hasattr(upgrades, "migrate_checkpoint"):
        changes += _upgrade(upgrades, checkpoint)
    advice = []
    for key, value in checkpoint.items():
        conversion = Conversion()
        checkpoint[key] = conversion.convert(value, str(key))
        for name, kind in conversion.left.items():
            raise NotMigratable(f"{name} is a {kind}, which the default torch.load refuses", _TRUST)
        found, types = conversion.changes(), [f"{glob.escape(str(key))}.*(type)"]
        if found and str(key).endswith(HYPERPARAMETERS):  # a data module has them too
            # A constructor is given these, and no sample shows all that it does with them.
            changes += [Change(change.text, alters_training=True, fields=types) for change in found]
            advice.append(f"check that your code takes the converted {key}")
        else:
            changes += [replace(change, fields=types) for change in found]
    torch.save(checkpoint, str(target))
    return Migrated(changes, advice)


def _without_types(change: Change) -> Change:
    """A path of another system is made plain below, which decides how much that matters."""
    return replace(change, fields=[name for name in change.fields if "(type)" not in name])


def _upgrade(upgrades: Any, checkpoint: dict[str, Any]) -> Iterator[Change]:
    version = checkpoint[VERSION_KEY]
    has_loops = "loops" in checkpoint
    _, applied = upgrades.migrate_checkpoint(checkpoint)
    if applied:
        yield Change(f"Lightning upgraded the layout of {version}, as of {', '.join(applied)}")
    if "loops" in checkpoint and not has_loops:
        # Lightning's upgrade sets the count of completed epochs, and its Trainer reads another.
        for counts in checkpoint["loops"]["fit_loop"]["epoch_progress"].values():
            counts.update(dict.fromkeys(counts, checkpoint["epoch"]))
        yield Change(f"the loop's counters now say that {checkpoint['epoch']} epochs are done")


def _callbacks_by_name(checkpoint: dict[str, Any]) -> Iterator[Change]:
    """Before 1.5, the key of a callback's state is its class, which `torch.load` now refuses."""
    states = checkpoint.get("callbacks") or {}
    for key in [key for key in states if isinstance(key, type)]:
        states[key.__name__] = states.pop(key)
        yield Change(
            f"the state of {key.__name__} is now under its name; a callback whose `state_key` "
            "also has its arguments starts anew",
            alters_training=True,
            fields=[f"callbacks.{key.__name__}.(key)"],
        )
