"""Resolve the names in a pickle, following those that moved. `sys.modules` is not patched."""

from __future__ import annotations

import importlib
import importlib.util
import os
import pathlib
import sys
from typing import Any, Mapping

#: Tried where the saved name no longer imports: modules or whole names, and where they went.
_MOVED = {
    "cloudpickle.cloudpickle_fast": "cloudpickle.cloudpickle",
    "stable_baselines.ddpg.memory.Memory": "stable_baselines.common.buffers.ReplayBuffer",
    "stable_baselines.deepq.replay_buffer": "stable_baselines.common.buffers",
    "stable_baselines.common.noise": "stable_baselines.ddpg.noise",
    "stable_baselines3.ppo.policies": "stable_baselines3.common.policies",
    "stable_baselines3.common.utils.TrainFreq": "stable_baselines3.common.type_aliases.TrainFreq",
    "torch.storage._TypedStorage": "torch.storage.TypedStorage",
}


def resolve(module: str, name: str, aliases: Mapping[str, Any]) -> Any:
    given = _apply({key.replace(":", "."): value for key, value in aliases.items()}, module, name)
    if given is not None:
        return _import(given) if isinstance(given, str) else given
    if module.partition(".")[0] == "pathlib" and name.endswith("Path"):
        return _path_class(name)
    try:
        return _import(f"{_installed_spelling(module)}:{name}")
    except (ImportError, AttributeError):
        moved = _apply(_MOVED, module, name)
        if moved is None:
            raise
        return _import(moved)


def spaces_package() -> str:
    """The one that the installed stable-baselines works with."""
    for library in ("stable_baselines3", "stable_baselines"):
        if importlib.util.find_spec(library):
            return "gymnasium" if version_of(library) >= (2, 0) and library.endswith("3") else "gym"
    return "gymnasium" if importlib.util.find_spec("gymnasium") else "gym"


def version_of(package: str) -> tuple[int, ...]:
    return tuple(map(int, importlib.import_module(package).__version__.split(".")[:2]))


def _apply(table: Mapping[str, Any], module: str, name: str) -> Any:
    """The entry for the whole name, or else for the longest part of its module."""
    if f"{module}.{name}" in table:
        return table[f"{module}.{name}"]
    parts = module.split(".")
    for length in range(len(parts), 0, -1):
        target = table.get(".".join(parts[:length]))
        if target is not None:
            return ".".join([getattr(target, "__name__", target), *parts[length:]]) + f":{name}"
    return None


def _installed_spelling(module: str) -> str:
    parts = module.split(".")
    if parts[:2] in (["numpy", "core"], ["numpy", "_core"]):
        parts[1] = "_core" if version_of("numpy") >= (2, 0) else "core"
    elif parts[:2] in (["gym", "spaces"], ["gymnasium", "spaces"]):
        parts[0] = spaces_package()
    return ".".join(parts)


def _import(dotted: str) -> Any:
    module, _, name = dotted.partition(":") if ":" in dotted else dotted.rpartition(".")
    found = sys.modules.get(module) or importlib.import_module(module)
    for attribute in name.split("."):
        found = getattr(found, attribute)
    return found


def _path_class(name: str) -> type:
    """A path of another system can be held, but not opened."""
    is_foreign = name == ("PosixPath" if os.name == "nt" else "WindowsPath")
    found: type = getattr(pathlib, f"Pure{name}" if is_foreign else name)
    return found
