"""stable-baselines3 and sb3-contrib."""

from __future__ import annotations

import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Collection, Mapping

from crossload.plugin import Library
from crossload.portable.errors import unreadable_on_error

if TYPE_CHECKING:
    from crossload.plugin import Identity, Origin, SavedFile
    from crossload.portable.formats.zips import Members


class Plugin(Library):
    distributions = {"stable_baselines3": "stable-baselines3", "sb3_contrib": "sb3-contrib"}

    def model_members(self, folder: Path) -> Collection[str]:
        from crossload.libraries.sb3.formats import MARKERS

        def has(name: str) -> bool:
            return os.path.exists(folder / name)

        if not (any(map(has, MARKERS)) or (os.path.isfile(folder / "data") and has("policy.pth"))):
            return ()
        return {"data", "system_info.txt", *MARKERS, *(path.name for path in folder.glob("*.pth"))}

    @unreadable_on_error()
    def read_archive(self, name: str, members: Members, resources: ExitStack) -> SavedFile | None:
        from crossload.libraries.sb3.formats import AlgorithmFile, is_algorithm

        return AlgorithmFile(name, members, resources) if is_algorithm(members) else None

    @unreadable_on_error()
    def refine(self, file: SavedFile) -> SavedFile | None:
        from crossload.libraries.sb3.formats import as_policy

        return as_policy(file)

    def identify(self, file: SavedFile) -> Identity | None:
        from crossload.libraries.sb3.user_files import identify

        return identify(file)

    def tolerant_loader(self) -> Callable[..., Any]:
        from crossload.libraries.sb3.loading.api import load

        return load

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        from crossload.libraries.sb3.formats import AlgorithmFile

        if isinstance(file, AlgorithmFile):
            origin.is_bytecode_unused = not file.needs_bytecode()
        if isinstance(file, AlgorithmFile) and "tensors" in file.graphs:
            origin.infer("stable-baselines3", "<0.9", "its member tensors.pth")
        elif "stable_baselines3" in origin.packages and "gymnasium" in origin.packages:
            origin.infer("stable-baselines3", ">=2", "its use of gymnasium")
        elif "stable_baselines3" in origin.packages and "gym" in origin.packages:
            origin.infer("stable-baselines3", "<2", "its use of gym")

    def invalid_metadata(self, pins: Mapping[str, str]) -> tuple[str, str] | None:
        pins_old_gym = re.match(r"1\.[5-8](?!\d)", pins.get("stable-baselines3", ""))
        return ("gym", "0.21.0") if pins_old_gym and "gym" not in pins else None
