"""CatBoost: its models in `.cbm` files, in pickles and in pipelines."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from crossload.plugin import Identity, Library, SavedFile, pickle_graph

if TYPE_CHECKING:
    from pathlib import Path

    from crossload.plugin import Objects, Origin

_KIND, _SIGNATURE = "CatBoost model", b"CBM1"
#: A model quotes the tag and the commit that its library was built from.
_RELEASE = re.compile(rb"(?:Branch: tags/v|Summary: CatBoost release )(\d+(?:\.\d+)+)")


def _release_in(model: bytes | bytearray) -> str:
    found = _RELEASE.search(model)
    return found[1].decode() if found else ""


class Plugin(Library):
    distributions = {"catboost": "catboost"}
    wheels_only = ("catboost",)

    def objects(self) -> Objects:
        from crossload.libraries.catboost.objects import CatBoostObjects

        return CatBoostObjects()

    def read_path(self, path: Path) -> SavedFile | None:
        if not path.is_file():
            return None
        with path.open("rb") as stream:
            if stream.read(len(_SIGNATURE)) != _SIGNATURE:
                return None
            file = SavedFile(str(path), _KIND)
            file.versions["catboost"] = _release_in(stream.read())
        file.unread["(trees)"] = "only CatBoost reads its format"
        return file

    def identify(self, file: SavedFile) -> Identity | None:
        from crossload.libraries.catboost.cases import CatBoostFileCase

        if file.kind != _KIND:
            return None
        return Identity(CatBoostFileCase, has_known_writer=bool(file.versions["catboost"]))

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        for call in file.calls() if "catboost" in origin.packages else ():
            model = (pickle_graph.attributes_of(call) or {}).get("__model")
            if call.name.startswith("catboost.") and model is not None:
                origin.state("catboost", _release_in(pickle_graph.as_bytes(model)))
