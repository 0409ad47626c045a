"""Which versions wrote a file, stated or inferred, and the environment that recreates them.

Nothing in a file reaches a requirement but a version number, and only beside a name that is ours.
"""

import contextlib
import datetime
import re
from dataclasses import dataclass, field
from typing import Any

from packaging.version import Version

from crossload.portable.errors import Unreadable
from crossload.portable.files import bytecode, inert, saved
from crossload.portable.files.inert import Call, Global
from crossload.portable.files.saved import SavedFile

#: Each release of stable-baselines3 that can be installed, and the day by which sb3-contrib had it.
SB3_RELEASES = {
    Version(version): datetime.date.fromisoformat(day)
    for version, day in {
        "0.8.0": "2020-08-03",
        "0.9.0": "2020-10-04",
        "0.10.0": "2020-10-28",
        "0.11.1": "2021-02-27",
        "1.0": "2021-03-17",
        "1.1.0": "2021-07-02",
        "1.2.0": "2021-09-08",
        "1.3.0": "2021-10-23",
        "1.4.0": "2022-01-19",
        "1.5.0": "2022-03-25",
        "1.6.0": "2022-07-15",
        "1.6.1": "2022-09-29",
        "1.6.2": "2022-10-10",
        "1.7.0": "2023-01-10",
        "1.8.0": "2023-04-08",
        "2.0.0": "2023-06-23",
        "2.1.0": "2023-08-17",
        "2.2.1": "2023-11-17",
        "2.3.2": "2024-04-27",
        "2.4.0": "2024-11-18",
        "2.4.1": "2025-01-07",
        "2.5.0": "2025-01-27",
        "2.6.0": "2025-03-24",
        "2.7.0": "2025-07-25",
        "2.7.1": "2025-12-05",
        "2.8.0": "2026-04-01",
        "2.9.0": "2026-06-15",
        "2.9.2": "2026-10-26",
    }.items()
}
#: What stable-baselines 2 works with.
LEGACY_PACKAGES = (
    *("tensorflow==1.14.0", "protobuf==3.20.3", "gast==0.2.2", "numpy==1.16.6", "gym==0.15.7"),
    *("cloudpickle==1.2.2", "opencv-python-headless==4.2.0.34", "scipy==1.7.3", "joblib==1.3.2"),
    *("pandas==1.2.5", "setuptools", "mpi4py==3.1.6"),
)
MPI = ("mpicc", "Install MPI: apt install libmpich-dev, or brew install mpich.")
#: The distribution behind each module that may be installed on a file's word.
KNOWN_PACKAGES = {
    "cloudpickle": "cloudpickle",
    "dill": "dill",
    "gym": "gym",
    "gymnasium": "gymnasium",
    "numpy": "numpy",
    "sb3_contrib": "sb3-contrib",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "stable_baselines": "stable-baselines",
    "stable_baselines3": "stable-baselines3",
    "torch": "torch",
}
#: The Pythons whose code objects take this many arguments.
_PYTHONS_BY_ARGUMENTS = {
    15: ("3.7",),
    16: ("3.8", "3.9", "3.10"),
    18: ("3.11", "3.12", "3.13", "3.14"),
}


@dataclass(frozen=True)
class Finding:
    """A version, or a range of them such as `<0.20`."""

    version: str
    #: What it was inferred from; empty where the file states it.
    inferred_from: str = ""


@dataclass
class Origin:
    versions: dict[str, Finding] = field(default_factory=dict)
    #: The Pythons that can have written its bytecode, likeliest first; empty where any will do.
    pythons: tuple[str, ...] = ()
    modules: set[str] = field(default_factory=set)
    protocol: int = 0

    def infer(self, package: str, version: str, reason: str) -> None:
        self.versions.setdefault(package, Finding(version, reason))

    @property
    def packages(self) -> set[str]:
        return {module.partition(".")[0] for module in self.modules}


def modules_in(graph: Any) -> set[str]:
    return {str(node.module) for node in inert.walk(graph) if isinstance(node, Global)}


def origin_of(file: SavedFile) -> Origin:
    origin = Origin({name: Finding(version) for name, version in file.versions.items()})
    origin.protocol = file.protocol or 0
    graphs = [file.graphs[""]()] if "" in file.graphs else []
    for stored in () if graphs else file.fields.values():
        with contextlib.suppress(Unreadable, ValueError):
            graphs.append(stored.graph())
    origin.modules = modules_in(graphs)
    if file.kind == saved.TORCH:
        origin.modules.add("torch")
    _infer_python(origin, bytecode.code_objects(graphs))
    _infer_packages(origin, file, [node for node in inert.walk(graphs) if isinstance(node, Call)])
    return origin


def _infer_python(origin: Origin, code_objects: list[Call]) -> None:
    stated = origin.versions.get("python")
    if stated:
        origin.pythons = (".".join(stated.version.split(".")[:2]),) * bool(code_objects)
    elif code_objects:
        arguments = [argument for code in code_objects for argument in code.args]
        paths = " ".join(argument for argument in arguments if isinstance(argument, str))
        possible = _PYTHONS_BY_ARGUMENTS.get(len(code_objects[0].args), ())
        named = [
            found for found in re.findall(r"[/\\]python(3\.\d+)[/\\]", paths) if found in possible
        ]
        origin.pythons = tuple(named[:1]) or possible
        if origin.pythons:
            reason = "a path in its bytecode" if named else "the form of its bytecode"
            origin.infer("python", " or ".join(origin.pythons), reason)
    elif origin.protocol == 5:
        origin.infer("python", ">=3.8", "its pickle protocol")


def _infer_packages(origin: Origin, file: SavedFile, calls: list[Call]) -> None:
    if any(module.startswith("numpy._core") for module in origin.modules):
        origin.infer("numpy", ">=2", "the module numpy._core")
    elif any(module.startswith("numpy.core") for module in origin.modules):
        origin.infer("numpy", "<2", "the module numpy.core")
    for call in calls:
        state = inert.attributes_of(call) or {}
        if call.name == "gym.spaces.box.Box":
            version = (
                "<0.20"
                if "_shape" not in state
                else ">=0.22"
                if "low_repr" in state
                else ">=0.20,<0.22"
            )
            origin.infer("gym", version, "the attributes of its Box")
        version = str(state.get("_sklearn_version", ""))
        if saved.VERSION.fullmatch(version):
            origin.versions.setdefault("scikit-learn", Finding(version))
    if file.kind == saved.SB3 and "tensors" in file.graphs:
        origin.infer("stable-baselines3", "<0.9", "its member tensors.pth")
    elif "stable_baselines3" in origin.packages and origin.packages & {"gym", "gymnasium"}:
        spaces = "gymnasium" if "gymnasium" in origin.packages else "gym"
        origin.infer(
            "stable-baselines3", ">=2" if spaces == "gymnasium" else "<2", f"its use of {spaces}"
        )
    elif file.kind == saved.LEGACY:
        is_unnamed = all(map(str.isdecimal, file.variables))
        version = ">=2.8" if file.is_archive else "<2.6" if is_unnamed else ">=2.6"
        origin.infer("stable-baselines", version, "the way it stores its variables")
