"""What a file holds and needs, found without running any of it."""

import sys
from pathlib import Path

import msgspec

from crossload.files.origin import KNOWN_PACKAGES, modules_in, origin_of
from crossload.files.recipes import recipes_for
from crossload.portable.errors import Unreadable, describe_error
from crossload.portable.files import algorithms, bytecode, inert
from crossload.portable.files.saved import Field, open_saved

FORMAT = 1


class InspectedVersion(msgspec.Struct, omit_defaults=True):
    version: str
    stated: bool
    inferred_from: str = ""


class InspectedField(msgspec.Struct):
    name: str
    #: A plain value as it is; else its class, or what the file says of it.
    value: str
    modules: list[str]
    bytecode: bool
    #: Why its pickle cannot be read, where it cannot.
    damage: str | None = None


class InspectedTensor(msgspec.Struct):
    name: str
    shape: tuple[int, ...]
    dtype: str
    device: str


class Inspection(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    file: str
    kind: str
    algorithm: str | None
    versions: dict[str, InspectedVersion]
    fields: list[InspectedField]
    tensors: list[InspectedTensor]
    #: Entries of an unnamed list that repeat others, and are not in `tensors`.
    repeated: int
    holds_bytecode: bool
    #: Neither in the standard library nor in the environment below.
    unknown_modules: list[str]
    #: A block for matrix.toml.
    environment: str | None


def inspect_file(path: Path) -> Inspection:
    with open_saved(path) as file:
        origin, found_class = origin_of(file), algorithms.class_of(file)
        recipe = next(recipes_for(origin), None)
        fields = [_inspect_field(name, field) for name, field in file.fields.items()]
        whole = file.graphs[""]() if "" in file.graphs else None
        return Inspection(
            file=str(path),
            kind=file.kind,
            algorithm=found_class and found_class.partition(":")[2],
            versions={
                name: InspectedVersion(found.version, not found.inferred_from, found.inferred_from)
                for name, found in origin.versions.items()
            },
            fields=fields,
            tensors=[
                InspectedTensor(name, t.shape, t.dtype, t.device) for name, t in file.tensors()
            ],
            repeated=file.repeated,
            holds_bytecode=any(field.bytecode for field in fields) or bytecode.holds_code(whole),
            unknown_modules=unknown_modules(origin.modules),
            environment=recipe.as_toml() if recipe else None,
        )


def unknown_modules(modules: set[str]) -> list[str]:
    known = {*KNOWN_PACKAGES, *sys.stdlib_module_names, "crossload"}
    return sorted(module for module in modules if module.partition(".")[0] not in known)


def _inspect_field(name: str, field: Field) -> InspectedField:
    try:
        graph = field.graph()
    except (Unreadable, ValueError, TypeError) as error:
        return InspectedField(name, field.description, [], False, describe_error(error))
    modules = sorted(modules_in(graph))
    if function := bytecode.as_function(graph):
        value = f"the function {function.qualname}"
    elif isinstance(graph, inert.Global):
        value = str(graph)
    elif modules or sum(1 for _ in zip(inert.walk(graph), range(50), strict=False)) == 50:
        value = field.description or type(graph).__name__
    else:
        value = _plain(graph)
    return InspectedField(name, value[:200], modules, bytecode.holds_code(graph))


def _plain(value: object) -> str:
    import reprlib  # it stops early in a value that shares its own parts

    shortener = reprlib.Repr()
    shortener.maxlevel, shortener.maxstring, shortener.maxother = 3, 100, 100
    try:
        return shortener.repr(value)
    except ValueError:  # an integer with too many digits
        return type(value).__name__
