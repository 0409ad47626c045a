"""Run a command, and watch its time and memory. Linux only."""

import contextlib
import itertools
import os
import select
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

MEGABYTE = 10**6
CROSSLOAD: list[str | Path] = [sys.executable, "-m", "crossload"]
_POLL_SECONDS = 0.02
_POLLS_PER_FAMILY_CHECK = 10  # listing the children reads the whole process table


@dataclass
class Measured:
    seconds: float = 0
    #: The most resident memory, in megabytes, of the controller and of any one process below it.
    controller: int = 0
    worker: int = 0
    #: The end of what it printed.
    output: str = ""


def measure(
    *arguments: str | Path, cwd: Path | None = None, statuses: tuple[int, ...] = (0,)
) -> Measured:
    return measure_command([*CROSSLOAD, *arguments], cwd, statuses)


def measure_command(
    command: list[str | Path], cwd: Path | None = None, statuses: tuple[int, ...] = (0,)
) -> Measured:
    found = Measured()
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        with psutil.Popen(command, cwd=cwd, stdout=log, stderr=log) as run:
            _watch(run, found)
        found.seconds = time.perf_counter() - start
        log.seek(0)
        found.output = log.read().decode()[-3000:]
    if run.returncode not in statuses:
        sys.exit(f"{found.output}\n{command[0]} exited with status {run.returncode}")
    return found


def _watch(run: psutil.Process, found: Measured) -> None:
    with open(os.pidfd_open(run.pid)) as ended:
        for poll in itertools.count(1):
            if select.select([ended], [], [], _POLL_SECONDS)[0]:
                return
            found.controller = max(found.controller, _peak(run))
            if poll % _POLLS_PER_FAMILY_CHECK == 0:
                found.worker = max([found.worker, *map(_peak, run.children(recursive=True))])


def _peak(process: psutil.Process) -> int:
    """The kernel's own high-water mark, so that a spike between two polls counts."""
    with contextlib.suppress(OSError), open(f"/proc/{process.pid}/status") as status:
        for line in status:
            if line.startswith("VmHWM"):
                return int(line.split()[1]) * 1024 // MEGABYTE
    return 0
