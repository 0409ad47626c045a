"""The files beside a model that are part of it, such as its large arrays."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Collection, Iterable


def side_paths(model: Path, side_files: Iterable[str]) -> list[Path]:
    """`side_files` are as in `Identity`."""
    return [model.with_name(model.name + n[1:] if n.startswith("*") else n) for n in side_files]


def named_after_attributes(model: Path, attributes: Collection[str]) -> list[str]:
    """Return those such as `model.state` and `model.vectors.npy`, for `Identity`."""
    if not attributes or not model.is_file():
        return []
    start = f"{model.name}."
    endings = (name[len(start) :] for name in os.listdir(model.parent) if name.startswith(start))
    own = sorted(f"*.{ending}" for ending in endings if ending.partition(".")[0] in attributes)
    return [name for name in own if side_paths(model, [name])[0].is_file()]


def with_ending_of(model: Path, compression: str) -> Path:
    """Return a link to it, beside links to its side files, for a `load` that goes by the name."""
    ending = {"gzip": ".gz", "bz2": ".bz2"}.get(compression, "")
    if model.name.endswith(ending):
        return model
    folder = Path(tempfile.mkdtemp(dir=model.parent.parent))
    for name in os.listdir(model.parent):
        if f"{name}.".startswith(f"{model.name}."):
            link = folder / f"{model.name}{ending}{name[len(model.name) :]}"
            link.symlink_to(model.with_name(name).resolve())
    return folder / f"{model.name}{ending}"
