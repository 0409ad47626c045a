"""Saves and cells from earlier runs.

A key covers what is known before a job: crossload, the case, the environment and the file. Each
entry also lists the modules that its job imported, and counts only while those are unchanged.
"""

import contextlib
import functools
import hashlib
import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import msgspec

import crossload
from crossload.environments.installed import ReadyEnvironment
from crossload.portable import registry
from crossload.running.job_records import JobRecord
from crossload.storage import digest, file_digest, path_digest, store_folder, write_atomically

T = TypeVar("T")

_OWN_FOLDER = Path(crossload.__file__).parent


class _Entry(msgspec.Struct, Generic[T]):
    imports: list[str]
    value: T


def cache_folder() -> Path:
    return store_folder() / "cache"


@functools.cache
def own_digest() -> str:
    """Of crossload's source and every plugin's."""
    places = sorted({_OWN_FOLDER, *(Path(plugin.path) for plugin in registry.plugins())})
    return digest([path_digest(place) for place in places])


@functools.cache
def _entry_of(kind: Hashable) -> Any:
    return _Entry[kind]  # type: ignore[valid-type]


class Cache:
    def __init__(self) -> None:
        self.folder = cache_folder()
        self._is_current: dict[str, bool] = {}
        self._listed: dict[tuple[int, int], str] = {}
        self._written: list[str] = []
        #: The lists of imports of every entry that this run read or wrote.
        self._relied_on: set[str] = set()
        self._signature = functools.cache(_signature)  # the lists have most files in common

    @property
    def entries_written(self) -> int:
        return len(self._written)

    def get(self, key: str, kind: type[T]) -> T | None:
        entry: _Entry[T] | None = self._read(key, _entry_of(cast("Hashable", kind)))
        if entry is None or not all(map(self._imports_are_current, entry.imports)):
            return None
        self._relied_on.update(entry.imports)
        return entry.value

    def put(
        self,
        key: str,
        value: object,
        record: JobRecord,
        environment: ReadyEnvironment,
        case_file: Path,
    ) -> None:
        if not record.is_repeatable:
            return
        # The key has the case's own part of its file, which no warm worker imports.
        warm, own = record.imported
        imports = [
            self._list_imports(files, record.started_ns, environment.prefixes)
            for files in (warm, tuple(file for file in own if file != str(case_file)))
        ]
        if all(imports):
            self._relied_on.update(imports)
            self._written.append(key)
            self._write(key, _Entry(imports, value))

    def put_summary(self, key: str, value: object) -> None:
        """An entry that counts while all those that this run read or wrote do."""
        self._written.append(key)
        self._write(key, _Entry(sorted(self._relied_on), value))

    def take_back(self) -> None:
        """Remove the entries that this run made."""
        for key in self._written:
            Path(self._path(key)).unlink(missing_ok=True)

    def _list_imports(
        self, files: tuple[str, ...], since_ns: int, prefixes: tuple[str, ...]
    ) -> str:
        """Store the files' signatures under a name. Empty where one changed while the job ran."""
        memo = (hash(files), since_ns)
        if memo not in self._listed:
            # The key has all of crossload.
            files = tuple(file for file in files if not file.startswith(f"{_OWN_FOLDER}{os.sep}"))
            signatures = {
                file: _signature(file, by_content=not file.startswith(prefixes)) for file in files
            }
            name = ""
            if not any(_changed_since(file, since_ns) for file in files):
                name = hashlib.sha256(msgspec.json.encode(signatures)).hexdigest()[:32]
                if not self._imports_are_current(name):
                    self._write(name, signatures)
                    self._is_current[name] = True
            self._listed[memo] = name
        return self._listed[memo]

    def _imports_are_current(self, name: str) -> bool:
        if name not in self._is_current:
            signatures = self._read(name, dict[str, str])
            self._is_current[name] = signatures is not None and all(
                self._signature(file, " " not in signature) == signature
                for file, signature in signatures.items()
            )
        return self._is_current[name]

    def _path(self, key: str) -> str:
        return f"{self.folder}/entries/{key[:2]}/{key}"

    def _write(self, key: str, value: object) -> None:
        body = msgspec.json.encode(value)
        write_atomically(Path(self._path(key)), iter([_checksum(key, body), b"\n", body]))

    def _read(self, key: str, kind: type[T]) -> T | None:
        """A damaged entry is a missing one."""
        with (
            contextlib.suppress(OSError, msgspec.MsgspecError),
            open(self._path(key), "rb", buffering=0) as file,
        ):
            checksum, _, body = file.read().partition(b"\n")
            if checksum == _checksum(key, body):
                return msgspec.json.decode(body, type=kind)
        return None


def _checksum(key: str, body: bytes) -> bytes:
    found = hashlib.sha256(key.encode())
    found.update(body)
    return found.hexdigest().encode()


def _signature(file: str, by_content: bool) -> str:
    try:
        if by_content:
            return file_digest(file)
        status = os.stat(file)
    except OSError:
        return "no file"
    return f"{status.st_size} {status.st_mtime_ns}"


def _changed_since(file: str, since_ns: int) -> bool:
    try:
        return os.stat(file).st_mtime_ns > since_ns
    except OSError:
        return False
