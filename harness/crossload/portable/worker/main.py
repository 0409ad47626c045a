"""The process inside an environment.

`PLUGINS once FOLDER` runs one job, and `PLUGINS debug FOLDER` runs it on the terminal.
`PLUGINS serve REQUESTS REPLIES WARM_UP` warms up, then forks a child for each job that arrives on
the first of those two pipes.
"""

from __future__ import annotations

import contextlib
import errno
import faulthandler
import functools
import gc
import importlib
import itertools
import json
import os
import select
import signal
import sys
import tempfile
import threading
import traceback
from pathlib import Path
from typing import Any, Callable, NoReturn

from crossload.portable import protocol, registry
from crossload.portable.unknown_code import is_own
from crossload.portable.worker import journal
from crossload.portable.worker.case_files import compiled
from crossload.portable.worker.jobs import JobRunner
from crossload.portable.worker.reads import Reads

_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND


def main(arguments: list[str]) -> None:
    plugins, mode, *rest = arguments
    if protocol.SEARCH_PATH in os.environ:
        sys.path[:] = json.loads(os.environ.pop(protocol.SEARCH_PATH))
    registry.mount(protocol.decode(plugins))
    reads = Reads()
    if mode != "serve":
        _run_job(Path(rest[0]), set(), reads, is_debugged=mode == "debug")
    gc.disable()  # collections take a tenth of the time that torch needs to import
    plan = protocol.decode(rest[2])
    failures = _warm_up(plan)
    reads.paths.difference_update(plan.files)  # they were only compiled
    gc.enable()
    _serve(int(rest[0]), int(rest[1]), failures, reads)


def _serve(requests: int, replies: int, failures: list[str], reads: Reads) -> NoReturn:
    def reply(**message: Any) -> None:
        journal.write_whole(replies, json.dumps(message).encode() + b"\n")

    prepare_to_fork()
    forks = itertools.count(1)
    imported = set(sys.modules)
    # A child would inherit the other threads' locks, and nobody to release them.
    can_fork = threading.active_count() == 1
    used = sorted({*journal.module_files(imported), *reads.paths})
    reply(can_fork=can_fork, used=used, failures=failures)

    child_ended, wake_up = os.pipe()
    os.set_blocking(wake_up, False)
    signal.set_wakeup_fd(wake_up)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    folders: dict[int, str] = {}
    unread = b""
    while True:
        ready = select.select([requests, child_ended], [], [])[0]
        if child_ended in ready:
            os.read(child_ended, 4096)
            for child in list(folders):
                ended, status = os.waitpid(child, os.WNOHANG)
                if ended:
                    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else status >> 8
                    reply(folder=folders.pop(child), status=code)
        if requests in ready:
            received = os.read(requests, 65536)
            if not received:
                os._exit(0)
            *lines, unread = (unread + received).split(b"\n")
            for folder in map(json.loads, lines):
                if next(forks) == _FORKS_WORTH_HUGE_PAGES:
                    use_huge_pages()
                child = _fork([requests, replies, child_ended, wake_up])
                if child == 0:
                    _run_job(Path(folder), imported, reads)
                folders[child] = folder
                reply(folder=folder, pid=child)


def _fork(servers_pipes: list[int]) -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    child = os.fork()
    if child == 0:
        os.setsid()  # a group of its own, so that whatever it starts can be ended with it
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for pipe in servers_pipes:
            os.close(pipe)
    return child


def _warm_up(plan: protocol.WarmUp) -> list[str]:
    """Do ahead what each job would do. Return the tracebacks: the job itself reports a failure."""
    failures = []

    def attempt(step: Callable[[], object]) -> None:
        try:
            step()
        except Exception:
            failures.append(traceback.format_exc())

    for package in plan.packages:
        attempt(functools.partial(importlib.import_module, package))
    attempt(lambda: registry.resolve(plan.adapter).warm_up())
    third_parties = (name for name in plan.unknown_packages if not is_own(name, is_users_file=True))
    for module in (*plan.modules, *third_parties):
        with contextlib.suppress(Exception):  # a case file may import what only others have
            importlib.import_module(module)
    for module in plan.discover:
        with contextlib.suppress(Exception):
            importlib.import_module("crossload.portable.estimators.warming").warm_up(module)
    attempt(lambda: list(registry.active()))
    attempt(registry.import_built_in)
    for file in plan.files:
        with contextlib.suppress(Exception):
            compiled(file, Path(file).read_bytes())
    importlib.import_module("resource")
    "".encode("cp437")  # zipfile imports this codec on first use
    return failures


def _run_job(
    folder: Path, already_imported: set[str], reads: Reads, is_debugged: bool = False
) -> NoReturn:
    status = 1
    try:
        if is_debugged:
            from crossload.portable.worker.debugging import DebuggingJournal

            record: journal.Journal = DebuggingJournal(folder, already_imported)
        else:
            _capture_output(folder)
            record = journal.Journal(folder, already_imported)
        _isolate(folder)
        job = protocol.decode((folder / protocol.JOB_FILE).read_bytes())
        reads.ignore(str(folder), getattr(job, "saved", ""))
        record.follow(reads)
        if not already_imported:  # no warm worker has told of them
            record.write("used", files=sorted(reads.paths))
        JobRunner(folder, job, record).run()
        record.record_imports()
        record.write("done")
        status = 0
    except BaseException as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            status = protocol.DISK_FULL
        traceback.print_exc()
    finally:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        os._exit(status)  # threads that the case left must not keep the job alive


def _capture_output(folder: Path) -> None:
    output = os.open(folder / protocol.OUTPUT_FILE, _APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)


def _isolate(folder: Path) -> None:
    trace = os.open(folder / protocol.TRACE_FILE, _APPEND)
    faulthandler.enable(trace, all_threads=False)
    if sys.platform == "win32":
        import msvcrt

        # Otherwise a crash waits for a dialog or a debugger, and ends as a time-out.
        msvcrt.SetErrorMode(msvcrt.SEM_NOGPFAULTERRORBOX | msvcrt.SEM_FAILCRITICALERRORS)
    else:
        import resource

        faulthandler.register(signal.SIGUSR1, trace, all_threads=True, chain=True)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    scratch = folder / "scratch"
    scratch.mkdir()
    os.chdir(scratch)
    os.environ["TMPDIR"] = str(scratch)
    tempfile.tempdir = None


_HUGE_PAGE = 2 << 20
_MADV_COLLAPSE = 25
#: Moving the heap takes as long as it saves in about this many forks.
_FORKS_WORTH_HUGE_PAGES = 20


def prepare_to_fork() -> None:
    gc.freeze()  # else the first collection in each child copies every page


def use_huge_pages() -> None:
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):
            _move_to_huge_pages()


def _move_to_huge_pages() -> None:
    """A fork copies, and an exit frees, one entry for each page: torch's heap has 100,000 of them.

    Linux before 6.1 declines, which costs only time.
    """
    import ctypes

    advise = ctypes.CDLL(None).madvise
    advise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
    with open("/proc/self/maps", "rb") as maps:
        regions = [line.split() for line in maps]
    for span, access, _, _, _, *name in regions:
        if access == b"rw-p" and name in ([], [b"[heap]"]):
            start, end = (int(address, 16) for address in span.split(b"-"))
            for page in range(start + -start % _HUGE_PAGE, end - _HUGE_PAGE + 1, _HUGE_PAGE):
                advise(page, _HUGE_PAGE, _MADV_COLLAPSE)
