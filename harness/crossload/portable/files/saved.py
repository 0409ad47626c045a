"""A saved file of any known format, as its fields, its tensors and the versions that it states."""

from __future__ import annotations

import base64
import contextlib
import io
import json
import re
from typing import Any, Callable, Iterator

from crossload.portable.errors import (
    FETCH_AGAIN,
    WHOLE_FILE,
    LoadError,
    NoModel,
    Unreadable,
    describe_error,
)
from crossload.portable.files import containers, inert, legacy, tensors
from crossload.portable.files.containers import Members
from crossload.portable.files.tensors import StoredTensor

SB3, LEGACY, TORCH, PICKLE = "stable-baselines3", "stable-baselines", "torch checkpoint", "pickle"
#: The members in which stable-baselines3 keeps loose tensors: since 0.9, and before.
VARIABLES = ("pytorch_variables", "tensors")

_SERIALIZED = ":serialized:"
_STATED = {
    "Python": "python",
    "Stable-Baselines3": "stable-baselines3",
    "PyTorch": "torch",
    "Numpy": "numpy",
    "Cloudpickle": "cloudpickle",
    "Gymnasium": "gymnasium",
    "Gym": "gym",
    "OpenAI Gym": "gym",
}
#: Strict, since a file's own text must never become anything else in a requirement.
VERSION = re.compile(r"\d{1,4}(\.\d{1,4}){0,3}((a|b|rc|\.dev|\.post)\d{1,8})*")


class Field:
    """Read only when asked for, so that a damaged one spoils no other."""

    def __init__(
        self, read: Callable[[], Any], description: str = "", protocol: int | None = None
    ) -> None:
        self.graph = read
        #: What the file says of it in words.
        self.description = description
        self.protocol = protocol


class SavedFile:
    def __init__(self, name: str, kind: str) -> None:
        self.name, self.kind = name, kind
        self.fields: dict[str, Field] = {}
        self.versions: dict[str, str] = {}
        #: The inert graph of each torch member; of the whole file under "".
        self.graphs: dict[str, Callable[[], Any]] = {}
        #: A legacy file's variables, each once, and how many entries repeated them.
        self.variables: dict[str, StoredTensor] = {}
        self.repeated = 0
        self.protocol: int | None = None
        self.is_archive = False

    def tensors(self) -> Iterator[tuple[str, StoredTensor]]:
        yield from self.variables.items()
        for member, graph in self.graphs.items():
            yield from tensors.named_tensors(graph(), "" if member in VARIABLES else member)


@contextlib.contextmanager
def open_saved(source: Any) -> Iterator[SavedFile]:
    """Any failure while it is open becomes a LoadError that names the file."""
    name = str(getattr(source, "name", "the file") if hasattr(source, "read") else source)
    try:
        with contextlib.ExitStack() as resources:
            yield _identify(name, containers.open_content(source, resources), resources)
    except (LoadError, Warning):
        raise
    except Unreadable as error:
        raise LoadError(f"{name}: {error}.", {WHOLE_FILE: str(error)}, error.next_step) from None
    except OSError as error:
        why = f"it cannot be read ({error.strerror or error})"
        raise LoadError(f"{name}: {why}.", {WHOLE_FILE: why}, "Check the path.") from None
    except Exception as error:
        why = f"it is damaged, or of a form that crossload does not know ({describe_error(error)})"
        raise LoadError(f"{name}: {why}.", {WHOLE_FILE: why}, FETCH_AGAIN) from error


def _identify(name: str, content: containers.Content, resources: contextlib.ExitStack) -> SavedFile:
    if isinstance(content, dict):
        if "data.pkl" in content:
            return _from_graph(SavedFile(name, TORCH), tensors.read_checkpoint(content))
        if "data" not in content:
            shown = ", ".join(list(content)[:5]) or "nothing"
            raise NoModel(f"it is no saved model: it holds {shown}", "Give one model file.")
        return _from_members(name, content, resources)
    position = content.tell()
    start = content.read(32)
    content.seek(position)
    if tensors.OLD_CHECKPOINT.match(start):
        return _from_graph(SavedFile(name, TORCH), tensors.read_checkpoint(content))
    if start[:1] not in (b"\x80", b"(", b"c", b"}", b"]"):
        raise Unreadable("it is no zip, torch checkpoint or pickle", "Give a saved model.")
    graph = inert.read_pickle(content)
    if legacy.is_legacy(graph):
        saved = SavedFile(name, LEGACY)
        saved.fields = _fields_of(graph[0])
        saved.variables, saved.repeated = legacy.variables_in(graph[0], graph[1])
    else:
        saved = _from_graph(SavedFile(name, PICKLE), graph)
    saved.protocol = _protocol(start)
    return saved


def _from_graph(saved: SavedFile, graph: Any) -> SavedFile:
    saved.graphs[""] = lambda: graph
    items = inert.as_dict(graph) or inert.attributes_of(graph) or {}
    is_policy = items.keys() == {"state_dict", "data"}
    saved.fields = _fields_of((inert.as_dict(items["data"]) or {}) if is_policy else items)
    return saved


def _fields_of(items: dict[Any, Any]) -> dict[str, Field]:
    def field(node: Any) -> Field:
        return Field(lambda: node, node.name if isinstance(node, inert.Call) else "")

    return {name: field(node) for name, node in items.items() if isinstance(name, str)}


def _from_members(name: str, members: Members, resources: contextlib.ExitStack) -> SavedFile:
    saved = SavedFile(name, LEGACY if "parameter_list" in members else SB3)
    saved.is_archive = True
    try:
        data = json.loads(members["data"]())  # as bytes, so that any byte-order mark is understood
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"its member `data` is not valid JSON ({describe_error(error)})") from None
    saved.fields = {key: _json_field(value) for key, value in data.items()}
    saved.protocol = (
        max((field.protocol or 0 for field in saved.fields.values()), default=0) or None
    )
    if saved.kind == LEGACY:
        saved.variables = legacy.variables_in_zip(members, resources)
        return saved

    def reader(member: str) -> Callable[[], Any]:
        return lambda: tensors.read_checkpoint(containers.open_member(members, member, resources))

    for member in dict.fromkeys(path.partition("/")[0] for path in members):
        if member.endswith(".pth"):
            saved.graphs[member[: -len(".pth")]] = reader(member)
    if "policy" not in saved.graphs:
        raise Unreadable("its member policy.pth, which has the weights, is missing")
    texts = {
        n: members[n]() if n in members else b""
        for n in ("system_info.txt", "_stable_baselines3_version")
    }
    lines = texts["system_info.txt"].decode("utf-8-sig", "replace").splitlines()
    lines.append(
        f"Stable-Baselines3: {texts['_stable_baselines3_version'].decode('utf-8-sig', 'replace')}"
    )
    for line in lines:
        label, _, text = line.lstrip("- ").partition(":")
        version = text.strip().partition("+")[0]
        if label in _STATED and VERSION.fullmatch(version):
            saved.versions[_STATED[label]] = version
    return saved


def _json_field(value: Any) -> Field:
    if not (isinstance(value, dict) and _SERIALIZED in value):
        return Field(lambda: value)

    def read() -> Any:
        return inert.read_pickle(io.BytesIO(base64.b64decode(value[_SERIALIZED])))

    told = {k: v for k, v in value.items() if not k.startswith((":", "_")) and "0x" not in str(v)}
    details = ", ".join(f"{key}={' '.join(str(item).split())}" for key, item in told.items())
    description = f"{value.get(':type:', '')} {details}".strip()
    try:
        start = base64.b64decode(value[_SERIALIZED][:4])
    except (TypeError, ValueError):
        start = b""  # `read` says what is wrong with it
    return Field(read, description[:400], _protocol(start))


def _protocol(start: bytes) -> int:
    return start[1] if start[:1] == b"\x80" and len(start) > 1 else 0
