"""Read Keras's files without TensorFlow, and without running anything."""

from __future__ import annotations

import base64
import contextlib
import difflib
import functools
import glob
import io
import json
import re
from pathlib import Path
from typing import Any, Callable, Iterator

from crossload.plugin import SavedFile, Unreadable, pickle_graph, tensors
from crossload.portable.errors import Damaged, unreadable_on_error
from crossload.portable.formats import limits
from crossload.portable.formats.inventory import Inventory
from crossload.portable.formats.pickle_graph import Call, Global
from crossload.portable.formats.zips import zip_members

_ZIPPED = ("config.json", "metadata.json", "model.weights.h5")
_SAVED_MODEL = ("saved_model.pb", "keras_metadata.pb", "fingerprint.pb", "variables", "assets")
_VERSION = re.compile(rb'"keras_version": "([\w.-]+)"')
_ARCHITECTURE = re.compile(rb'"class_name\W+[A-Z]')
_NAMES_A_FUNCTION = re.compile(r"(.*_)?activation|loss|(weighted_)?metrics|fn|function")


class KerasFile(SavedFile):
    def __init__(self, path: Path, kind: str, suffix: str, version: str, config: Any) -> None:
        super().__init__(str(path), f"Keras {kind}")
        #: The ending that Keras expects of it, and a range where it states no version.
        self.suffix, self.version, self.releases = suffix, version, ""
        self.config, self.has_model = config, kind != "weights"
        self.side_files: list[str] = []
        self.has_optimizer_state = False
        self.hdf5: Callable[[], Any] | None = lambda: path

    def class_name(self) -> str:
        return f"keras:{self.config[0].get('class_name')}" if self.config else ""

    def settings(self) -> dict[str, Any]:
        names = {name.name: name.module for name in self.names() if name.name != "__dict__"}
        state = {"weights alone": not self.has_model, "has state": self.has_optimizer_state}
        return {"version": self.version, "suffix": self.suffix, "custom": names, **state}

    def names(self) -> list[Global]:
        """The user's classes and functions. HDF5 gives no module, which suggests a script."""
        found = {"__dict__": "__main__"} if self.calls() else {}  # a Lambda's globals
        for key, node in _walk(self.config):
            is_function = isinstance(node, str) and _NAMES_A_FUNCTION.fullmatch(key)
            entry = node if isinstance(node, dict) else {"class_name": is_function and node}
            name = entry.get("config" if entry.get("class_name") == "function" else "class_name")
            (package, _, name), module = str(name or "").rpartition(">"), entry.get("module")
            is_own = package not in ("", "Custom") or not self._is_built_in(name, entry)
            if (
                is_own
                and name.isidentifier()
                and not re.match(r"(tf_)?keras\b|tensorflow\b", str(module))
            ):
                found[name] = "__main__" if module in (None, "builtins") else str(module)
        return [Global(module, name) for name, module in found.items()]

    def _is_built_in(self, name: str, entry: dict[str, Any]) -> bool:
        """Keras 3 also takes a class by a name such as f1_score."""
        is_old = self.version.startswith("2.")
        known = _built_in(is_old).get(name if is_old else name.lower().replace("_", ""))
        return name[:1] == "_" or (known is not None and known in str(entry.get("config", known)))

    def calls(self) -> list[Call]:
        """Each Lambda's function. Weights alone need all of --script, which names one of these."""
        if not (self.has_model or self.config):
            usual = ("keras", "tf", "tensorflow", "layers", "Sequential", "Model", "model")
            return [Call(Global("types", "CodeType"), (0, usual))]
        texts = (node for key, node in _walk(self.config) if key in ("function", "code", "value"))
        found = (one for one in texts if isinstance(one, str) and re.match(r"(4w|Yw).{40}", one))
        return [_as_code(base64.b64decode(text)) for text in found]

    def holds_code(self) -> bool:
        return bool(self.config and self.calls())

    def is_optimizer_state(self, name: str) -> bool:
        return name.startswith(("optimizer_weights/", "optimizer/", "metrics/"))

    def inventory(self) -> Inventory:
        self.variables = dict(self.tensors())
        return super().inventory()

    def tensors(self) -> Iterator[tuple[str, tensors.StoredTensor]]:
        source, found = self.hdf5 and self.hdf5(), {}

        def read(name: str) -> Any:
            with _opened(source) as file:
                return file[name][...]

        def note(name: str, item: Any) -> None:
            if hasattr(item, "dtype"):
                if item.external or item.is_virtual:
                    raise Unreadable(f"its weight {name} lies in another file")
                limits.check_ratio(item.nbytes, item.id.get_storage_size())
                stored = str(item.dtype), item.shape, "cpu", functools.partial(read, name)
                found[re.sub("^model_weights/", "", name)] = tensors.StoredTensor(*stored)

        if source:
            with _opened(source) as file:
                file.visititems(note)
        return iter(found.items())


def members_of(folder: Path) -> list[str]:
    if all((folder / name).is_file() for name in _ZIPPED):
        return [*_ZIPPED, *(["assets"] if (folder / "assets").exists() else [])]
    return [n for n in _SAVED_MODEL if (folder / n).exists()] if _metadata_in(folder) else []


@unreadable_on_error()
def read(path: Path) -> KerasFile | None:
    members = members_of(path)
    if members:
        is_unzipped = _ZIPPED[0] in members
        return (
            _from_members(path, lambda n: (path / n).read_bytes())
            if is_unzipped
            else _from_saved_model(path)
        )
    if path.suffix == ".index" and any(path.parent.glob(f"{glob.escape(path.stem)}.data-*")):
        advice = "Load it into its model in the release that wrote it, and save that whole."
        raise Unreadable("it is a TensorFlow checkpoint, which crossload does not read", advice)
    with path.open("rb") if path.is_file() else io.BytesIO() as stream:
        head = stream.read(64)
    is_zip = head.startswith(b"PK") and any(name.encode() in head for name in (*_ZIPPED, "assets/"))
    if is_zip and all(_member(path, name, size=0) is not None for name in _ZIPPED):
        return _from_members(path, functools.partial(_member, path))
    return _from_hdf5(path) if head.startswith(b"\x89HDF") else None


def _member(path: Path, name: str, size: int = -1) -> Any:
    """Return None if the zip lacks it."""
    with contextlib.ExitStack() as resources:
        read = zip_members(resources.enter_context(path.open("rb")), resources, 0).get(name)
        return read and (read() if size else b"")


def _from_members(path: Path, member: Callable[[str], bytes]) -> KerasFile:
    config, metadata = (json.loads(member(name)) for name in _ZIPPED[:2])
    file = KerasFile(path, "model", ".keras", metadata["keras_version"], [config])
    file.hdf5 = lambda: io.BytesIO(member(_ZIPPED[2]))
    return file


def _metadata_in(folder: Path) -> str:
    """A SavedModel has Keras's description as JSON inside a protocol buffer."""
    paths = [folder / name for name in _SAVED_MODEL[:2] if (folder / name).is_file()]
    data = paths[-1].read_bytes() if paths else b""
    return data.decode("latin1") if _VERSION.search(data) else ""


def _from_saved_model(path: Path) -> KerasFile:
    text, decode = _metadata_in(path), json.JSONDecoder().raw_decode
    found = (decode(text, one.start())[0] for one in re.finditer(r'\{"(class_)?name": ', text))
    root = next(one for one in found if "keras_version" in one)
    config = [root.get("model_config", root), root.get("training_config")]
    file = KerasFile(path, "SavedModel", "", root["keras_version"], config)
    file.hdf5, file.unread["variables"] = None, "only TensorFlow reads them"
    return file


def _from_hdf5(path: Path) -> KerasFile | None:
    with _opened(path) as stored:
        stated = {n: v.decode() if isinstance(v, bytes) else v for n, v in stored.attrs.items()}
        groups, is_named = set(stored), "vars" in stored and "name" in stored["vars"].attrs
    version, beside = str(stated.get("keras_version", "")), _architectures_beside(path, groups)
    if "model_config" in stated:
        config = [json.loads(stated.get(f"{n}_config", "null")) for n in ("model", "training")]
        file = KerasFile(path, "model in HDF5", ".h5", version, config)
        file.has_optimizer_state = "optimizer_weights" in groups
        file.side_files = [name for name, one in beside[:1] if one["config"] == config[0]["config"]]
        return file
    if not ({"layer_names", "layer_names0"} & stated.keys() or "vars" in groups):
        return None
    file = KerasFile(path, "weights", ".weights.h5" if "vars" in groups else ".h5", version, [])
    for name, config in beside[:1]:
        file.config, file.side_files = [config], [name]
        file.version = version or config.get("keras_version", "")
    file.releases = ">=3.4" if is_named else ">=3" if file.config and not file.version else ""
    return file


def _architectures_beside(weights: Path, layers: set[str]) -> list[tuple[str, Any]]:
    """First those that have all of these layers, and whose name is most like that of the file."""
    found = []
    for path in weights.parent.glob("*.json"):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError), path.open(
            "rb"
        ) as file:
            if _ARCHITECTURE.search(file.read(1 << 16).replace(b"\0", b"")):
                config = architecture_in(path)
                lacks = any(
                    repr(name) not in str(config) for name in layers - {"top_level_model_weights"}
                )
                likeness = difflib.SequenceMatcher(None, path.stem, weights.stem).ratio()
                if config["config"] and config["class_name"] in (
                    "Sequential",
                    "Functional",
                    "Model",
                ):
                    found.append((lacks, -likeness, path.name, config))
    return [one[2:] for one in sorted(found)]


def architecture_in(path: Path) -> Any:
    config = json.loads(path.read_bytes())
    return json.loads(config) if isinstance(config, str) else config  # json.dump(model.to_json())


def _opened(source: Any) -> Any:
    import h5py

    try:
        return h5py.File(source, "r")
    except OSError as error:
        raise Damaged(f"it is a truncated or damaged HDF5 file ({error})") from None


def _walk(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each node with the key above it, less those that name nothing to import."""
    yield key, node
    kind = str(node.get("class_name", "")) if isinstance(node, dict) else ""
    is_by_output = _NAMES_A_FUNCTION.fullmatch(key) and not kind
    for inner, item in node.items() if isinstance(node, dict) else ():
        if inner != "inbound_nodes" and not re.fullmatch("function|.*OpLambda|Instance.*", kind):
            yield from _walk(item, key if is_by_output else inner)
    for item in node if isinstance(node, list) else ():
        yield from _walk(item, key)


@functools.lru_cache(maxsize=None)
def _built_in(is_old: bool) -> dict[str, str]:
    _, old, new = Path(__file__).with_name("built_in.txt").read_text("utf-8").split("\n\n")
    pairs = (word.partition(":") for word in (old if is_old else f"{old} {new}").split())
    return {name if is_old else name.lower().replace("_", ""): key for name, _, key in pairs}


def _as_code(data: bytes) -> Call:
    """Of a marshalled code object, just what tells its Python and the globals that it needs."""
    start = 21 if data[21] & 0x7F == ord("s") else 25
    code = data[start + 5 :][: int.from_bytes(data[start + 1 : start + 5], "little")]
    resumes = {b"\x97\0", b"\x95\0", b"\x80\0"} & {code[at : at + 2] for at in range(0, 20, 2)}
    args: list[Any] = [0] * (16 if start == 25 else 18 if resumes else 15)
    names = (data[one.end() :][: ord(one[1])] for one in re.finditer(rb"(?s)[\xdaZ](.)", data))
    args[6:9] = code, tuple(name.decode("latin1") for name in names), data.decode("latin1")
    ends = (n for n in range(len(data)) if data[: -n or None].endswith(n.to_bytes(4, "little")))
    args[13] = data[len(data) - next((n for n in ends if n), 0) :]  # the table of lines is last
    return Call(Global("types", "CodeType"), tuple(args))


def is_pickled_model(call: Call) -> bool:
    is_method = isinstance(call.function, Call) and "_unpickle_model" in call.function.args
    has_state = "keras_version" in (pickle_graph.attributes_of(call) or ())
    return is_method or has_state or call.name.endswith(".deserialize_model_from_bytecode")


def bytes_in_pickle(call: Call) -> bytes:
    """A pickled model holds a whole saved file, or its parts."""
    found = []
    for node in pickle_graph.walk(call):
        array = tensors.as_tensor(node)
        data = array.read().tobytes() if array else node
        data = data.encode("latin1", "replace") if isinstance(data, str) else data
        found += [bytes(data)] if isinstance(data, (bytes, bytearray)) else []
    return b"".join(found)


def version_in_pickle(call: Call) -> str:
    stated = (pickle_graph.attributes_of(call) or {}).get("keras_version")
    found = _VERSION.search(bytes_in_pickle(call))
    return bytes(pickle_graph.as_bytes(stated or (found[1] if found else b""))).decode("latin1")
