"""Watch what a process takes from outside, so that a cached result ends when that changes."""

from __future__ import annotations

import functools
import os
import sys
from pathlib import Path
from typing import Any, Callable

from crossload.portable.protocol import EXISTENCE_OF, MODULES_IN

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
        # Python listed its search path before this could watch.
        self.paths = {MODULES_IN + os.path.abspath(entry) for entry in sys.path}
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
            self._watch_existence_tests()

    def _watch_existence_tests(self) -> None:
        """They raise no audit event."""

        def watched(test: Callable[..., bool]) -> Callable[..., bool]:
            @functools.wraps(test)
            def wrapper(*arguments: Any, **options: Any) -> bool:
                found = test(*arguments, **options)
                if arguments and isinstance(arguments[0], (str, os.PathLike)):
                    path = os.path.abspath(os.fsdecode(arguments[0]))
                    if not path.startswith((sys.prefix, sys.base_prefix)):
                        self._add(path, EXISTENCE_OF)
                return found

            return wrapper

        for name in ("exists", "isfile", "isdir"):
            wrapper = watched(getattr(os.path, name))
            for module in (os.path, sys.modules[wrapper.__module__]):  # where pickle looks for it
                setattr(module, name, wrapper)
        for name in ("exists", "is_file", "is_dir"):
            setattr(Path, name, watched(getattr(Path, name)))

    def ignore(self, *folders: str) -> None:
        self._ignored += tuple(os.path.join(folder, "") for folder in folders if folder)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _OPENINGS:
            is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
            if isinstance(arguments[0], (str, bytes, os.PathLike)) and not is_written:
                path = os.path.abspath(os.fsdecode(arguments[0]))
                is_import = sys._getframe(2).f_code.co_filename.startswith("<frozen importlib")
                if not (is_import and _is_covered(path, event in _LISTINGS)):
                    self._add(path, MODULES_IN if is_import and event in _LISTINGS else "")
        elif self.are_all_known and not _is_harmless(event, arguments):
            self.are_all_known = False
            self.report(None)

    def _add(self, path: str, mark: str = "") -> None:
        if mark + path not in self.paths and not f"{path}{os.sep}".startswith(self._ignored):
            self.paths.add(mark + path)
            self.report(mark + path)


def _is_covered(path: str, is_listing: bool) -> bool:
    """For an import: the journal has each module's file, and the cache each installed version."""
    return path.startswith((sys.prefix, sys.base_prefix)) if is_listing else path.endswith(".pyc")


def _is_harmless(event: str, arguments: tuple[Any, ...]) -> bool:
    if event == "socket.connect":
        return not isinstance(arguments[1], tuple)  # a pipe between its own processes
    return os.path.basename(str(arguments[0] or "")) in _SYSTEM_PROBES
