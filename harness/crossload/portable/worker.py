"""The process inside an environment.

`once FOLDER` runs one job. `serve REQUESTS REPLIES PLAN` warms up, then forks a child for each
job that arrives on the first of those two pipes.
"""

from __future__ import annotations

import contextlib
import errno
import faulthandler
import importlib
import json
import os
import select
import signal
import sys
import tempfile
import threading
import traceback
from pathlib import Path
from typing import Any, NoReturn

from crossload.portable import journal
from crossload.portable.case_files import compiled
from crossload.portable.jobs import Job
from crossload.portable.memory import prepare_to_fork


def main(arguments: list[str]) -> None:
    if arguments[0] == "once":
        _run_job(Path(arguments[1]), already_imported=set())
    _warm_up(json.loads(arguments[3]))
    _serve(int(arguments[1]), int(arguments[2]))


def _serve(requests: int, replies: int) -> NoReturn:
    def reply(**message: Any) -> None:
        journal.write_whole(replies, json.dumps(message).encode() + b"\n")

    prepare_to_fork()
    imported = set(sys.modules)
    # A child would inherit the other threads' locks, and nobody to release them.
    reply(can_fork=threading.active_count() == 1, imported=journal.module_files(imported))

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
                child = _fork([requests, replies, child_ended, wake_up])
                if child == 0:
                    _run_job(Path(folder), imported)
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


def _warm_up(plan: dict[str, Any]) -> None:
    """Do ahead what each job would do. What fails here fails again in the job, and is told then."""
    with contextlib.suppress(Exception):
        getattr(importlib.import_module("crossload"), plan["adapter"]).warm_up()
    for module in plan["modules"]:
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    for file in plan["files"]:
        with contextlib.suppress(Exception):
            compiled(file, Path(file).read_bytes())
    "".encode("cp437")  # zipfile imports this codec on first use


def _run_job(folder: Path, already_imported: set[str]) -> NoReturn:
    status = 1
    try:
        _isolate(folder)
        request = json.loads((folder / journal.JOB_FILE).read_bytes())
        if request["protocol"] != journal.PROTOCOL:
            raise RuntimeError("the controller and the worker are different versions of crossload")
        record = journal.Journal(folder, already_imported)
        Job(folder, request, record).run()
        record.record_imports()
        record.write("done")
        status = 0
    except BaseException as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            status = journal.DISK_FULL
        traceback.print_exc()
    finally:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        os._exit(status)  # threads that the case left must not keep the job alive


def _isolate(folder: Path) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    output = os.open(folder / journal.OUTPUT_FILE, flags)
    os.dup2(output, 1)
    os.dup2(output, 2)
    trace = os.open(folder / journal.TRACE_FILE, flags)
    faulthandler.enable(trace, all_threads=False)
    if sys.platform != "win32":
        import resource

        faulthandler.register(signal.SIGUSR1, trace, all_threads=True, chain=True)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    scratch = folder / "scratch"
    scratch.mkdir()
    os.chdir(scratch)
    os.environ["TMPDIR"] = str(scratch)
    tempfile.tempdir = None
