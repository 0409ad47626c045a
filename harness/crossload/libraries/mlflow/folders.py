"""An MLflow model folder, as the one model that its flavour names."""

from __future__ import annotations

import contextlib
import re
import weakref
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from crossload.plugin import SavedFile, Unreadable
from crossload.portable.errors import WHOLE_FILE, Damaged, LoadError
from crossload.portable.formats import signatures
from crossload.portable.formats.saved import open_saved
from crossload.portable.formats.signatures import encoding_of

MANIFEST = "MLmodel"
EXPORTED = "exported torch program"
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
    "pytorch": Flavour("torch", "torch", "pytorch_version", "model_data"),
}


#: A model that is the user's own class, in a pickle or in a script.
PYFUNC, PYFUNC_KEYS = "python_function", ("python_model", "model_code_path")
#: What the flavour `pytorch` may have in its folder.
_TORCH_FILES = ("model.pth", "model.pt2")


def read_folder(folder: Path) -> SavedFile:
    flavours = flavours_in(folder)
    is_own_class = not flavours.get(PYFUNC, {}).keys().isdisjoint(PYFUNC_KEYS)
    return (PyfuncFolder if is_own_class and not flavours.keys() & FLAVOURS else ModelFolder)(
        folder
    )


def _open_member(owner: SavedFile, folder: Path, member: str) -> SavedFile:
    resources = contextlib.ExitStack()
    weakref.finalize(owner, resources.close)  # its arrays are read on demand
    try:
        return resources.enter_context(open_saved(folder / member))
    except LoadError as error:
        problem = f"its model {member} cannot be read: {error.failures[WHOLE_FILE]}"
        raise Unreadable(problem, error.next_step) from None


class PyfuncFolder(SavedFile):
    """Its fields are its pickles: that of the class, and those among its artifacts."""

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder), "MLflow model (pyfunc)")
        stated = flavours_in(folder)[PYFUNC]
        self.folder, self.script = (
            folder,
            PurePosixPath(stated.get(PYFUNC_KEYS[1], "").replace("\\", "/")),
        )
        version = re.search(r"^mlflow_version: *(\S+)", read_text(folder / MANIFEST), re.MULTILINE)
        self.versions = {"python": stated.get("python_version", "")}
        self.versions["mlflow-skinny"] = version[1].strip("'\"") if version else ""
        members = [member_of(folder, stated[key]) for key in PYFUNC_KEYS[:1] if key in stated]
        for path in sorted(filter(Path.is_file, folder.glob("artifacts/**/*"))):
            with path.open("rb") as file:
                found = signatures.identify(signatures.head_of(file))
            if found is signatures.PICKLE or path.suffix in (".pkl", ".joblib"):
                members.append(path.relative_to(folder).as_posix())
        self.pickled = {member: _open_member(self, folder, member) for member in members}
        self.set_fields({member: one.pickles()[0] for member, one in self.pickled.items()})
        self.protocol = max((one.protocol or 0 for one in self.pickled.values()), default=0)


class ModelFolder(SavedFile):
    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder), "MLflow model")
        self.folder = folder
        flavours = flavours_in(folder)
        self.flavour_name = next((name for name in FLAVOURS if name in flavours), "")
        if not self.flavour_name:
            raise Unreadable(
                f"it is an MLflow model of the flavour {' and '.join(flavours) or 'none'}, and "
                f"crossload reads {', '.join(FLAVOURS)} and pyfunc classes",
                "Give the model's own file in that folder, or write a case for it.",
            )
        self.flavour, stated = FLAVOURS[self.flavour_name], flavours[self.flavour_name]
        self.stated_version = stated.get(self.flavour.version_key, "")
        self.versions = {"python": flavours.get("python_function", {}).get("python_version", "")}
        self.member = member_of(folder, stated.get(self.flavour.file_key, ""))
        is_exported = self.member.endswith(".pt2")
        self.model = (
            SavedFile(self.member, EXPORTED)
            if is_exported
            else _open_member(self, folder, self.member)
        )
        for name in ("fields", "graphs", "variables", "protocol", "container", "joblib_module"):
            setattr(self, name, getattr(self.model, name))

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
    path = next((path / one for one in _TORCH_FILES if (folder / path / one).is_file()), path)
    if path.is_absolute() or ".." in path.parts or ":" in name or not (folder / path).is_file():
        problem = f"its {MANIFEST} names the model {name!r}, which is no file in the folder"
        raise Damaged(problem, "Download the whole folder again.")
    return str(path)
