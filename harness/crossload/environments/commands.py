"""Run external commands, logging each one at DEBUG."""

import logging
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

_log = logging.getLogger(__name__)


def log_command(command: Sequence[str | Path], cwd: Path | None = None) -> None:
    """Environment variables are not logged, because they can hold credentials."""
    _log.debug("running %s in %s", shlex.join(map(str, command)), cwd or os.curdir)


def run_command(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    variables: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run a command without input, and capture its output."""
    log_command(command, cwd)
    return subprocess.run(
        command,
        cwd=cwd,
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=timeout,
    )


def clean_variables() -> dict[str, str]:
    """The user's variables, without those that would make another Python import wrong packages."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PYTHON") and name not in ("VIRTUAL_ENV", "__PYVENV_LAUNCHER__")
    }
