"""Find which versions wrote a file: those that it states or implies, and pins beside it.

Such text can only choose versions. Package names come from the plugins, and it can name no other
package, index or option.
"""

import functools
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from crossload.commands.user_files import catalog
from crossload.errors import BadInput
from crossload.portable import registry
from crossload.portable.formats import bytecode
from crossload.portable.formats.pickle_graph import Call
from crossload.portable.formats.saved import SavedFile
from crossload.portable.origin import Finding, Origin, VersionSource
from crossload.storage import read_text

_PIN_FILES = ("requirements.txt", "conda.yaml", "environment.yml", "environment.yaml")
_MAX_BYTES = 10**6
#: The Pythons whose code objects take this many arguments.
_PYTHONS_BY_ARGUMENTS = {
    15: ("3.7",),
    16: ("3.8", "3.9", "3.10"),
    18: ("3.11", "3.12", "3.13", "3.14", "3.15"),
}


def unknown_modules(origin: Origin) -> list[str]:
    """Those that only the user can supply."""
    known = {*catalog.known_distributions(), *sys.stdlib_module_names, "crossload"}
    return sorted(module for module in origin.modules if module.partition(".")[0] not in known)


def origin_of(file: SavedFile) -> Origin:
    """Every library is asked, as a file may hold objects of several."""
    origin = Origin(protocol=file.protocol or 0)
    for name, version in file.versions.items():
        origin.state(name, version)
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
    for path, allowed in origin.manifests.items():
        for name, version in _pins(path, _stated_python(origin)).items():
            if name in allowed:
                origin.state(name, version, path.name)
    origin.manifests = {}  # files that are alike share one origin
    return origin


def with_pins_beside(origin: Origin, model: Path, likely: Sequence[str] = ()) -> Origin | None:
    """Return the origin with the pins of the nearest file that agrees with the model's own.

    Markers are evaluated for each Python that may have written the model, the `likely` ones first.
    """
    wanted = {*catalog.distributions_in(origin), *origin.versions, *origin.companions}
    wanted = (wanted | {"joblib", "numpy", "scipy"}) & {*catalog.known_distributions().values()}
    pythons = origin.pythons or (_stated_python(origin), *likely, *reversed(catalog.PYTHONS))
    for path in (folder / name for folder in model.parents[:2] for name in _PIN_FILES):
        by_python = {
            python: {name: pin for name, pin in _pins(path, python).items() if name in wanted}
            for python in filter(None, pythons)
        }
        for pins in filter(None, by_python.values()):
            if all(_agrees(origin, name, version) for name, version in pins.items()):
                same = tuple(python for python, others in by_python.items() if others == pins)
                chosen = origin.pythons if len(same) == len(by_python) else same
                pinned = replace(origin, versions=dict(origin.versions), pythons=chosen)
                for name, version in pins.items():
                    pinned.add(name, Finding(version, VersionSource.PINS, path.name))
                return pinned
    return None


def _agrees(origin: Origin, name: str, version: str) -> bool:
    allowed = catalog.parse_requirement(origin.requirement(name)).specifier
    return allowed.contains(version, prereleases=True)


@functools.lru_cache(maxsize=1024)
def _pins(path: Path, python: str) -> dict[str, str]:
    return dict(filter(None, (catalog.pin_in(text, python) for text in _requirements_in(path))))


@functools.lru_cache(maxsize=64)
def _requirements_in(path: Path) -> list[str]:
    """Nothing if the file cannot be read, as it is only a hint."""
    try:
        text = read_text(path) if path.is_file() and path.stat().st_size < _MAX_BYTES else ""
    except BadInput:
        return []
    if text and path.suffix != ".txt":
        text = "\n".join(line for line in _conda_lines(text) if isinstance(line, str))
    lines = re.sub(r"(?m)(^|[ \t])#.*", "", text).replace("\\\n", "").split("\n")
    return [re.split(r"\s--", line)[0].strip() for line in lines]  # options, such as --hash


def _conda_lines(text: str) -> Iterator[Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        for item in YAML(typ="base").load(text)["dependencies"]:
            if isinstance(item, dict):
                yield from item.get("pip", ())
            else:  # channel::name=version=build
                yield "==".join(re.split(r"[= ]+", item.rpartition("::")[2])[:2])
    except (YAMLError, RecursionError, TypeError, KeyError, AttributeError):
        return


def _stated_python(origin: Origin) -> str:
    found = origin.versions.get("python")
    return ".".join(found.version.split(".")[:2]) if found and found.is_stated else ""


def _infer_python(origin: Origin, code_objects: list[Call]) -> None:
    if stated := _stated_python(origin):
        origin.pythons = (stated,) if code_objects else ()
    elif code_objects:
        arguments = [argument for code in code_objects for argument in code.args]
        paths = " ".join(argument for argument in arguments if isinstance(argument, str))
        possible = _PYTHONS_BY_ARGUMENTS.get(len(code_objects[0].args), ())
        named = [
            found for found in re.findall(r"[/\\]python(3\.\d+)[/\\]", paths) if found in possible
        ]
        origin.pythons = tuple(named[:1]) or possible
        reason = "a path in its bytecode" if named else "the form of its bytecode"
        origin.infer("python", " or ".join(origin.pythons), reason)
    elif origin.protocol == 5:
        origin.infer("python", ">=3.8", "its pickle protocol")
