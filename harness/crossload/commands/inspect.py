"""What a file holds and needs, found without running any of it."""

from pathlib import Path

import msgspec
import tomlkit

from crossload.commands.user_files.models import claims_on
from crossload.commands.user_files.origin import origin_of, unknown_modules
from crossload.commands.user_files.recipes import Recipe, recipes_for
from crossload.portable.errors import DAMAGED, UNRECOGNIZED, Unreadable, describe_error
from crossload.portable.formats import bytecode, pickle_graph, tensors
from crossload.portable.formats.saved import (
    Field,
    SavedFile,
    open_saved,
    without_garbage_collection,
)
from crossload.portable.library import Library
from crossload.portable.origin import Origin
from crossload.portable.pickled.identity import ANY_LIBRARY

FORMAT = 1


class InspectedVersion(msgspec.Struct, omit_defaults=True):
    version: str
    stated: bool
    inferred_from: str = ""


class InspectedField(msgspec.Struct):
    name: str
    #: A plain value; otherwise its class, or the file's description of it.
    value: str
    modules: list[str]
    bytecode: bool
    #: Why its pickle cannot be read, if it cannot.
    damage: str | None = None
    #: The `LoadError.kind` of that failure. Only "damaged" means that the file is at fault.
    damage_kind: str | None = None


class InspectedTensor(msgspec.Struct):
    name: str
    shape: tuple[int, ...]
    dtype: str
    device: str


class Inspection(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    file: str
    kind: str
    #: "joblib" for a file that only joblib can load.
    container: str = ""
    compression: str = ""
    algorithm: str | None
    #: The plugins that can check it.
    libraries: list[str] = []
    versions: dict[str, InspectedVersion]
    fields: list[InspectedField]
    tensors: list[InspectedTensor]
    #: Parts that may hold weights but are not in `tensors`, and what each is.
    left_out: dict[str, str] = {}
    #: Entries of an unnamed list that repeat others, and are not in `tensors`.
    repeated: int
    holds_bytecode: bool
    #: Neither in the standard library nor in the environment below.
    unknown_modules: list[str]
    #: A block for matrix.toml.
    environment: str | None


@without_garbage_collection()
def inspect_file(path: Path) -> Inspection:
    with open_saved(path, allow_trailing=True) as file:
        origin, found_class = origin_of(file), file.class_name()
        owners = _owners(file, origin)
        recipe = recipes_for(origin, owners[0] if owners else None)[0]
        fields = [_inspect_field(name, field) for name, field in file.fields.items()]
        inventory = file.inventory()
        return Inspection(
            file=str(path),
            kind=file.kind,
            container=file.container,
            compression=file.compression,
            algorithm=found_class.partition(":")[2] or None,
            libraries=[library.name for library in owners if library is not ANY_LIBRARY],
            versions={
                name: InspectedVersion(found.version, found.is_stated, found.inferred_from)
                for name, found in origin.versions.items()
            }
            | {name: InspectedVersion(version, True) for name, version in origin.stamps.items()},
            fields=fields,
            tensors=[
                InspectedTensor(name, t.shape, t.dtype, t.device)
                for name, t in inventory.tensors.items()
            ],
            left_out=inventory.left_out,
            repeated=file.repeated,
            holds_bytecode=file.holds_code(),
            unknown_modules=unknown_modules(origin),
            environment=_as_toml(recipe),
        )


def _as_toml(recipe: Recipe) -> str:
    """As an `[[environment]]` for matrix.toml."""
    needs = tomlkit.inline_table()
    needs.update(dict(recipe.needs))
    optional = {"no-deps": recipe.without_dependencies, "as-of": recipe.as_of, "needs": needs}
    table = {"name": recipe.name, "python": recipe.python, "packages": recipe.packages}
    given = {key: value for key, value in optional.items() if value}
    return tomlkit.dumps({"environment": [{**table, **given}]}).strip()


def _owners(file: SavedFile, origin: Origin) -> list[Library]:
    try:
        return [library for library, _ in claims_on(file, origin)]
    except Unreadable:  # its library cannot check it, but it can still be shown
        return []


def _inspect_field(name: str, field: Field) -> InspectedField:
    try:
        graph = field.graph()
    except (Unreadable, ValueError, TypeError) as error:
        # A field is known to be a pickle, so anything else in its place is damage.
        kind = getattr(error, "kind", DAMAGED)
        kind = DAMAGED if kind == UNRECOGNIZED else kind
        return InspectedField(name, field.description, [], False, describe_error(error), kind)
    if tensors.is_plain_tensor(graph):  # a state dict may have a great many
        return InspectedField(
            name, field.description, [graph.args[5].function.module, graph.function.module], False
        )
    nodes = list(pickle_graph.walk(graph))
    modules = sorted({str(node.module) for node in nodes if isinstance(node, pickle_graph.Global)})
    if function := bytecode.as_function(graph):
        value = f"the function {function.qualname}"
    elif isinstance(graph, pickle_graph.Global):
        value = str(graph)
    elif modules or len(nodes) >= 50:
        value = field.description or type(graph).__name__
    else:
        value = _plain(graph)
    return InspectedField(name, value[:200], modules, any(map(bytecode.is_code, nodes)))


def _plain(value: object) -> str:
    import reprlib  # it stops early in a value that shares its own parts

    shortener = reprlib.Repr()
    shortener.maxlevel, shortener.maxstring, shortener.maxother = 3, 100, 100
    try:
        return shortener.repr(value)
    except ValueError:  # an integer with too many digits
        return type(value).__name__
