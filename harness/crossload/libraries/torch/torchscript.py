"""A TorchScript file: a program with its weights, which only `torch.jit.load` opens."""

from __future__ import annotations

import collections
import importlib
import io
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

from crossload.libraries.torch import loading, to_safetensors
from crossload.libraries.torch.cases import TorchCase
from crossload.libraries.torch.copies import SAFETENSORS
from crossload.plugin import (
    Change,
    Contents,
    Migrated,
    MigrationOptions,
    NotMigratable,
    SavedFile,
    arrays,
    pickle_graph,
    tensors,
)
from crossload.portable.formats import containers
from crossload.portable.formats.saved import open_saved
from crossload.portable.snapshot.attributes import Component

_WEIGHTS = "`crossload migrate --to state-dict` writes its weights, for the module's own class."
_CLASS = re.compile(
    r"^class (\w+)\(Module\):\n  __parameters__ = \[(.*)\]\n(?:  __buffers__ = \[(.*)\])?", re.M
)


class TorchScriptCase(TorchCase):
    load_with_trusted = load_with_migrated = None  # type: ignore[assignment]

    def load_copy(self, path: Path, original: Callable[[], Path]) -> Any:
        return self.load(path)

    def _load_trusted(self, path: Path) -> Any:
        return self.load(path)

    def load(self, path: Path) -> Any:
        import torch

        if not hasattr(torch.jit, "load"):
            raise RuntimeError(_cannot_open())
        return torch.jit.load(str(path), map_location="cpu")

    def _save_nowhere(self, model: Any) -> None:
        import torch

        torch.jit.save(model, io.BytesIO())

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return dict(sorted(model.state_dict().items()))

    def fields(self, model: Any) -> Mapping[str, Any]:
        return {"training": getattr(model, "training", None)}

    def components(self, model: Any) -> Mapping[str, Component]:
        return {}

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        import torch

        if not hasattr(torch.jit, "load"):
            raise NotMigratable(_cannot_open(), _WEIGHTS)
        torch.jit.save(self.load(source), str(target))
        return Migrated([Change("the reader's torch.jit saved it again")])


class TorchScriptWeightsCase(TorchScriptCase):
    """Its parameters and buffers alone, which are read without running it."""

    def load_original(self, path: Path) -> Any:
        raise ValueError("its weights are compared with the file itself")

    def stored_contents(self, file: SavedFile) -> Contents:
        found = dict(_state(file))
        unread = {n: "it is not a dense tensor" for n, tensor in found.items() if not tensor}
        dense = {name: tensor for name, tensor in found.items() if tensor}
        if not found:
            unread["weights"] = "it names none; freezing makes them constants of its code"
        types = {f"{name}.(dtype)": tensor.dtype for name, tensor in dense.items()}
        return Contents(types, {name: dense[name].bits() for name in sorted(dense)}, unread)

    def loaded_contents(self, model: Any, stored: Contents) -> Contents:
        types = {f"{n}.(dtype)": str(t.dtype).replace("torch.", "") for n, t in model.items()}
        return Contents(types, {name: arrays.as_bits(model[name]) for name in sorted(model)})

    def load(self, path: Path) -> Any:
        if self.remembered["to"] != SAFETENSORS:
            return loading.load_default(path)
        return importlib.import_module("safetensors.torch").load_file(str(path))

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        import torch

        state = collections.OrderedDict()
        with open_saved(source) as file:
            constants = sum(name.startswith("constants/") for name in file.members)
            for name, stored in _state(file):
                if stored:
                    bits = torch.from_numpy(stored.bits().copy())
                    state[name] = bits.view(getattr(torch, stored.dtype))
        with_constants = f", with the {constants} unnamed tensors in it" if constants else ""
        lost = f"it became a state dict: its code was left out{with_constants}"
        changes = [Change(lost, is_loss=True)]
        if self.remembered["to"] == SAFETENSORS:
            changes += to_safetensors.save(state, target)
        else:
            torch.save(state, str(target))
        return Migrated(changes, ["build the module, and give the copy to its `load_state_dict`"])


def _cannot_open() -> str:
    import torch

    return f"it is a TorchScript file, and torch {torch.__version__} has no torch.jit.load"


def _state(file: SavedFile) -> Iterator[tuple[str, tensors.StoredTensor | None]]:
    """Yield what `state_dict` would. The code lists which attributes are parameters and buffers."""
    listed = {}
    with ExitStack() as resources:
        members: Any = containers.open_content(file.name, resources)
        for member in members:
            if member.startswith("code/") and member.endswith(".py"):
                module = member[len("code/") : -len(".py")].replace("/", ".")
                for name, *lists in _CLASS.findall(members[member]().decode()):
                    listed[f"{module}.{name}"] = re.findall(r'"([^"]*)"', " ".join(lists))

    def visit(node: pickle_graph.Call, prefix: str) -> Iterator[tuple[str, Any]]:
        attributes = pickle_graph.attributes_of(node)
        if attributes is None or node.name not in listed:  # such as a quantized layer's weights
            yield prefix.rstrip(".") or "(file)", None
            return
        for name in listed[node.name]:
            if attributes.get(name) is not None:
                stored = tensors.as_tensor(attributes[name])
                yield prefix + name, stored if stored and stored.view else None
        for name, child in attributes.items():
            if isinstance(child, pickle_graph.Call) and child.name.startswith("__torch__"):
                yield from visit(child, f"{prefix}{name}.")

    return visit(file.graphs[""](), "")
