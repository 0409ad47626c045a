"""safetensors: single files, and folders of shards with an index."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Collection

from crossload.libraries.safetensors import formats
from crossload.plugin import Library, Unreadable

if TYPE_CHECKING:
    from crossload.plugin import Identity, SavedFile


class Plugin(Library):
    distributions = {"safetensors": "safetensors"}
    wheels_only = ("safetensors",)
    suffixes = (".safetensors",)

    def model_members(self, folder: Path) -> Collection[str]:
        index = formats.index_in(folder)
        if index is None:
            return ()
        try:
            return {index.name, *formats.shard_names(index).values()}
        except Unreadable:  # reading the model reports it
            return {index.name}

    def read_path(self, path: Path) -> SavedFile | None:
        return formats.read_path(path)

    def identify(self, file: SavedFile) -> Identity | None:
        if file.kind not in (formats.KIND, formats.SHARDED_KIND):
            return None
        from crossload.libraries.safetensors import user_files

        return user_files.identify(file)
