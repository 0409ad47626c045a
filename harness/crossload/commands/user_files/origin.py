"""Find which versions wrote a file: those that it states or implies, and pins beside it.

Such text can only choose versions. Package names come from the plugins and the reader, and it can
name no other package, index or option.
"""

import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from crossload.commands.user_files import catalog
from crossload.commands.user_files.pins import PinFile, pins_in, requirements_in
from crossload.portable import registry
from crossload.portable.formats import bytecode, pickle_graph
from crossload.portable.formats.code_versions import pythons_of
from crossload.portable.formats.pickle_graph import Call
from crossload.portable.formats.saved import SavedFile
from crossload.portable.origin import Finding, Origin, VersionSource, as_version
from crossload.portable.third_party.membership import is_scipy_model


def unknown_modules(origin: Origin) -> list[str]:
    """Those that no plugin knows."""
    known = {*catalog.known_distributions(), *sys.stdlib_module_names, "crossload"}
    return sorted(module for module in origin.modules if module.partition(".")[0] not in known)


def missing_packages(origin: Origin) -> list[str]:
    """The top-level packages that only the user can supply."""
    packages = {module.partition(".")[0] for module in unknown_modules(origin)}
    return sorted(packages - origin.third_parties.keys())


def origin_of(file: SavedFile) -> Origin:
    """Every library is asked, as a file may hold objects of several."""
    origin = Origin(protocol=file.protocol or 0)
    for name, version in file.versions.items():
        origin.state(name, version)
    # A script's globals are no name that only the script has.
    origin.modules = {str(name.module) for name in file.names() if name.name != "__dict__"}
    _note_unknown_objects(file, origin)
    if file.kind == file.TORCH:
        origin.modules.add("torch")
    if file.container == "joblib":
        origin.modules.add(file.joblib_module or "joblib")
    origin.companions.update({file.compression} & {"lz4"})
    _infer_python(origin, [call for call in file.calls() if bytecode.is_code(call.function)])
    if any(module.startswith("numpy._core") for module in origin.modules):
        origin.infer("numpy", ">=2", "the module numpy._core")
    elif any(module.startswith("numpy.core") for module in origin.modules):
        origin.infer("numpy", "<2", "the module numpy.core")
    origin.has_unknown_code = bool(unknown_modules(origin) or origin.pythons)
    list(registry.answers(lambda library: library.infer_versions(file, origin)))
    origin.has_unknown_code = bool(
        unknown_modules(origin) or origin.pythons
    )  # a plugin may know some
    for path, allowed in origin.manifests.items():
        for name, version in pins_in(requirements_in(path), _stated_python(origin)).items():
            if name in allowed:
                origin.state(name, version, path.name)
    origin.manifests = {}  # files that are alike share one origin
    return origin


class Pinned(NamedTuple):
    """A file's origin with the pins that belong to it."""

    origin: Origin | None = None
    #: All of those pins, for the packages that the user adds.
    pins: Mapping[str, Finding] = {}
    #: Why each nearer file was not used.
    unused: tuple[str, ...] = ()


def with_pins(
    origin: Origin,
    files: Sequence[PinFile],
    reader: Mapping[str, str],
    likely: Sequence[str] = (),
    added: Collection[str] = (),
) -> Pinned:
    """Take the first file that agrees with the model's own versions, and is not the reader's.

    Markers are evaluated for each Python that may have written the model, the `likely` ones first.
    """
    wanted = {*catalog.distributions_in(origin), *origin.versions, *origin.companions}
    wanted = (wanted | {"joblib", "numpy", "scipy"}) & {*catalog.known_distributions().values()}
    wanted.update(origin.third_parties.values())
    pythons = origin.pythons or (_stated_python(origin), *likely, *reversed(catalog.PYTHONS))
    unused: list[str] = []
    for file in files:
        by_python = {python: pins_in(file.requirements, python) for python in filter(None, pythons)}
        problem = file.problem
        for pins in () if problem else by_python.values():
            own = {name: pin for name, pin in pins.items() if name in (*wanted, *added)}
            if other := next((n for n, pin in own.items() if not agrees(origin, n, pin)), None):
                problem = f"the model was not saved with {other} {own[other]}"
            elif own and not file.is_dated and own.items() <= _public(reader).items():
                problem = "its versions are the reader's"
            elif own or (pins and file.source == VersionSource.USER):
                same = tuple(python for python, others in by_python.items() if others == pins)
                chosen = origin.pythons if len(same) == len(by_python) else same
                stated = ".".join(pins.get("python", "").split(".")[:2])
                chosen = (stated,) if stated in (chosen or catalog.PYTHONS) else chosen
                pinned = replace(origin, versions=dict(origin.versions), pythons=chosen)
                found = {name: Finding(pin, file.source, file.label) for name, pin in pins.items()}
                for name in own.keys() & wanted:
                    if origin.versions.get(name, found[name]).source != VersionSource.FILE:
                        pinned.add(name, found[name])
                if file.source == VersionSource.USER and origin.has_unknown_code:
                    others = pins.keys() - {*wanted, *added, "python"}
                    pinned.companions = {*origin.companions, *(f"{n}=={pins[n]}" for n in others)}
                return Pinned(pinned, found, tuple(unused))
        unused += [f"{file.label} was not used: {problem}"] if problem else []
    return Pinned(unused=tuple(unused))


def _note_unknown_objects(file: SavedFile, origin: Origin) -> None:
    modules = {*unknown_modules(origin), *filter(is_scipy_model, origin.modules)}
    modules.update(m for m in origin.modules if m.partition(".")[0] in catalog.dated_by_source())
    stored: dict[str, set[str]] = {
        f"{name.module}:{name.name}": set() for name in file.names() if name.module in modules
    }
    for call in file.calls() if stored else ():
        module, _, name = call.name.rpartition(".")
        state, package = pickle_graph.attributes_of(call), module.partition(".")[0]
        if not state or f"{module}:{name}" not in stored:
            continue
        # A library may list the attributes that it left out, or put into other files.
        lists = (value for key, value in state.items() if str(key).startswith("__"))
        listed = (item for value in lists if isinstance(value, list) for item in value)
        stored[f"{module}:{name}"].update(n for n in (*state, *listed) if isinstance(n, str))
        if version := next(filter(None, map(as_version, _stamps_in(state, package))), ""):
            origin.stamps.setdefault(package, version)
    origin.stored = {name: tuple(sorted(stored[name])) for name in sorted(stored)}


def _stamps_in(state: dict[Any, Any], package: str) -> Iterator[object]:
    """Under the library's name, or in the last entry of a history."""
    for name, value in state.items():
        if str(name).strip("_") == f"{package}_version":
            yield value
        elif isinstance(value, list) and value and isinstance(value[-1], dict):
            yield value[-1].get(package)


def _public(versions: Mapping[str, str]) -> dict[str, str]:
    return {name: version.partition("+")[0] for name, version in versions.items()}


def agrees(origin: Origin, name: str, version: str) -> bool:
    allowed = catalog.parse_requirement(origin.requirement(name)).specifier
    return allowed.contains(version, prereleases=True)


def _stated_python(origin: Origin) -> str:
    found = origin.versions.get("python")
    return ".".join(found.version.split(".")[:2]) if found and found.is_stated else ""


def _infer_python(origin: Origin, code_objects: list[Call]) -> None:
    if stated := _stated_python(origin):
        origin.pythons = (stated,) if code_objects else ()
    elif code_objects:
        arguments = [argument for code in code_objects for argument in code.args]
        paths = " ".join(argument for argument in arguments if isinstance(argument, str))
        possible = pythons_of(code_objects) or catalog.PYTHONS
        named = [
            found for found in re.findall(r"[/\\]python(3\.\d+)[/\\]", paths) if found in possible
        ]
        origin.pythons = tuple(named[:1]) or possible
        reason = "a path in its bytecode" if named else "the form of its bytecode"
        origin.infer("python", " or ".join(origin.pythons), reason)
    elif origin.protocol == 5:
        origin.infer("python", ">=3.8", "its pickle protocol")
