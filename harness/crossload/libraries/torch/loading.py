"""The ways to open a checkpoint: torch's default, its trusted one, and one that upgrades it."""

from __future__ import annotations

import contextlib
import inspect
import os
import pickle
import types
from pathlib import Path
from typing import Any, Iterator

from crossload.libraries.torch import layer_steps
from crossload.plugin import Change

_TRUST = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"
_FOREIGN_PATH = "PosixPath" if os.name == "nt" else "WindowsPath"
_Base: Any = pickle._Unpickler  # the pure-Python one, whose opcodes can be replaced


def load_default(path: Path) -> Any:
    import torch

    return torch.load(str(path), map_location="cpu")


def load_trusted(path: Path, **options: Any) -> Any:
    import torch

    if "weights_only" in inspect.signature(torch.load).parameters:
        options["weights_only"] = False
    return torch.load(str(path), map_location="cpu", **options)


def load_old(path: Path, changes: list[Change] | None = None) -> Any:
    """Load it trusted, follow names that have moved, and upgrade each layer.

    What was changed is added to `changes`.
    """
    import torch

    made: dict[str, Change] = {}

    class Unpickler(_Base):  # type: ignore[misc]
        def find_class(self, module: str, name: str) -> Any:
            moved = moved_name(module, name)
            if moved is None:
                return super().find_class(module, name)
            if moved[2]:
                made[moved[2].text] = moved[2]
            return super().find_class(*moved[:2])

        def load_build(self) -> None:
            layer, state = self.stack[-2:]
            if isinstance(layer, torch.nn.Module) and isinstance(state, dict):
                made.update(
                    (text, Change(text)) for text in layer_steps.upgrade(type(layer), state)
                )
            super().load_build()

        dispatch = {**_Base.dispatch, pickle.BUILD[0]: load_build}

    module = types.SimpleNamespace(Unpickler=Unpickler, load=pickle.load, __name__="pickle")
    loaded = load_trusted(path, pickle_module=module)
    if changes is not None:
        changes.extend(made.values())
    return loaded


def moved_name(module: str, name: str) -> tuple[str, str, Change | None] | None:
    """Where one of a pickle's names is in this environment, if not under that name."""
    import numpy
    import torch

    if module.partition(".")[0] == "pathlib":
        if name != _FOREIGN_PATH:
            return "pathlib", name, None
        text = f"{name}, which this system cannot make, became Pure{name}"
        return "pathlib", f"Pure{name}", Change(text)
    if module.startswith(("numpy.core", "numpy._core")):
        core = "numpy.core" if numpy.__version__.startswith("1.") else "numpy._core"
        return ".".join([core, *module.split(".")[2:]]), name, None
    if name == "_LinearWithBias" and not hasattr(torch.nn.modules.linear, name):
        new = "NonDynamicallyQuantizableLinear"
        return module, new, Change(f"{name} became {new}", fields=["*out_proj.(class)"])
    return None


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
