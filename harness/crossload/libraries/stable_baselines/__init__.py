"""stable-baselines, the TensorFlow 1 library."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Collection

from crossload.plugin import Identity, Library, Unreadable
from crossload.portable.errors import unreadable_on_error

if TYPE_CHECKING:
    from crossload.plugin import Origin, SavedFile
    from crossload.portable.formats.zips import Members

_NAME = "stable-baselines"


class Plugin(Library):
    distributions = {"stable_baselines": _NAME}

    def model_members(self, folder: Path) -> Collection[str]:
        is_model = os.path.exists(folder / "parameter_list")
        return ("data", "parameters", "parameter_list") if is_model else ()

    @unreadable_on_error()
    def read_archive(self, name: str, members: Members, resources: ExitStack) -> SavedFile | None:
        from crossload.libraries.stable_baselines.formats import from_archive

        return from_archive(name, members, resources) if "parameter_list" in members else None

    @unreadable_on_error()
    def refine(self, file: SavedFile) -> SavedFile | None:
        from crossload.libraries.stable_baselines.formats import from_pickle

        return from_pickle(file) if file.kind == file.PICKLE else None

    def identify(self, file: SavedFile) -> Identity | None:
        from crossload.libraries.stable_baselines.cases import StableBaselinesCase

        if file.kind != _NAME:
            return None
        if not file.class_name():
            raise Unreadable("crossload does not recognize its algorithm", "Write a case for it.")
        if file.container or file.compression:
            problem = "stable-baselines does not load a joblib or compressed file"
            raise Unreadable(problem, "Give the file as the library saved it.")
        return Identity(StableBaselinesCase)

    def tolerant_loader(self) -> Callable[..., Any]:
        from crossload.libraries.sb3.loading.api import load

        return load

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        if file.kind == _NAME:
            pickled = "<2.6" if all(map(str.isdecimal, file.variables)) else ">=2.6"
            origin.infer(
                _NAME, ">=2.8" if file.is_archive else pickled, "the way it stores its variables"
            )
