"""Watch what a process takes from outside, so that a cached result ends when that changes."""

from __future__ import annotations

import os
import sys
from typing import Any, Callable

_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
_LISTINGS = ("os.listdir", "os.scandir")
_OPENINGS = ("open", "sqlite3.connect", "ctypes.dlopen", *_LISTINGS)
_PROGRAMS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")
_EVENTS = frozenset((*_OPENINGS, *_PROGRAMS, "socket.connect"))
#: Libraries ask these about the machine itself.
_SYSTEM_PROBES = ("uname", "lscpu", "sysctl", "ldconfig", "file", "wmic", "ver", "fc-list")


class Reads:
    """The files and folders that Python opens. What compiled code opens by itself is not seen."""

    def __init__(self) -> None:
        self.paths: set[str] = set()
        #: False once it has used what no file stands for, such as a server. 3.7 cannot be watched.
        self.are_all_known = hasattr(sys, "addaudithook")
        #: Called with each new path, or with None when `are_all_known` turns false.
        self.report: Callable[[str | None], None] = lambda path: None
        self._ignored: tuple[str, ...] = _SYSTEM_FOLDERS
        if self.are_all_known:
            note = self._note

            def hook(event: str, arguments: tuple[Any, ...]) -> None:
                if event in _EVENTS:  # it is called for each `id()` too, so it must be quick
                    note(event, arguments)

            sys.addaudithook(hook)

    def ignore(self, *folders: str) -> None:
        self._ignored += tuple(os.path.join(folder, "") for folder in folders if folder)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _OPENINGS:
            is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
            if isinstance(arguments[0], (str, bytes, os.PathLike)) and not is_written:
                self._add(os.path.abspath(os.fsdecode(arguments[0])), event in _LISTINGS)
        elif self.are_all_known and not _is_harmless(event, arguments):
            self.are_all_known = False
            self.report(None)

    def _add(self, path: str, is_listing: bool) -> None:
        if path in self.paths or f"{path}{os.sep}".startswith(self._ignored):
            return
        # The journal has each module's own file, and the cache knows each installed version.
        is_import = sys._getframe(3).f_code.co_filename.startswith("<frozen importlib")
        is_installed = path.startswith((sys.prefix, sys.base_prefix)) and path not in sys.path
        if not (is_import and (is_installed if is_listing else path.endswith(".pyc"))):
            self.paths.add(path)
            self.report(path)


def _is_harmless(event: str, arguments: tuple[Any, ...]) -> bool:
    if event == "socket.connect":
        return not isinstance(arguments[1], tuple)  # a pipe between its own processes
    return os.path.basename(str(arguments[0] or "")) in _SYSTEM_PROBES
