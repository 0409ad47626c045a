"""`torch.compile` wraps a module, and so puts a prefix into the name of each of its weights."""

from __future__ import annotations

import io
import re
import zipfile
from pathlib import Path
from typing import Any

from crossload.plugin import Change

_WRAPPER = re.compile(r"(?<![^.])_orig_mod\.")


def plain_name(name: str) -> str:
    return _WRAPPER.sub("", name)


def unwrap(state: dict[str, Any], path: str) -> list[Change]:
    """Take the prefixes out of the state dict of the module at `path`, in place."""
    renames = {path + key: path + plain_name(key) for key in state if plain_name(key) != key}
    if not renames:
        return []
    items = [(plain_name(key), value) for key, value in state.items()]
    state.clear()
    state.update(items)
    text = "the weights lose torch.compile's prefix `_orig_mod.`; compile again after loading"
    return [Change(text, renames=renames)]


def write_unwrapped(source: Path, target: Path, *, is_algorithm: bool) -> None:
    """Copy an algorithm's or a policy's file, and change nothing but the names of its weights."""
    import torch

    def unwrapped(data: bytes) -> bytes:
        # Every torch that can compile has `weights_only`; a policy's arguments need it off.
        saved = torch.load(io.BytesIO(data), map_location="cpu", weights_only=False)
        unwrap(saved if is_algorithm else saved["state_dict"], "")
        buffer = io.BytesIO()
        torch.save(saved, buffer)
        return buffer.getvalue()

    if not is_algorithm:
        target.write_bytes(unwrapped(source.read_bytes()))
        return
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, unwrapped(old.read(name)) if name == "policy.pth" else old.read(name)
            )
