"""LightGBM: boosters and scikit-learn wrappers, in pickles and in its text format."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crossload.plugin import Identity, Library

if TYPE_CHECKING:
    from pathlib import Path

    from crossload.plugin import Objects, Origin, SavedFile


class Plugin(Library):
    distributions = {"lightgbm": "lightgbm"}
    wheels_only = ("lightgbm",)

    def objects(self) -> Objects:
        from crossload.libraries.lightgbm.objects import LightGBMObjects

        return LightGBMObjects()

    def read_path(self, path: Path) -> SavedFile | None:
        from crossload.libraries.lightgbm import models

        return models.read(path)

    def identify(self, file: SavedFile) -> Identity | None:
        from crossload.libraries.lightgbm.cases import LightGBMFileCase
        from crossload.libraries.lightgbm.models import LightGBMFile

        if not isinstance(file, LightGBMFile):
            return None
        file.require_loadable()
        return Identity(LightGBMFileCase, suffix=file.suffix)

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        from crossload.libraries.lightgbm.models import (
            LightGBMFile,
            releases_in_pickle,
            releases_of,
        )

        if isinstance(file, LightGBMFile):
            releases = releases_of(file.model)
        elif "lightgbm" in origin.packages:
            releases = releases_in_pickle(file)
        else:
            return
        if releases:
            origin.infer("lightgbm", releases, "the settings that it stores")
        origin.companions.update(("scikit-learn", "pandas"))  # which its files need not name
