"""A file that LightGBM's `save_model` wrote."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from crossload.libraries.lightgbm.models import Model
from crossload.libraries.xgboost.models import as_tensors
from crossload.plugin import SavedFile
from crossload.portable.errors import Damaged

_START = re.compile(rb"(\xef\xbb\xbf)?tree\r?\nversion=v\d")


class ModelFile(SavedFile):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path), "LightGBM model (text)")
        self.suffix, data = path.suffix, path.read_bytes()
        #: LightGBM finds each tree by its offset in bytes, and aborts the process if that is off.
        self.has_moved_offsets = b"\r\n" in data[:64]
        text = data[len(codecs.BOM_UTF8) :] if data.startswith(codecs.BOM_UTF8) else data
        self.model = Model(text.decode(errors="replace").replace("\r\n", "\n"))
        self.variables = as_tensors(self.model.arrays())
        self.set_fields({**self.model.header, "pandas_categorical": self.model.categories})

    def class_name(self) -> str:
        return "lightgbm:Booster"

    def require_loadable(self) -> None:
        if self.has_moved_offsets:
            raise Damaged(
                "its line endings were changed to CRLF, and no release of LightGBM loads that",
                "Change them back to LF, and mark the file `-text` in .gitattributes.",
            )


def read(path: Path) -> ModelFile | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return ModelFile(path) if _START.match(file.read(32)) else None
