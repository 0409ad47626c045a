"""Read a `save_pretrained` folder without transformers, and without running any of it."""

from __future__ import annotations

import functools
import json
import re
from pathlib import Path
from typing import Any, Mapping

from crossload.libraries.safetensors.formats import (
    is_safetensors,
    read_header,
    shard_names,
    shards_of,
)
from crossload.plugin import SavedFile, Unreadable, tensors
from crossload.portable.errors import WHOLE_FILE, Damaged, LoadError
from crossload.portable.formats.saved import open_saved

CONFIG = "config.json"
#: In the order in which transformers looks for them.
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_SHARD = re.compile(r"(pytorch_)?model-\d+-of-\d+\.(bin|safetensors)")
VOCABULARY = re.compile(
    r"tokenizer\.json|(target_)?vocab(-\w+)?\.(txt|json)|.*\.spm"
    r"|(tokenizer|spiece|spm|sentencepiece(\.bpe)?)\.model"
)
TOKENIZER_FILES = re.compile(
    rf"{VOCABULARY.pattern}|merges\.txt|bpe\.codes|chat_template\.jinja"
    r"|(tokenizer_config|special_tokens_map|added_tokens|normalizer)\.json"
)
PREPROCESSORS = re.compile(r"(video_)?(pre)?processor_config\.json")
_OWN_KEYS = re.compile(rb'"(model_type|transformers_version|architectures)"\s*:')
_MAX_CONFIG = 1 << 26


def members_of(folder: Path) -> list[str]:
    """The files that `from_pretrained` reads. A damaged config still counts, to be reported."""
    config = folder / CONFIG
    if not config.is_file():
        return []
    names = sorted(path.name for path in folder.iterdir() if not path.is_dir())
    weights = [name for name in names if is_weights(name)]
    if not weights:
        return []
    with config.open("rb") as file:
        if not _OWN_KEYS.search(file.read(_MAX_CONFIG)):
            return []
    shards = {name for index in weights for name in _shards_named_by(folder / index)}
    return [
        name
        for name in names
        if name in (CONFIG, "generation_config.json", *weights, *shards)
        or TOKENIZER_FILES.fullmatch(name)
        or PREPROCESSORS.fullmatch(name)
    ]


def is_weights(name: str) -> bool:
    return name in _WEIGHTS or bool(_SHARD.fullmatch(name))


def has_tokenizer(folder: Path) -> bool:
    """One that works on bytes has no vocabulary."""
    names = [path.name for path in folder.iterdir()]
    return any(name == "tokenizer_config.json" or VOCABULARY.fullmatch(name) for name in names)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise Damaged(f"its {path.name} is not valid JSON ({error})") from None
    if not isinstance(content, dict):
        raise Damaged(f"its {path.name} is not a JSON object")
    return content


class Folder(SavedFile):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path), "transformers folder")
        self.path, self.members = path, members_of(path)
        self.config = read_json(path / CONFIG)
        self.set_fields(self.config)
        self.versions["transformers"] = self.config.get("transformers_version") or ""
        found = [name for name in _WEIGHTS if name in self.members]
        if not found:
            raise Damaged("it has shards, but not their index file")
        self.has_bin = found[-1].startswith("pytorch_model")
        self.variables = dict(_tensors_in(path / found[0]))

    def class_name(self) -> str:
        names = self.config.get("architectures")
        return f"transformers:{names[0]}" if names and isinstance(names, list) else ""


def _shards_named_by(index: Path) -> list[str]:
    try:
        return list(shard_names(index).values()) if index.suffix == ".json" else []
    except (Unreadable, OSError):  # `Folder` reports it
        return []


def _tensors_in(path: Path) -> Mapping[str, tensors.StoredTensor]:
    if path.name == "model.safetensors.index.json":
        return shards_of(path)
    if path.suffix == ".json":
        return _checkpoint_shards(path)
    try:
        return read_header(path).tensors if is_safetensors(path) else _checkpoint_tensors(path)
    except Unreadable as error:
        error.args = (f"its {path.name} cannot be read: {error}",)
        raise


def _checkpoint_shards(index: Path) -> dict[str, tensors.StoredTensor]:
    places = shard_names(index)
    held = {shard: _tensors_in(index.parent / shard) for shard in sorted({*places.values()})}
    for name, shard in places.items():
        if name not in held[shard]:
            raise Damaged(f"{shard} lacks {name}, which its index lists there")
    return {name: tensor for shard in held.values() for name, tensor in shard.items()}


def _checkpoint_tensors(path: Path) -> dict[str, tensors.StoredTensor]:
    opened = open_saved(path)
    try:
        found = opened.__enter__().inventory().tensors
    except LoadError as error:
        raise Damaged(error.failures[WHOLE_FILE], error.next_step) from None
    # A tensor is read on demand, so the file stays open for as long as one refers to it.
    return {
        name: tensor._replace(read=functools.partial(_read, opened, tensor))
        for name, tensor in found.items()
    }


def _read(opened: object, tensor: tensors.StoredTensor) -> Any:
    return tensor.read()
