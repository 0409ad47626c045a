"""transformers: models and tokenizers, in the folders that `save_pretrained` writes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Collection, Iterable

from crossload.plugin import Library

if TYPE_CHECKING:
    from crossload.plugin import Identity, Origin, Recipe, SavedFile

KIND = "transformers folder"


class Plugin(Library):
    distributions = {"transformers": "transformers"}
    wheels_only = ("tokenizers", "sentencepiece")

    def model_members(self, folder: Path) -> Collection[str]:
        from crossload.libraries.transformers import formats

        return formats.members_of(folder)

    def read_path(self, path: Path) -> SavedFile | None:
        from crossload.libraries.transformers import formats

        return formats.Folder(path) if formats.members_of(path) else None

    def identify(self, file: SavedFile) -> Identity | None:
        if file.kind != KIND:
            return None
        from crossload.libraries.transformers import cases

        return cases.identify(file)

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        if file.kind == KIND:
            from crossload.libraries.transformers import writers

            writers.infer_versions(file, origin)

    def writers(self, origin: Origin) -> Iterable[Recipe]:
        if "transformers" not in origin.versions:
            return ()
        from crossload.libraries.transformers import writers

        return writers.recipes(origin, self.releases())
