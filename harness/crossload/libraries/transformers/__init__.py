"""transformers: models and tokenizers, in the folders that `save_pretrained` writes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Collection

from crossload.plugin import Library

if TYPE_CHECKING:
    from crossload.plugin import Identity, Origin, SavedFile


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
        from crossload.libraries.transformers.formats import Folder

        if not isinstance(file, Folder):
            return None
        from crossload.libraries.transformers import cases

        return cases.identify(file)

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        from crossload.libraries.transformers.formats import Folder

        if not isinstance(file, Folder):
            return
        origin.modules.add("torch")
        if file.has_bin:
            origin.infer("transformers", "<4.2", "a config that states no version")
        else:
            origin.modules.add("safetensors")
        if "preprocessor_config.json" in file.members:
            origin.companions.add("pillow")
        if any(name.endswith((".model", ".spm")) for name in file.members):
            origin.companions.update(("sentencepiece", "protobuf"))
