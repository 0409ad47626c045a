"""Read safetensors files, and the index that joins several of them into one model."""

from __future__ import annotations

import functools
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from crossload.plugin import SavedFile, Unreadable, tensors
from crossload.portable.errors import Damaged
from crossload.portable.formats import checkpoints

KIND, SHARDED_KIND = "safetensors file", "sharded safetensors"

_DTYPES = {
    **{
        f"{code}{bits}": f"{name}{bits}"
        for code, name in (("I", "int"), ("U", "uint"))
        for bits in (8, 16, 32, 64)
    },
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}
#: The length of the header, and the start of its JSON.
_SIGNATURE = re.compile(rb'.{4}\x00{4}\s*\{\s*["}]', re.S)
_INDEX_NAME = re.compile(r".*\.safetensors\.index(\.\w+)?\.json")
#: The library's own limit.
_MAX_HEADER = 100_000_000


class Header(NamedTuple):
    #: Each is read from the file when it is asked for.
    tensors: dict[str, tensors.StoredTensor]
    metadata: dict[str, str]


def is_safetensors(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_SIGNATURE.match(file.read(64)))


def is_index(path: Path) -> bool:
    return bool(_INDEX_NAME.fullmatch(path.name)) and not path.name.startswith("._")


def index_in(folder: Path) -> Path | None:
    """The index of a folder that is one sharded model, and not a model of transformers."""
    indexes = [path for path in folder.glob("*.safetensors.index*.json") if is_index(path)]
    config = folder / "config.json"
    if len(indexes) != 1 or (config.is_file() and b'"model_type"' in config.read_bytes()):
        return None
    return indexes[0]


def read_path(path: Path) -> SavedFile | None:
    index = index_in(path) if path.is_dir() else path if is_index(path) else None
    if index:
        file = SavedFile(str(path), SHARDED_KIND)
        file.variables = shards_of(index)
    elif is_safetensors(path):
        file = SavedFile(str(path), KIND)
        file.variables, metadata = read_header(path)
        file.set_fields(metadata)
    else:
        return None
    return file


def read_header(path: Path) -> Header:
    size = path.stat().st_size
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > min(_MAX_HEADER, size - 8):
            raise Damaged("its safetensors header is truncated or damaged")
        text = file.read(length)
    try:
        entries = json.loads(text, object_pairs_hook=_without_repeats)
        metadata = dict(entries.pop("__metadata__", None) or {})
        found, end = {}, 0
        for name, entry in sorted(entries.items(), key=lambda pair: pair[1]["data_offsets"]):
            start, stop = checkpoints.as_shape(entry["data_offsets"])
            if start != end or stop < start:
                raise Damaged(f"its tensor {name} overlaps another, or follows a gap")
            found[name], end = _tensor(path, name, entry, 8 + length + start, stop - start), stop
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise Damaged("its safetensors header is damaged") from None
    if size < 8 + length + end:
        raise Damaged("it is a truncated safetensors file")
    if size > 8 + length + end:
        raise Damaged(f"its last tensor is followed by {size - 8 - length - end} other bytes")
    return Header({name: found[name] for name in entries}, metadata)


def shard_names(index: Path) -> dict[str, str]:
    """The name of the file that holds each tensor."""
    try:
        names = dict(json.loads(index.read_bytes())["weight_map"])
        outside = [name for name in set(names.values()) if Path(name).name != name]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Damaged(f"{index.name} is not an index of shards, with a weight_map") from None
    if outside:
        raise Unreadable(
            f"{index.name} names {outside[0]}, which is not beside it",
            "Put the shards and their index in one folder.",
        )
    return names


def shards_of(index: Path) -> dict[str, tensors.StoredTensor]:
    """The tensors of all shards, which must be just those that the index lists."""
    names, found = shard_names(index), {}
    for shard in sorted(set(names.values())):
        path = index.parent / shard
        if not path.is_file():
            raise Damaged(f"its shard {shard} is missing")
        if not is_safetensors(path):
            raise Damaged(
                f"its shard {shard} is not a safetensors file",
                "Copy or download it again; in a git repository, run `git lfs pull`.",
            )
        try:
            header = read_header(path)
        except Damaged as error:
            raise Damaged(f"in its shard {shard}, {error}") from None
        for name, tensor in header.tensors.items():
            if names.get(name) != shard:
                raise Damaged(f"{shard} holds {name}, which its index does not list there")
            found[name] = tensor
    for name, shard in names.items():
        if name not in found:
            raise Damaged(f"{shard} lacks {name}, which its index lists there")
    return {name: found[name] for name in names}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) != len(pairs):
        raise Damaged("its header has two entries of one name, so readers disagree on its content")
    return found


def _tensor(
    path: Path, name: str, entry: dict[str, Any], start: int, size: int
) -> tensors.StoredTensor:
    shape = checkpoints.as_shape(entry["shape"])
    dtype = _DTYPES.get(entry["dtype"], str(entry["dtype"]))
    storage = checkpoints.Storage(dtype, "cpu", tensors.count_of(shape))
    if entry["dtype"] in _DTYPES and storage.length * storage.item_size != size:
        raise Damaged(f"its tensor {name} does not fit its data")
    storage.read = functools.partial(_read, path, start, size)
    strides = tuple(tensors.count_of(shape[axis + 1 :]) for axis in range(len(shape)))
    return tensors.from_view(checkpoints.View(storage, 0, shape, strides))


def _read(path: Path, start: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(size)
