"""pandas: frames and series in any pickle, and as fields and outputs of any library's models."""

from __future__ import annotations

import dataclasses
import importlib.util
import re
from typing import TYPE_CHECKING, Any, Sequence

from crossload.libraries.pandas import normalizers
from crossload.plugin import Library, Normalized

if TYPE_CHECKING:
    from crossload.plugin import Identity, Objects, Origin, SavedFile

#: What pandas pickles time zones, offsets and strings with, and its distribution.
_HELPERS = {"dateutil": "python-dateutil", "pytz": "pytz", "pyarrow": "pyarrow"}


class Plugin(Library):
    distributions = {"pandas": "pandas"}
    wheels_only = ("pandas",)

    def objects(self) -> Objects:
        from crossload.libraries.pandas.objects import PandasObjects

        return PandasObjects()

    def identify(self, file: SavedFile) -> Identity | None:
        is_table = re.fullmatch(r"pandas[\w.]*:(DataFrame|Series)", file.class_name())
        if not is_table or file.kind != file.PICKLE or file.container or file.is_own_format:
            return None
        from crossload.libraries.pandas.objects import PandasFileCase
        from crossload.portable.pickled.identity import identify_pickle

        found = identify_pickle(file)
        return found and dataclasses.replace(found, case=PandasFileCase)

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        from crossload.libraries.pandas.writers import releases_of

        if "pandas" not in origin.packages:
            return
        releases = releases_of(file)
        if releases:
            origin.infer("pandas", releases, "the layout of its pickle")
        # The writer gets these with pandas. A reader that lacks one is a finding, not a mistake.
        origin.companions.update(_HELPERS[name] for name in origin.packages & _HELPERS.keys())
        origin.modules = {name for name in origin.modules if name.partition(".")[0] not in _HELPERS}

    def normalize(self, value: Any) -> Normalized | None:
        return normalizers.normalize(value)

    def as_table(self, value: Any) -> dict[str, Any] | None:
        from crossload.libraries.pandas.frames import as_table

        return as_table(value)

    def from_table(self, table: dict[str, Any]) -> Any:
        if not importlib.util.find_spec("pandas"):
            return None
        from crossload.libraries.pandas.frames import from_table

        return from_table(table)

    def output_labels(self, output: Any) -> Sequence[str] | None:
        return normalizers.labels_of(output)
