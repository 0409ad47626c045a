"""skops: what a pickle would hold, as a zip of JSON and arrays."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

from crossload.plugin import Library

if TYPE_CHECKING:
    from pathlib import Path

    from crossload.plugin import Identity, SavedFile


class Plugin(Library):
    distributions = {"skops": "skops"}

    def read_path(self, path: Path) -> SavedFile | None:
        from crossload.libraries.skops import formats

        return formats.read(path)

    def identify(self, file: SavedFile) -> Identity | None:
        from crossload.libraries.skops.cases import SkopsCase
        from crossload.libraries.skops.formats import KIND
        from crossload.portable.pickled.identity import identify_pickle

        own = identify_pickle(file) if file.kind == KIND else None
        return own and dataclasses.replace(
            own,
            case=SkopsCase,
            requires=[*own.requires, "skops"],
            has_known_writer=True,
            is_generic=False,
        )
