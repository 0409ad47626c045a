"""A saved file of any known format, as its fields, its tensors and the versions that it states."""

from __future__ import annotations

import contextlib
import gc
import os
import re
from pathlib import Path
from typing import IO, Any, Callable, Collection, Iterator

from crossload.portable import registry
from crossload.portable.errors import (
    WHOLE_FILE,
    Inaccessible,
    LoadError,
    NoModel,
    OverLimit,
    Unreadable,
    unreadable_on_error,
)
from crossload.portable.formats import (
    bytecode,
    checkpoints,
    compression,
    containers,
    pickle_graph,
    pickles,
    signatures,
    tensors,
)
from crossload.portable.formats.inventory import Inventory, named_tensors
from crossload.portable.formats.tensors import StoredTensor
from crossload.portable.formats.zips import Members

_CHECKPOINT_MEMBER = re.compile(r"data\.pkl|data/.*|byteorder|version|\..*|code/.*")


class Field:
    """A field is read on demand, so that a damaged one does not affect the others."""

    def __init__(
        self, read: Callable[[], Any], description: str = "", protocol: int | None = None
    ) -> None:
        self.graph = read
        #: The file's own description of it.
        self.description = description
        self.protocol = protocol


class SavedFile:
    """A file that was read without running it. A library subclasses it for a format of its own."""

    #: The kinds that crossload reads by itself.
    TORCH, PICKLE = "torch checkpoint", "pickle"

    def __init__(self, name: str, kind: str) -> None:
        self.name, self.kind = name, kind
        self.fields: dict[str, Field] = {}
        #: The versions that it states, by distribution. Pass each through `as_version`.
        self.versions: dict[str, str] = {}
        #: The pickle graph of each member; of the whole file under "".
        self.graphs: dict[str, Callable[[], Any]] = {}
        #: Tensors that are in no graph, and how many entries of the file repeated them.
        self.variables: dict[str, StoredTensor] = {}
        self.repeated = 0
        self.protocol: int | None = None
        self.is_archive = False
        #: Whether a library read it with `read_path`.
        self.is_own_format = False
        #: "joblib" when only joblib can load the file; otherwise empty.
        self.container = ""
        #: "gzip", "bz2", "xz", "lzma" or "zlib" for a compressed pickle; otherwise empty.
        #: `joblib.load` reads all of them. Plain `pickle` needs both this and `container` empty.
        self.compression = ""
        #: The module of joblib that the file names, which may be another package's copy.
        self.joblib_module = ""
        #: What follows the first object, where several were written to one file.
        self.trailing = ""
        #: The members and bytes that crossload does not read, and what each is.
        self.unread: dict[str, str] = {}
        #: The names in a zipped torch checkpoint.
        self.members: Collection[str] = ()
        self._nodes: dict[type, list[Any]] | None = None

    def set_fields(self, items: dict[Any, Any]) -> None:
        """Take the fields from a dict in a pickle graph."""

        def field(node: Any) -> Field:
            return Field(lambda: node, node.name if isinstance(node, pickle_graph.Call) else "")

        self.fields = {name: field(node) for name, node in items.items() if isinstance(name, str)}

    def class_name(self) -> str:
        """Return the model's class as `module:Class`, or "" if the file does not show it."""
        graph = self.graphs[""]() if "" in self.graphs else None
        is_object = pickle_graph.attributes_of(graph) and not pickle_graph.as_dict(graph)
        return ":".join(graph.name.rsplit(".", 1)) if graph and is_object else ""

    def pickles(self) -> list[Any]:
        """Return the graph of the whole file, or else that of each field that can be read."""
        if "" in self.graphs:
            return [self.graphs[""]()]
        found = []
        for field in self.fields.values():
            with contextlib.suppress(Unreadable, ValueError):
                found.append(field.graph())
        return found

    def calls(self) -> list[pickle_graph.Call]:
        """Return each object that `pickles` would build."""
        return self._nodes_of(pickle_graph.Call)

    def names(self) -> list[pickle_graph.Global]:
        """Return each name that `pickles` would import."""
        return self._nodes_of(pickle_graph.Global)

    def holds_code(self) -> bool:
        """Whether `pickles` hold bytecode."""
        kinds = (pickle_graph.Global, pickle_graph.Call, bytes, bytearray)
        return any(bytecode.is_code(node) for kind in kinds for node in self._nodes_of(kind))

    def devices(self) -> set[str]:
        """Return the devices that a torch checkpoint's tensors were saved on."""
        return {storage.device for storage in self._nodes_of(checkpoints.Storage)}

    def _nodes_of(self, kind: type) -> list[Any]:
        if self._nodes is None:
            found: dict[type, list[Any]] = {
                kind: []
                for kind in (
                    pickle_graph.Call,
                    pickle_graph.Global,
                    checkpoints.Storage,
                    bytes,
                    bytearray,
                )
            }
            for node in pickle_graph.walk(self.pickles(), _parts_of_tensor):
                if type(node) in found:
                    found[type(node)].append(node)
            self._nodes = found
        return self._nodes[kind]

    def tensors(self) -> Iterator[tuple[str, StoredTensor]]:
        """Yield the tensors that keys, indexes and attributes lead to. `inventory` has all."""
        yield from self.variables.items()
        for member, graph in self.graphs.items():
            yield from named_tensors(graph(), self.prefix_of(member))

    def prefix_of(self, member: str) -> str:
        """Return what the names of a member's tensors start with."""
        return member

    def inventory(self) -> Inventory:
        """Return every tensor, and each part that may hold others but cannot be read."""
        found = Inventory()
        found.tensors.update(self.variables)
        for member, graph in self.graphs.items():
            found.add_graph(graph(), self.prefix_of(member))
        found.left_out.update(self.unread)
        return found

    def weights(self) -> Inventory:
        """Return the part of the inventory that `load_parameters` gives."""
        found = self.inventory()
        found.tensors = {n: t for n, t in found.tensors.items() if not self.is_optimizer_state(n)}
        return found

    def is_optimizer_state(self, name: str) -> bool:
        match = re.match(r"((?:[^.]+\.)*?)(?:state|param_groups)\.\d+\.", name)
        if not match or self.kind != self.TORCH:
            return False
        node = self.graphs[""]()
        for key in match[1].split(".")[:-1]:
            if isinstance(node, (list, tuple)):
                node = dict(enumerate(node))
            items = pickle_graph.as_dict(node) or dict(getattr(node, "items", ()))
            node = items.get(key, items.get(int(key)) if key.isdecimal() else None)
        return "param_groups" in (pickle_graph.as_dict(node) or ())


@contextlib.contextmanager
def open_saved(source: Any, allow_trailing: bool = False) -> Iterator[SavedFile]:
    """Any failure while the file is open becomes a LoadError that names it.

    A file that holds several objects in a row is refused, unless the caller allows that and tells
    the user about `trailing`.
    """
    name = str(getattr(source, "name", "the file") if hasattr(source, "read") else source)
    try:
        with contextlib.ExitStack() as resources, unreadable_on_error():
            with without_garbage_collection():
                file = _read(name, source, resources)
            if file.trailing and not allow_trailing:
                raise Unreadable(file.trailing, "Save each object to a file of its own.")
            yield file
    except Unreadable as error:
        raise _load_error(name, error) from error.__cause__
    except MemoryError:
        problem = OverLimit("there is not enough memory to read it", "Free some memory and retry.")
        raise _load_error(name, problem) from None
    except OSError as error:
        why = f"it cannot be read ({error.strerror or error})"
        raise _load_error(name, Inaccessible(why)) from None


@contextlib.contextmanager
def without_garbage_collection() -> Iterator[None]:
    """A large graph has millions of containers and no garbage, so the search only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _parts_of_tensor(node: pickle_graph.Call) -> tuple[Any, ...] | None:
    """A plain tensor's names and storage. The rest of it is numbers and an empty dict of hooks."""
    if not tensors.is_plain_tensor(node):
        return None
    return node.function, node.args[0], node.args[5].function


def _load_error(name: str, error: Unreadable) -> LoadError:
    return LoadError(f"{name}: {error}.", {WHOLE_FILE: str(error)}, error.next_step, error.kind)


def _read(name: str, source: Any, resources: contextlib.ExitStack) -> SavedFile:
    if not hasattr(source, "read") and os.path.exists(source):
        own = registry.first_answer(lambda library: library.read_path(Path(source)))
        if own:
            own.is_own_format = True
            return own
    file = _identify(name, containers.open_content(source, resources), resources)
    if file.kind not in (SavedFile.TORCH, SavedFile.PICKLE):
        return file
    return registry.first_answer(lambda library: library.refine(file)) or file


def _identify(name: str, content: containers.Content, resources: contextlib.ExitStack) -> SavedFile:
    if isinstance(content, dict):
        return _from_archive(name, content, resources)
    found = signatures.identify(signatures.head_of(content))
    if found is signatures.OLD_CHECKPOINT:
        saved = _from_graph(SavedFile(name, SavedFile.TORCH), checkpoints.read_checkpoint(content))
    elif found in signatures.COMPRESSIONS:
        content = compression.decompress_pickle(content, found, resources)
        saved = _from_pickle(name, content)
        saved.compression = found.name
        if found is signatures.ZLIB:  # nothing else writes a bare zlib stream
            saved.container = "joblib"
    else:
        saved = _from_pickle(name, content)
    _note_the_rest(saved, content)
    return saved


def _from_archive(name: str, members: Members, resources: contextlib.ExitStack) -> SavedFile:
    if containers.is_checkpoint(members):
        saved = _from_graph(SavedFile(name, SavedFile.TORCH), checkpoints.read_checkpoint(members))
        saved.members = members.keys()
        for member in members:
            is_empty_constants = member == "constants.pkl" and "constants/0" not in members
            if not (_CHECKPOINT_MEMBER.fullmatch(member) or is_empty_constants):
                saved.unread[member] = "a member that is not part of a plain checkpoint"
        return saved
    found = registry.first_answer(lambda library: library.read_archive(name, members, resources))
    if found is None:
        shown = ", ".join(list(members)[:5]) or "nothing"
        raise NoModel(f"it is not a saved model: it holds {shown}", "Give one model file.")
    found.is_archive = True
    return found


def _from_pickle(name: str, stream: IO[bytes]) -> SavedFile:
    head, unpickler = signatures.head_of(stream), pickles.FileUnpickler(stream)
    saved = _from_graph(SavedFile(name, SavedFile.PICKLE), unpickler.graph())
    saved.protocol = pickle_graph.protocol_of(head)
    saved.joblib_module = unpickler.joblib_module
    saved.container = "joblib" if saved.joblib_module else ""
    return saved


def _note_the_rest(saved: SavedFile, stream: IO[bytes]) -> None:
    """A loader stops at the end of the first object, whatever follows."""
    position, head = stream.tell(), signatures.head_of(stream)
    size = stream.seek(0, 2) - position
    if size > len(head) or head.strip(b"\0 \t\r\n"):
        following = signatures.identify(head.lstrip())
        what = following.description if following else "data in an unrecognized format"
        saved.unread["(after the first object)"] = f"{size} bytes that start with {what}"
        if following:
            saved.trailing = f"its first object is followed by {what}"


def _from_graph(saved: SavedFile, graph: Any) -> SavedFile:
    saved.graphs[""] = lambda: graph
    saved.set_fields(pickle_graph.as_dict(graph) or pickle_graph.attributes_of(graph) or {})
    return saved
