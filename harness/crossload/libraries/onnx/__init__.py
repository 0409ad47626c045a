"""ONNX: a model's outputs in the reader's onnxruntime, and in a release of the file's own time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crossload.plugin import Identity, Library

if TYPE_CHECKING:
    from pathlib import Path

    from crossload.plugin import Origin, SavedFile

#: The first minor release of onnxruntime 1 to read each version of the format, and of its
#: operators. Earlier ones than 1.10 have no wheels for most Pythons.
_FOR_FORMAT = {**dict.fromkeys(range(9), 10), 9: 15, 10: 18, 11: 23, 12: 24}
_FOR_OPERATORS = {**dict.fromkeys(range(16), 10), 16: 11, 17: 12, 18: 14, 19: 15, 20: 17, 21: 20}
_NEWEST_KNOWN = 24


class Plugin(Library):
    distributions = {"onnxruntime": "onnxruntime"}
    wheels_only = ("onnxruntime",)

    def read_path(self, path: Path) -> SavedFile | None:
        if path.suffix.lower() != ".onnx" or not path.is_file():
            return None
        from crossload.libraries.onnx.formats import read

        return read(path)

    def identify(self, file: SavedFile) -> Identity | None:
        from crossload.libraries.onnx.cases import ONNXCase
        from crossload.libraries.onnx.formats import ONNXFile

        return (
            Identity(ONNXCase, side_files=file.side_files()) if isinstance(file, ONNXFile) else None
        )

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        from crossload.libraries.onnx.formats import ONNXFile

        if isinstance(file, ONNXFile):
            first = max(
                _FOR_FORMAT.get(file.format, _NEWEST_KNOWN),
                _FOR_OPERATORS.get(file.operators, _NEWEST_KNOWN),
            )
            releases = f">=1.{first}" + (f",<1.{first + 2}" if first < _NEWEST_KNOWN else "")
            origin.infer("onnxruntime", releases, "the versions of its format and its operators")
            origin.runtimes.add("onnxruntime")
