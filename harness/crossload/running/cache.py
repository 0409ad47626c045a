"""Saves and cells from earlier runs.

A key covers what is known before a job: crossload, the case, the environment and the file. Each
entry also lists the modules, files and folders that its job read, and counts only while those are
unchanged.
"""

import contextlib
import functools
import hashlib
import os
import re
import stat
import threading
import uuid
from collections.abc import Hashable
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import msgspec

import crossload
from crossload.environments.installed import ReadyEnvironment
from crossload.portable import registry
from crossload.portable.protocol import EXISTENCE_OF, MODULES_IN
from crossload.running.job_records import JobRecord
from crossload.storage import digest, file_digest, path_digest
from crossload.storage.own_folders import cache_folder

T = TypeVar("T")

_OWN_FOLDER = Path(crossload.__file__).parent
_GENERATION_FILE = "generation"
_NO_SUCH_LIST = "forgotten"
_MODULE = re.compile(r"\w+|.*\.(pyc?|so|pyd|pth)")
_LARGE = 20 * 10**6


class _Entry(msgspec.Struct, Generic[T]):
    file_lists: list[str]
    value: T


@functools.cache
def own_digest() -> str:
    """Of crossload's source and every plugin's."""
    return digest([path_digest(place) for place in _own_places()])


def _own_places() -> list[Path]:
    return sorted({_OWN_FOLDER, *(Path(plugin.path) for plugin in registry.plugins())})


@functools.cache
def _entry_of(kind: Hashable) -> Any:
    return _Entry[kind]  # type: ignore[valid-type]


class Cache:
    def __init__(self) -> None:
        self.folder = cache_folder()
        #: A key has all of crossload, and whatever a job finds in these folders of the store.
        self._in_keys = tuple(
            f"{place}{os.sep}"
            for place in (*_own_places(), self.folder / "saves", self.folder.with_name("scratch"))
        )
        self._is_current: dict[str, bool] = {}
        self._listed: dict[tuple[int, int], str] = {}
        self._listing = threading.Lock()
        #: A line for each key. A list of them would take three times the memory.
        self._written = bytearray()
        #: The lists of files of every entry that this run read or wrote.
        self._relied_on: set[str] = set()
        self._signature = functools.cache(_signature)  # the lists have most files in common

    @property
    def entries_written(self) -> int:
        return self._written.count(b"\n")

    def get(self, key: str, kind: type[T]) -> T | None:
        entry: _Entry[T] | None = self._read(key, _entry_of(cast("Hashable", kind)))
        if entry is None or not all(map(self._files_are_current, entry.file_lists)):
            return None
        self._relied_on.update(entry.file_lists)
        return entry.value

    def put(
        self,
        key: str,
        value: object,
        record: JobRecord,
        environment: ReadyEnvironment,
        case_file: Path,
    ) -> None:
        # The key has the case's own part of its file, which no warm worker imports, and its folder.
        warm, own = record.used
        in_key = str(case_file), str(case_file.parent)
        with self._listing:  # a worker's first jobs end together, with the same long list
            lists = [
                self._list_files(files, record.started_ns, environment.prefixes)
                for files in (warm, tuple(file for file in own if file not in in_key))
            ]
        if all(lists):
            self._relied_on.update(lists)
            self._written.extend(f"{key}\n".encode())
            self._write(key, _Entry(lists, value))

    def put_summary(self, key: str, value: object) -> None:
        """An entry that counts while all those that this run read or wrote do."""
        self._written.extend(f"{key}\n".encode())
        self._write(key, _Entry(sorted(self._relied_on), value))

    def forget(self) -> None:
        """Free what is known of the entries so far. A summary that is put later never counts."""
        self._is_current.clear()
        self._listed.clear()
        self._signature.cache_clear()
        self._relied_on = {_NO_SUCH_LIST}

    @property
    def generation(self) -> str:
        """Changes when an entry is evicted, since a summary may repeat what that one said."""
        return _signature(str(self.folder / _GENERATION_FILE), by_content=True)

    def evict(self, key: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path(key))
            (self.folder / _GENERATION_FILE).write_text(uuid.uuid4().hex)

    def take_back(self) -> None:
        """Remove the entries that this run made."""
        for key in self._written.decode().splitlines():
            Path(self._path(key)).unlink(missing_ok=True)

    def _list_files(self, files: tuple[str, ...], since_ns: int, prefixes: tuple[str, ...]) -> str:
        """Store the files' signatures under a name. Empty where one changed while the job ran."""
        memo = (hash(files), since_ns)
        if memo not in self._listed:
            signatures = {
                file: _signature(file, by_content=_is_known_by_content(file, prefixes))
                for file in files
                if not f"{_unmarked(file)}{os.sep}".startswith(self._in_keys)
            }
            name = ""
            if not any(_changed_since(file, since_ns, prefixes) for file in signatures):
                name = hashlib.sha256(msgspec.json.encode(signatures)).hexdigest()[:32]
                if not self._files_are_current(name):
                    self._write(name, signatures)
                    self._is_current[name] = True
            self._listed[memo] = name
        return self._listed[memo]

    def _files_are_current(self, name: str) -> bool:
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
        path = Path(self._path(key))
        path.parent.mkdir(parents=True, exist_ok=True)
        # Not atomically, which takes five times as long: the checksum shows an unfinished entry.
        path.write_bytes(b"%b\n%b" % (_checksum(key, body), body))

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


def _unmarked(file: str) -> str:
    return file.lstrip(EXISTENCE_OF + MODULES_IN)


def _is_known_by_content(file: str, prefixes: tuple[str, ...]) -> bool:
    """Installed files and large ones are known by size and time, which is quicker."""
    return not file.startswith(prefixes) and os.path.isfile(file) and os.path.getsize(file) < _LARGE


def _signature(file: str, by_content: bool) -> str:
    try:
        status = os.stat(_unmarked(file))
        if file.startswith(EXISTENCE_OF):
            return str(stat.S_IFMT(status.st_mode))
        if stat.S_ISDIR(status.st_mode):
            names = sorted(set(os.listdir(_unmarked(file))) - {"__pycache__"})
            return digest([n for n in names if _MODULE.fullmatch(n) or file[0] != MODULES_IN])
        if by_content and stat.S_ISREG(status.st_mode):
            return file_digest(file)
    except (OSError, ValueError):
        return "no file"
    return f"{status.st_size} {status.st_mtime_ns}"


def _changed_since(file: str, since_ns: int, prefixes: tuple[str, ...]) -> bool:
    is_only_asked_for, file = file.startswith(EXISTENCE_OF), _unmarked(file)
    if is_only_asked_for and not os.path.isfile(file):
        return False
    try:
        status = os.stat(file)
    except (OSError, ValueError):  # it may have been there when the job looked
        folder = os.path.dirname(file)
        return os.path.isdir(folder) and _changed_since(folder, since_ns, prefixes)
    if stat.S_ISDIR(status.st_mode):  # an environment's own gains a __pycache__
        return status.st_mtime_ns > since_ns and not file.startswith(prefixes)
    return status.st_mtime_ns > since_ns or not stat.S_ISREG(status.st_mode)  # as a pipe may
