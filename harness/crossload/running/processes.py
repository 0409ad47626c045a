"""Start a job's process, by fork or afresh, and enforce its limits."""

import contextlib
import json
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil

from crossload.environments.commands import log_command
from crossload.environments.executable_stack import stack_variables
from crossload.environments.installed import ReadyEnvironment
from crossload.errors import CrossloadError
from crossload.portable import protocol, registry, worker
from crossload.portable.protocol import OUTPUT_FILE, WarmUp
from crossload.reaper import marked

Isolation = Literal["fork", "process"]
TIME_OUT = "a time-out"
MEMORY_CAP = "the memory cap"

_log = logging.getLogger(__name__)

_BOOTSTRAP = Path(worker.__file__).with_name("bootstrap.py")
_POLL_SECONDS = 0.05
_POLLS_PER_FAMILY_CHECK = 5  # listing a process's children reads the whole process table
_WARM_UP_SECONDS = 600
_MAX_OUTPUT = 1 << 20
#: One thread a cell: the cells keep the cores busy, and a thread pool does not survive a fork.
_ONE_THREAD = ("OMP", "MKL", "OPENBLAS", "NUMEXPR")


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: int


@dataclass(frozen=True)
class Ending:
    status: int
    limit: str = ""  # which one it broke, if any


class WorkerLost(Exception):
    """The warm worker died, so nothing is known of its children."""


def default_isolation() -> Isolation:
    # macOS's own frameworks and a CUDA context do not survive a fork.
    is_safe = sys.platform == "linux" and not os.environ.get("CUDA_VISIBLE_DEVICES")
    return "fork" if is_safe else "process"


def run_in_new_process(
    environment: ReadyEnvironment,
    variables: dict[str, str],
    folder: Path,
    limits: Limits,
    stop: threading.Event,
) -> Ending:
    with _start(environment, variables, ["once", str(folder)], folder / OUTPUT_FILE) as process:

        def wait(seconds: float) -> int | None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(seconds)
            return None

        return _supervise(process.pid, wait, folder, limits, stop)


def run_in_foreground(
    environment: ReadyEnvironment, inherited: dict[str, str], folder: Path
) -> Ending:
    """On this process's own input and output, and with no limits: a person is stepping through."""
    command = _command(environment, ["debug", str(folder)], folder)
    # Ctrl-C belongs to the debugger. A handler, unlike SIG_IGN, is not inherited.
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        variables = marked(worker_variables(environment, inherited))
        return Ending(subprocess.call(command, cwd=folder, env=variables))
    finally:
        signal.signal(signal.SIGINT, handler)


class WarmWorker:
    """A process that has imported a library once, and forks a child for each job."""

    def __init__(
        self, environment: ReadyEnvironment, warm_up: WarmUp, variables: dict[str, str], log: Path
    ) -> None:
        self.started_ns = time.time_ns()
        self._title = f"{warm_up.adapter} in {environment.name}"
        self.can_fork = False
        self.used: tuple[str, ...] = ()
        self._greeting: queue.Queue[dict[str, Any]] = queue.Queue()
        self._replies: dict[str, queue.Queue[dict[str, Any]]] = {}
        self._lock = threading.Lock()
        self._is_lost = False
        their_requests, self._requests = os.pipe()
        replies, their_replies = os.pipe()
        plan = protocol.encode(warm_up)
        pipes = (their_requests, their_replies)
        try:
            self._process = _start(
                environment, variables, ["serve", *map(str, pipes), plan], log, pipes
            )
        finally:
            os.close(their_requests)
            os.close(their_replies)
        threading.Thread(target=self._listen, args=(replies,), daemon=True).start()

    def wait_until_warm(self, stop: threading.Event) -> None:
        """Where warming up fails, `can_fork` stays false, and each job's own process shows why."""
        deadline = time.monotonic() + _WARM_UP_SECONDS
        while time.monotonic() < deadline and not stop.is_set():
            with contextlib.suppress(queue.Empty):
                greeting = self._greeting.get(timeout=0.1)
                self.can_fork = greeting.get("can_fork", False)
                self.used = tuple(greeting.get("used", ()))
                for failure in greeting.get("failures", ()):
                    _log.debug("warming up %s failed:\n%s", self._title, failure.rstrip())
                return

    def run(self, folder: Path, limits: Limits, stop: threading.Event) -> Ending:
        replies: queue.Queue[dict[str, Any]] = queue.Queue()
        with self._lock:
            if self._is_lost:
                raise WorkerLost
            self._replies[str(folder)] = replies
            with contextlib.suppress(BrokenPipeError):  # the listener is about to say so
                os.write(self._requests, json.dumps(str(folder)).encode() + b"\n")

        def receive(key: str, seconds: float | None = None) -> int:
            if key not in (reply := replies.get(timeout=seconds)):
                raise WorkerLost
            return int(reply[key])

        def wait(seconds: float) -> int | None:
            with contextlib.suppress(queue.Empty):
                return receive("status", seconds)
            return None

        try:
            return _supervise(receive("pid"), wait, folder, limits, stop)
        finally:
            with self._lock:
                del self._replies[str(folder)]

    def close(self) -> None:
        with self._lock:
            self._is_lost = True
            os.close(self._requests)
        with self._process:
            _kill_group(self._process.pid)

    def _listen(self, pipe: int) -> None:
        with open(pipe, "rb") as lines, contextlib.suppress(ValueError):
            self._greeting.put(json.loads(lines.readline()))
            for reply in map(json.loads, lines):
                with self._lock:
                    if waiting := self._replies.get(reply["folder"]):
                        waiting.put(reply)
        with self._lock:
            self._is_lost = True
            for waiting in (self._greeting, *self._replies.values()):
                waiting.put({})


def worker_variables(environment: ReadyEnvironment, inherited: dict[str, str]) -> dict[str, str]:
    variables = {"CUDA_VISIBLE_DEVICES": "", **inherited, **dict(environment.search_variables)}
    variables.update(stack_variables(environment, inherited))
    variables.update({f"{name}_NUM_THREADS": "1" for name in _ONE_THREAD})
    variables.setdefault("NUMBA_THREADING_LAYER", "workqueue")  # with OpenMP, it ends a fork
    variables.update(PYTHONUNBUFFERED="1", PYTHONUTF8="1")
    variables.update(environment.variables)  # the matrix's `env`
    variables["PATH"] = os.pathsep.join([str(environment.executable.parent), *os.get_exec_path()])
    if environment.is_borrowed:
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
    return variables


def _command(environment: ReadyEnvironment, arguments: list[str], folder: Path) -> list[str | Path]:
    log_command([environment.executable, _BOOTSTRAP, "...", *arguments[:2]], folder)
    return [environment.executable, _BOOTSTRAP, protocol.encode(registry.plugins()), *arguments]


def _start(
    environment: ReadyEnvironment,
    inherited: dict[str, str],
    arguments: list[str],
    log: Path,
    pipes: tuple[int, ...] = (),
) -> "subprocess.Popen[bytes]":
    command = _command(environment, arguments, log.parent)
    with log.open("ab") as output:
        try:
            return subprocess.Popen(
                command,
                cwd=log.parent,
                env=marked(worker_variables(environment, inherited)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=pipes,
                start_new_session=True,
            )
        except OSError as error:
            raise CrossloadError(
                f"The Python of {environment.name} does not start: {error}.",
                "Run `crossload clean`, and then try again.",
            ) from None


def _supervise(
    pid: int,
    wait: Callable[[float], int | None],
    folder: Path,
    limits: Limits,
    stop: threading.Event,
) -> Ending:
    deadline = time.monotonic() + limits.seconds
    family: list[psutil.Process] = []
    limit, polls = "", 0
    try:
        while (status := wait(_POLL_SECONDS)) is None:
            polls += 1
            if polls == 1 or polls % _POLLS_PER_FAMILY_CHECK == 0:
                family = _family(pid, with_children=polls > 1)
            _trim(folder / OUTPUT_FILE)
            if limit or stop.is_set():
                _kill_group(pid)
            elif sum(map(_resident_size, family)) > limits.memory:
                limit = MEMORY_CAP
            elif time.monotonic() > deadline:
                limit = TIME_OUT
            if limit and (status := _ask_for_trace(pid, wait)) is not None:
                break
        return Ending(status, limit)
    finally:
        _kill_group(pid)
        for member in family:  # those that left the group
            with contextlib.suppress(psutil.Error):
                member.kill()


def _ask_for_trace(pid: int, wait: Callable[[float], int | None]) -> int | None:
    if sys.platform == "win32":
        return None
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGUSR1)  # faulthandler writes where it is, then lets it die
    return wait(0.2)


def _family(pid: int, *, with_children: bool) -> list[psutil.Process]:
    try:
        process = psutil.Process(pid)
        return [process, *(process.children(recursive=True) if with_children else ())]
    except psutil.Error:
        return []


def _resident_size(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def _trim(output: Path) -> None:
    with contextlib.suppress(OSError):
        if output.stat().st_size > _MAX_OUTPUT:
            os.truncate(output, 0)


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError, psutil.Error):
        if sys.platform == "win32":
            psutil.Process(pid).kill()
        else:
            os.killpg(pid, signal.SIGKILL)
