"""A user's safetensors file, or folder of shards. It holds data alone, and is its own reference."""

from __future__ import annotations

import importlib
import importlib.util
import shutil
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from crossload.libraries.safetensors import formats
from crossload.plugin import (
    Case,
    Contents,
    Identity,
    Migrated,
    MigrationOptions,
    SavedFile,
    Unreadable,
    arrays,
)


class Weights(NamedTuple):
    tensors: dict[str, Any]
    metadata: dict[str, str]


def identify(file: SavedFile) -> Identity:
    is_sharded = file.kind == formats.SHARDED_KIND
    if is_sharded and not Path(file.name).is_dir():
        raise Unreadable(
            "it is only the index of a sharded model", "Give its folder or its shards."
        )
    index = _index(Path(file.name)) if is_sharded else None
    return Identity(
        Shards if is_sharded else Safetensors,
        members=sorted({index.name, *formats.shard_names(index).values()}) if index else (),
        is_own_reference=True,
        has_known_writer=False,
    )


def load_file(path: Path) -> Weights:
    """With torch where the reader has it, as numpy has no bfloat16 and no float8."""
    safetensors = importlib.import_module("safetensors")
    framework = "pt" if importlib.util.find_spec("torch") else "np"
    with safetensors.safe_open(str(path), framework) as file:
        names = file.keys()
        return Weights({name: file.get_tensor(name) for name in names}, file.metadata() or {})


class Safetensors(Case):
    requires: Sequence[str] = ("safetensors", "numpy")
    suffix = ".safetensors"

    @classmethod
    def warm_up(cls) -> None:
        if importlib.util.find_spec("torch"):
            importlib.import_module("torch")

    def load(self, path: Path) -> Weights:
        return load_file(path)

    def for_use(self, model: Weights) -> Any:
        return model.tensors

    def parameters(self, model: Weights) -> Mapping[str, Any]:
        return {name: arrays.as_bits(model.tensors[name]) for name in sorted(model.tensors)}

    def fields(self, model: Weights) -> Mapping[str, Any]:
        return _fields(model.tensors, model.metadata)

    def model_paths(self, model: Weights) -> Sequence[str]:
        return []

    def stored_contents(self, file: SavedFile) -> Contents:
        found, unread = {}, {}
        for name in sorted(file.variables):
            try:
                found[name] = file.variables[name].bits()
            except Unreadable as error:
                if error.kind != Unreadable.kind:
                    raise
                unread[name] = str(error)
        metadata = {name: field.graph() for name, field in file.fields.items()}
        return Contents(_fields({n: file.variables[n] for n in found}, metadata), found, unread)

    def loaded_contents(self, model: Weights, stored: Contents) -> Contents:
        found = self.parameters(model)
        return Contents(self.fields(model), {n: found[n] for n in stored.tensors if n in found})

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)
        return Migrated(advice=["its format needs no change, so the copy has the same bytes"])


class Shards(Safetensors):
    suffix = ""

    def load(self, path: Path) -> Weights:
        shards = sorted(set(formats.shard_names(_index(path)).values()))
        loaded = (load_file(path / shard).tensors for shard in shards)
        return Weights({name: tensor for part in loaded for name, tensor in part.items()}, {})


def _index(folder: Path) -> Path:
    return next(filter(formats.is_index, folder.iterdir()))


def _fields(tensors: Mapping[str, Any], metadata: Mapping[str, str]) -> dict[str, Any]:
    # A type that numpy lacks is compared as its bits, which do not show it.
    types = {f"{n}.(dtype)": str(t.dtype).replace("torch.", "") for n, t in tensors.items()}
    return {**types, "(metadata)": dict(metadata)}
