"""Make a copied folder's manifest and requirements state the versions that wrote the copy."""

from __future__ import annotations

import importlib
import platform
import re
from pathlib import Path
from typing import Iterator

from crossload.libraries.mlflow.folders import (
    ENVIRONMENT_FILES,
    MANIFEST,
    PIN,
    Flavour,
    read_text,
)


def restate_versions(folder: Path, flavour: Flavour, old_member: str, member: str) -> list[str]:
    """Return the packages that lost their pin, since the reader does not have them."""
    unpinned: set[str] = set()

    def repinned(pin: re.Match[str]) -> str:
        name, version = pin[2], _installed(pin[2])
        if not version:
            unpinned.add(name)
        sign = "==" if "==" in pin[0] else "="  # conda's own packages have one
        return f"{pin[1]}{name}{pin[3] or ''}" + (f"{sign}{version}" if version else "")

    for path in _copies(folder, ENVIRONMENT_FILES):
        text = PIN.sub(repinned, read_text(path))
        _write(path, _with_values(text, {"python": platform.python_version()}))
    values = {
        flavour.version_key: importlib.import_module(flavour.module).__version__,
        "python_version": platform.python_version(),
        "model_size_bytes": str((folder / member).stat().st_size),
    }
    if member != old_member:
        values.update(data=member, model_format=Path(member).suffix[1:])
    for path in _copies(folder, (MANIFEST,)):
        _write(path, _with_values(read_text(path), values))
    return sorted(unpinned)


def _copies(folder: Path, names: tuple[str, ...]) -> Iterator[Path]:
    paths = (parent / name for parent in (folder, folder / "metadata") for name in names)
    return filter(Path.is_file, paths)


def _installed(name: str) -> str:
    if name == "python":
        return platform.python_version()
    metadata = importlib.import_module("importlib.metadata")
    # The same modules under a name for a smaller build.
    for distribution in (name, f"{name}-cpu", f"{name}-skinny"):
        for found in metadata.distributions(name=distribution):
            return str(found.version)
    return ""


def _with_values(text: str, values: dict[str, str]) -> str:
    """Those under the manifest's `metadata` are the user's own."""
    lines, section = [], ""
    for line in text.split("\n"):
        key, colon, value = line.partition(":")
        section = section if line[:1] in " -" else key
        is_restated = value.strip() and key.strip() in values and section != "metadata"
        lines.append(f"{key}{colon} {values[key.strip()]}" if is_restated else line)
    return "\n".join(lines)


def _write(path: Path, text: str) -> None:
    path.write_bytes(text.encode())
