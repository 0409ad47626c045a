"""What happened in a job, written line by line so that it survives a crash."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import logging
import os
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any, Iterable

from crossload.portable.protocol import JOURNAL_FILE
from crossload.portable.worker.reads import Reads

_MAX_WARNINGS = 200
_MAX_TEXT = 20_000
_OWN_FOLDER = os.path.dirname(os.path.abspath(__file__))


class Journal:
    def __init__(self, folder: Path, already_imported: set[str]) -> None:
        self._file = os.open(folder / JOURNAL_FILE, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._process = os.getpid()
        self._warned: set[tuple[str, str]] = set()
        self._told_modules = already_imported
        self.stage = "start"
        #: In the reader: the `warnings_in_calls` of the writer, if it recorded them.
        self.writers_warnings: list[str] | None = None

    def close(self) -> None:
        os.close(self._file)

    def write(self, event: str, **details: Any) -> None:
        if os.getpid() == self._process:  # a fork made by the case does not speak for the job
            line = json.dumps({"event": event, "stage": self.stage, **details}, ensure_ascii=False)
            write_whole(self._file, line.encode(errors="replace") + b"\n")

    def enter(self, stage: str, detail: str = "") -> None:
        self.stage = stage
        self.record_imports()
        self.write("stage", detail=detail)

    def record_imports(self) -> None:
        """The cache needs them even from a job that goes on to crash."""
        new = _modules_beyond(self._told_modules)
        if new:
            self._told_modules.update(new)
            self.write("used", files=module_files(new))

    def follow(self, reads: Reads) -> None:
        def report(path: str | None) -> None:
            if path is None:
                self.write("unwatched")
            else:
                self.write("used", files=[path])

        reads.report = report
        if not reads.are_all_known:
            report(None)

    def failed(self, error: BaseException, *, case_at_fault: bool) -> None:
        frames = error.__traceback__
        while frames and frames.tb_next and _is_own(frames.tb_frame.f_code.co_filename):
            frames = frames.tb_next
        lines = traceback.format_exception(type(error), error, frames)
        self.write(
            "exception",
            type=type(error).__name__,
            message="\n".join([_text(error), *getattr(error, "__notes__", ())])[:_MAX_TEXT],
            traceback="".join(lines)[-_MAX_TEXT:],
            case_at_fault=case_at_fault,
        )

    def record_warnings(self) -> None:
        """Record every warning from here on: repeated, hidden by default, or sent to logging."""
        warnings.resetwarnings()
        warnings.simplefilter("always")
        warnings.showwarning = self._show_warning
        root = logging.getLogger()
        if not any(isinstance(handler, _LogHandler) for handler in root.handlers):
            root.addHandler(_LogHandler(self))

    def warn(self, category: str, message: str) -> None:
        if (self.stage, message) not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add((self.stage, message))
            known = self.writers_warnings
            is_new = self.stage == "outputs" and known is not None and _kind(message) not in known
            self.write("warning", category=category, message=message[:_MAX_TEXT], is_new=is_new)

    def warnings_in_calls(self) -> list[str]:
        """As digests, since a message may hold a path or a value."""
        return sorted({_kind(message) for stage, message in self._warned if stage == "outputs"})

    def _show_warning(self, message: Any, category: type, *_: Any, **__: Any) -> None:
        self.warn(category.__name__, _text(message))


class _LogHandler(logging.Handler):
    def __init__(self, journal: Journal) -> None:
        super().__init__(logging.WARNING)
        self._journal = journal

    def emit(self, record: logging.LogRecord) -> None:
        self._journal.warn(f"log of {record.name}", record.getMessage())


def _kind(message: str) -> str:
    return hashlib.sha256(ascii(message.split()[:8]).encode()).hexdigest()[:8]


def write_whole(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def _modules_beyond(known: set[str]) -> set[str]:
    # New ones come last. To touch the thousands before them would make a fork copy their pages.
    with contextlib.suppress(TypeError, RuntimeError):  # Python 3.7; another thread that imports
        new = set(itertools.takewhile(lambda name: name not in known, reversed(sys.modules)))
        if len(known) + len(new) == len(sys.modules):
            return new
    return sys.modules.keys() - known


def module_files(names: Iterable[str]) -> list[str]:
    # Not with getattr, on which a lazy module would import itself.
    files = []
    for module in map(sys.modules.get, names):
        if isinstance(module, type(sys)):
            with contextlib.suppress(AttributeError):  # PyPy's cffi libraries have no __dict__
                files.append(object.__getattribute__(module, "__dict__").get("__file__"))
    return sorted({file for file in files if isinstance(file, str) and os.path.isabs(file)})


def _is_own(filename: str) -> bool:
    return os.path.dirname(filename) == _OWN_FOLDER


def _text(value: Any) -> str:
    try:
        return str(value)
    except Exception:
        return "(its message cannot be printed)"
