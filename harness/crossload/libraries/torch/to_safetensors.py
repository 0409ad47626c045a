"""A checkpoint of plain data as a safetensors file, and back."""

from __future__ import annotations

import importlib
import json
from pathlib import Path
from typing import Any

from crossload.libraries.torch.conversion import mapped
from crossload.plugin import Change, NotMigratable, arrays

_USE_STATE_DICT = "Try --to state-dict."


def save(plain: Any, target: Path) -> list[Change]:
    """Write each tensor under its dotted name, and each other value as JSON in the metadata."""
    found: dict[str, Any] = {}
    metadata, owners, untied = {"format": "pt"}, set(), []

    def add(value: Any, path: str) -> Any:
        if isinstance(value, (dict, list, tuple)) and type(value).__module__ != "torch":
            return NotImplemented
        name = _name(path, value)
        if name in found or name in metadata:
            raise NotMigratable(f"two of its parts would both be called {name}", _USE_STATE_DICT)
        if not arrays.is_tensor(value):
            metadata[name] = _as_json(value, path)
        elif value.is_quantized or str(value.layout) != "torch.strided":
            raise NotMigratable(
                f"{name} is sparse or quantized, which safetensors cannot hold", _USE_STATE_DICT
            )
        else:
            memory = value.data_ptr() - value.storage_offset() * value.element_size()
            untied.extend([name] if memory in owners and value.numel() else [])
            found[name] = (
                value.detach().clone() if memory in owners else value.detach()
            ).contiguous()
            owners.add(memory)
        return value

    mapped(plain, add)
    importlib.import_module("safetensors.torch").save_file(found, str(target), metadata)
    texts = ["it became a safetensors file, with each tensor under its dotted name"]
    if len(metadata) > 1:
        texts.append(f"{len(metadata) - 1} other values became JSON in its metadata")
    if untied:
        texts.append(f"each tied tensor is written in full: {', '.join(untied[:6])}")
    return [Change(text) for text in texts]


def load(path: Path, like: Any) -> Any:
    """Return the file's tensors and values in the containers of `like`, tied as they are there."""
    import torch

    with importlib.import_module("safetensors").safe_open(str(path), "pt") as file:
        metadata = file.metadata()
        first_at: dict[Any, Any] = {}

        def read(value: Any, where: str) -> Any:
            if isinstance(value, (dict, list, tuple)) and type(value).__module__ != "torch":
                return NotImplemented
            if not arrays.is_tensor(value):
                return json.loads(metadata[_name(where, value)])
            tensor = file.get_tensor(_name(where, value))
            first = first_at.setdefault(arrays.memory_identity(value) or where, tensor)
            return first if first is tensor or torch.equal(first, tensor) else tensor

        return mapped(like, read)


def _name(path: str, value: Any) -> str:
    if not arrays.is_tensor(value):
        return f"json:{path}"
    return path or "value"


def _as_json(value: Any, path: str) -> str:
    if type(value) not in (type(None), bool, int, float, str):
        problem = f"{path} is {type(value).__name__}, which safetensors cannot hold"
        raise NotMigratable(problem, _USE_STATE_DICT)
    return json.dumps(value)
