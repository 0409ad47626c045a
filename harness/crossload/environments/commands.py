"""Run external commands, logging each one at DEBUG."""

import logging
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from crossload.redaction import without_url_secrets

_log = logging.getLogger(__name__)


def log_command(command: Sequence[str | Path], cwd: Path | None = None) -> None:
    """Environment variables are not logged, because they can hold credentials."""
    words = (without_url_secrets(str(word)) for word in command)
    _log.debug("running %s in %s", shlex.join(words), cwd or os.curdir)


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
