"""Find which versions wrote a file, stated or inferred.

A file can only contribute version numbers to a requirement. Package names come from the plugins.
"""

import functools
import re
import sys
from typing import Any

from crossload.environments.store import built_releases
from crossload.portable import registry
from crossload.portable.formats import bytecode, pickle_graph
from crossload.portable.formats.pickle_graph import Call, Global
from crossload.portable.formats.saved import SavedFile
from crossload.portable.library import Origin

#: What the pickles of any library may name.
COMMON_PACKAGES = ("cloudpickle", "dill", "joblib", "numpy", "scipy")
#: The Pythons whose code objects take this many arguments.
_PYTHONS_BY_ARGUMENTS = {
    15: ("3.7",),
    16: ("3.8", "3.9", "3.10"),
    18: ("3.11", "3.12", "3.13", "3.14", "3.15"),
}

_built_releases = functools.cache(built_releases)


def known_distributions() -> dict[str, str]:
    """The distribution behind each top-level module that is installed when a file names it."""
    known = {name: name for name in COMMON_PACKAGES}
    for library in registry.libraries():
        known.update(library.distributions)
    return known


def unknown_modules(origin: Origin) -> list[str]:
    """Those that only the user can supply."""
    known = {*known_distributions(), *sys.stdlib_module_names, "crossload"}
    return sorted(module for module in origin.modules if module.partition(".")[0] not in known)


def modules_in(graph: Any) -> set[str]:
    return {str(node.module) for node in pickle_graph.walk(graph) if isinstance(node, Global)}


def origin_of(file: SavedFile) -> Origin:
    """Every library is asked, as a file may hold objects of several."""
    origin = Origin(installed=_built_releases())
    for name, version in file.versions.items():
        origin.state(name, version)
    origin.protocol = file.protocol or 0
    origin.modules = {str(name.module) for name in file.names()}
    if file.kind == file.TORCH:
        origin.modules.add("torch")
    if file.container == "joblib":
        origin.modules.add(file.joblib_module or "joblib")
    _infer_python(origin, [call for call in file.calls() if bytecode.is_code(call.function)])
    if any(module.startswith("numpy._core") for module in origin.modules):
        origin.infer("numpy", ">=2", "the module numpy._core")
    elif any(module.startswith("numpy.core") for module in origin.modules):
        origin.infer("numpy", "<2", "the module numpy.core")
    list(registry.answers(lambda library: library.infer_versions(file, origin)))
    return origin


def _infer_python(origin: Origin, code_objects: list[Call]) -> None:
    stated = origin.versions.get("python")
    if stated:
        origin.pythons = (".".join(stated.version.split(".")[:2]),) if code_objects else ()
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
