"""End every process that a run started, however the run ends.

Each one inherits a mark in its environment variables. The reaper is a separate process that waits
for the controller to exit and then kills every process with the mark. So it also reaches a process
that is stuck in C code or has left its group, and works after a SIGKILL.
"""

import atexit
import contextlib
import functools
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Mapping

_VARIABLE = "CROSSLOAD_RUN"
_starting = threading.Lock()


def marked(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables for a process that must not outlive this one."""
    with _starting:
        return {**variables, _VARIABLE: _mark()}


@functools.cache
def _mark() -> str:
    mark = uuid.uuid4().hex
    reaper = subprocess.Popen(
        [sys.executable, "-P", __file__, mark],
        stdin=subprocess.PIPE,  # nothing is written: it closes when this process exits
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that Ctrl-C does not stop it
    )
    atexit.register(reaper.communicate)
    return mark


def _reap(mark: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions to keep Ctrl-C away
    import psutil

    sys.stdin.buffer.read()
    killed: set[int] = set()
    while True:  # again, as one may have forked just before it was killed
        before = len(killed)
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.environ().get(_VARIABLE) == mark:
                    process.kill()
                    killed.add(process.pid)
        if len(killed) == before:
            return


if __name__ == "__main__":
    _reap(sys.argv[1])
