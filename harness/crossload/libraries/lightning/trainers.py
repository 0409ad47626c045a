"""Make and run a Trainer in the same way in every release, of either package."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
from pathlib import Path
from typing import Any

#: Under each name that a release has had for it: no output, no files and no validation.
_QUIET: dict[str, Any] = {
    **dict.fromkeys(("logger", "enable_checkpointing", "checkpoint_callback"), False),
    **dict.fromkeys(("enable_progress_bar", "enable_model_summary"), False),
    **dict.fromkeys(("progress_bar_refresh_rate", "num_sanity_val_steps"), 0),
    "weights_summary": None,
}
#: Releases that have both names warn about the older.
_SUPERSEDED = {
    "checkpoint_callback": "enable_checkpointing",
    "progress_bar_refresh_rate": "enable_progress_bar",
    "weights_summary": "enable_model_summary",
}

#: The key under which a checkpoint of either package states its version.
VERSION_KEY = "pytorch-lightning_version"


def package_for(module_class: type | None = None) -> Any:
    """The package that the class builds on, or else the one that is installed."""
    roots = {base.__module__.partition(".")[0] for base in getattr(module_class, "__mro__", ())}
    if "lightning" not in roots and importlib.util.find_spec("pytorch_lightning"):
        return importlib.import_module("pytorch_lightning")
    return importlib.import_module("lightning.pytorch")


def fit(module: Any, data: Any, checkpoint: Path | None = None, **options: Any) -> Any:
    """Return the Trainer, which ran on the CPU. It resumes from `checkpoint`."""
    trainer_class = package_for(type(module)).Trainer
    taken = inspect.signature(trainer_class.__init__).parameters
    quiet = {n: v for n, v in _QUIET.items() if n in taken and _SUPERSEDED.get(n) not in taken}
    if "gpus" not in taken:  # from 2.0 on, the default is any GPU
        quiet["accelerator"] = "cpu"
    path = checkpoint and str(checkpoint)
    if "ckpt_path" in inspect.signature(trainer_class.fit).parameters:
        trainer = trainer_class(**{**quiet, **options})
        trainer.fit(module, data, ckpt_path=path)
    else:
        trainer = trainer_class(**{**quiet, **options}, resume_from_checkpoint=path)
        trainer.fit(module, data)
    return trainer


def schedulers_of(trainer: Any) -> list[dict[str, Any]]:
    """Each scheduler with its settings, as releases before 1.6 list them."""
    if hasattr(trainer, "lr_scheduler_configs"):
        return [vars(config) for config in trainer.lr_scheduler_configs]
    return list(trainer.lr_schedulers)
