"""An MLflow model folder, as the one model that its flavour names."""

from __future__ import annotations

import contextlib
import re
import weakref
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from crossload.plugin import SavedFile, Unreadable
from crossload.portable.errors import WHOLE_FILE, Damaged, LoadError
from crossload.portable.formats.saved import open_saved
from crossload.portable.formats.signatures import encoding_of

MANIFEST = "MLmodel"
#: The files that list packages. MLflow repeats them, and the manifest, in the folder `metadata`.
ENVIRONMENT_FILES = ("requirements.txt", "conda.yaml", "python_env.yaml")
#: A line of those files: what stands before it, the name, its extras and its bounds.
PIN = re.compile(
    r"^([ \t-]*)(\w[\w.-]*)(\[[\w, -]*\])? *((?:,? *(?:[<>=~!]=?=?) *\d[\w.+!*]*)+(?:=\w+)?)",
    re.MULTILINE,
)


class Flavour(NamedTuple):
    distribution: str
    module: str
    #: The manifest's keys for the version and for the model's file.
    version_key: str
    file_key: str


FLAVOURS = {
    "sklearn": Flavour("scikit-learn", "sklearn", "sklearn_version", "pickled_model"),
    "xgboost": Flavour("xgboost", "xgboost", "xgb_version", "data"),
    "lightgbm": Flavour("lightgbm", "lightgbm", "lgb_version", "data"),
}


class ModelFolder(SavedFile):
    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder), "MLflow model")
        self.folder = folder
        flavours = flavours_in(folder)
        self.flavour_name = next((name for name in FLAVOURS if name in flavours), "")
        if not self.flavour_name:
            raise Unreadable(
                f"it is an MLflow model of the flavour {' and '.join(flavours) or 'none'}, and "
                f"crossload reads {', '.join(FLAVOURS)}",
                "Give the model's own file in that folder, or write a case for it.",
            )
        self.flavour, stated = FLAVOURS[self.flavour_name], flavours[self.flavour_name]
        self.stated_version = stated.get(self.flavour.version_key, "")
        self.versions = {"python": flavours.get("python_function", {}).get("python_version", "")}
        self.member = member_of(folder, stated.get(self.flavour.file_key, ""))
        self.model = self._open_member()
        for name in ("fields", "graphs", "variables", "protocol", "container", "joblib_module"):
            setattr(self, name, getattr(self.model, name))

    def _open_member(self) -> SavedFile:
        resources = contextlib.ExitStack()
        weakref.finalize(self, resources.close)  # its arrays are read on demand
        try:
            return resources.enter_context(open_saved(self.folder / self.member))
        except LoadError as error:
            problem = f"its model {self.member} cannot be read: {error.failures[WHOLE_FILE]}"
            raise Unreadable(problem, error.next_step) from None

    def class_name(self) -> str:
        return self.model.class_name()


def read_text(path: Path) -> str:
    data = path.read_bytes()
    return data.decode(encoding_of(data), errors="replace").replace("\r\n", "\n")


def flavours_in(folder: Path) -> dict[str, dict[str, str]]:
    """Return each flavour's plain settings. MLflow writes YAML in block style, one key a line."""
    found: dict[str, dict[str, str]] = {}
    parents: list[tuple[int, str]] = []
    lines = re.findall(r"^( *)(\w[\w.]*):(.*)$", read_text(folder / MANIFEST), re.MULTILINE)
    for indent, key, value in lines:
        parents = [*(parent for parent in parents if parent[0] < len(indent)), (len(indent), key)]
        if parents[0][1] == "flavors" and len(parents) == 2:
            found[key] = {}
        elif parents[0][1] == "flavors" and len(parents) == 3:
            found[parents[1][1]][key] = value.partition(" #")[0].strip().strip("'\"")
    return found


def member_of(folder: Path, name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or ":" in name or not (folder / path).is_file():
        problem = f"its {MANIFEST} names the model {name!r}, which is no file in the folder"
        raise Damaged(problem, "Download the whole folder again.")
    if path.suffix == ".skops":
        raise Unreadable("its model is a skops file, which crossload does not read")
    return str(path)
