"""Run external commands, logging each one at DEBUG."""

import logging
import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from crossload.redaction import without_url_secrets

_log = logging.getLogger(__name__)


def log_command(command: Sequence[str | Path], cwd: Path | None = None) -> None:
    """Environment variables are not logged, because they can hold credentials."""
    words = ("SCRIPT" if "\n" in str(w) else without_url_secrets(str(w)) for w in command)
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


#: What a library needs in order to start, and what holds no secret.
_NEEDED = re.compile(
    r"PATH|LANG|LC_\w+|TZ|USER(NAME)?|LOGNAME|GLIBC_TUNABLES|CONDA_PREFIX"
    r"|(DYLD|LD|KMP|G?OMP|MKL|OPENBLAS|VECLIB)_\w+"
    r"|SYSTEM(ROOT|DRIVE)|WINDIR|PATHEXT|COMSPEC|PROGRAM(FILES|DATA)|PROCESSOR_\w+"
    r"|NUMBER_OF_PROCESSORS"
)
_FOLDERS = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TEMP", "TMP")
#: These differ between shells, fronts and CI jobs, and say nothing to a library.
_INCIDENTAL = re.compile(
    r"_|(OLD)?PWD|SHLVL|PATH|PS\d|COLUMNS|LINES|(COLOR)?TERM|(FORCE|NO)_COLOR|STY|WINDOWID|DISPLAY"
    r"|HOSTNAME|TMPDIR|TE?MP|INVOCATION_ID|JOURNAL_STREAM|PKG_CONFIG_PATH|VIRTUAL_ENV_PROMPT"
    r"|SYSTEMD_EXEC_PID"
    r"|TMUX(_PANE)?|TERM_(PROGRAM\w*|SESSION_ID)|WT_SESSION|RUNNER_(NAME|TEMP|TRACKING_ID)"
    r"|TOX_(ENV_NAME|ENV_DIR|WORK_DIR|PARALLEL_ENV)|__TOX_\w+"
    r"|PYTEST_(CURRENT_TEST|VERSION|XDIST_\w+)"
    r"|(XDG_SESSION|SSH|DBUS|GNOME|ITERM|KITTY|VSCODE|WSL|GITHUB|ACTIONS|PIP|UV|CROSSLOAD)_\w+"
    r"|CI_(JOB|PIPELINE|COMMIT|RUNNER|CONCURRENT|REGISTRY|REPOSITORY|DEPENDENCY_PROXY)_\w+"
)


def clean_variables() -> dict[str, str]:
    """The user's variables, without those that would make another Python import wrong packages."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PYTHON") and name not in ("VIRTUAL_ENV", "__PYVENV_LAUNCHER__")
    }


def guarded_variables() -> dict[str, str]:
    """For running other people's pickles: no token, and no key."""
    return {name: value for name, value in os.environ.items() if _NEEDED.fullmatch(name)}


def withheld_variables() -> list[str]:
    """Those of the user's that a guarded worker lacks, or has with other values."""
    return sorted(significant(clean_variables()).keys() - guarded_variables().keys())


def with_empty_home(variables: Mapping[str, str], folder: Path) -> dict[str, str]:
    return {**variables, **dict.fromkeys(_FOLDERS, str(folder))}


def significant(variables: Mapping[str, str]) -> dict[str, str]:
    """Those that a result may rest on. Compiled code reads them unseen, so that is nearly all."""
    return {name: value for name, value in variables.items() if not _INCIDENTAL.fullmatch(name)}
