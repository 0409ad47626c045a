"""Finding a Python of a given version, and fetching one where there is none."""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from crossload.environments.uv import UvFailed, run_uv
from crossload.errors import MissingInterpreter
from crossload.progress import Progress
from crossload.reaper import marked
from crossload.storage import digest, store_folder, write_atomically

_ALLOWED = re.compile(
    r"PATH|LANG|LC_\w+|TZ|(DY)?LD_LIBRARY_PATH|OPENBLAS_(CORETYPE|L2_SIZE)|SYSTEMROOT|WINDIR|PATHEXT"
)
_PROBE = """
import sys
sys.path[:] = filter(None, sys.path)
import json, platform
print("\\n" + json.dumps({
    "version": platform.python_version(), "build": sys.version, "path": sys.path,
    "prefixes": [sys.prefix, sys.base_prefix], "implementation": sys.implementation.name,
    "free_threaded": "t" in getattr(sys, "abiflags", ""),
}))
"""


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    version: str
    build: str
    is_standard: bool  # CPython with the GIL
    search_path: tuple[str, ...]
    prefixes: tuple[str, ...]


def clean_variables() -> dict[str, str]:
    """The user's variables, less those that would lead another Python to the wrong packages."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PYTHON") and name not in ("VIRTUAL_ENV", "__PYVENV_LAUNCHER__")
    }


def guarded_variables(scratch: Path) -> dict[str, str]:
    """For running other people's pickles: no token, no key, and an empty home folder."""
    allowed = {name: value for name, value in os.environ.items() if _ALLOWED.fullmatch(name)}
    return {**allowed, **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(scratch))}


def probe(executable: Path) -> Interpreter | None:
    return _described(executable, answer) if (answer := _ask(executable)) else None


def _ask(executable: Path, *flags: str) -> bytes:
    try:
        answer = subprocess.run(
            [executable, "-B", *flags, "-c", _PROBE],
            env=clean_variables(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=True,
        ).stdout.splitlines()[-1]
        json.loads(answer)
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return b""
    return answer


def _described(executable: Path, answer: bytes) -> Interpreter:
    facts = json.loads(answer)
    return Interpreter(
        executable,
        version=facts["version"].rstrip("+"),
        build=facts["build"],
        is_standard=facts["implementation"] == "cpython" and not facts["free_threaded"],
        search_path=tuple(facts["path"]),
        prefixes=tuple(facts["prefixes"]),
    )


def find_interpreter(version: str, progress: Progress) -> Interpreter:
    found = installed_interpreter(version)
    if found is None and os.environ.get("UV_PYTHON_DOWNLOADS") not in ("never", "manual"):
        found = _download(version, progress)
    if found is None:
        raise MissingInterpreter(
            f"Python {version} is not on PATH, under pyenv, or among uv's or micromamba's.",
            f"Get it with `uv python install {version}` or `pyenv install {version}`, "
            "or install micromamba.",
        )
    return found


def installed_interpreter(version: str) -> Interpreter | None:
    for candidate in _candidates(version):
        # Resolved, so that every virtual environment on PATH leads to the same base.
        found = _probe_base(candidate.resolve()) if candidate.is_file() else None
        if found and found.is_standard and re.match(rf"{re.escape(version)}(?!\d)", found.version):
            return found
    return None


@functools.cache
def _probe_base(executable: Path) -> Interpreter | None:
    """The answer is kept while the file is the same, as to ask would slow every cached run."""
    status = executable.stat()
    key = digest(_PROBE, executable, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    path = store_folder() / "cache" / "interpreters" / key
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return _described(executable, path.read_bytes())
    answer = _ask(executable, "-S")
    with contextlib.suppress(OSError), executable.open("rb") as file:
        if answer and file.read(2) != b"#!":  # a script may start another Python tomorrow
            write_atomically(path, answer)
    return _described(executable, answer) if answer else None


def _candidates(version: str) -> Iterator[Path]:
    minor = ".".join(version.split(".")[:2])
    ending = ".exe" if sys.platform == "win32" else ""
    # A shim fails for an inactive version, and for an active one may point elsewhere tomorrow.
    on_path = [Path(entry) for entry in os.get_exec_path() if Path(entry).name != "shims"]
    yield from (folder / f"python{minor}{ending}" for folder in on_path)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    releases = [*pyenv.glob(f"versions/{minor}.*"), *pyenv.glob(f"pyenv-win/versions/{minor}.*")]
    releases.sort(
        key=lambda folder: [int(n) for n in re.findall(r"\d+", folder.name)], reverse=True
    )
    yield from map(_python_in, releases)
    yield from (folder / f"{name}{ending}" for folder in on_path for name in ("python3", "python"))
    if (_conda_prefix(version) / "ready").exists():
        yield _python_in(_conda_prefix(version))
    try:
        listed = run_uv(
            "python", "find", "--system", "--no-python-downloads", "--no-project", version
        )
    except UvFailed:
        return
    if Path(listed.splitlines()[-1]).parent.name != "shims":
        yield Path(listed.splitlines()[-1])


def _python_in(prefix: Path) -> Path:
    return prefix / "python.exe" if sys.platform == "win32" else prefix / "bin" / "python"


def _conda_prefix(version: str) -> Path:
    return store_folder() / "pythons" / version


def _download(version: str, progress: Progress) -> Interpreter | None:
    try:
        with progress.step(f"fetching Python {version} with uv"):
            run_uv("python", "install", "--no-bin", version)
    except UvFailed:
        if micromamba := shutil.which("micromamba") or os.environ.get("MAMBA_EXE"):
            with progress.step(f"fetching Python {version} with micromamba"):
                _create_with_micromamba(micromamba, version)
    return installed_interpreter(version)


def _create_with_micromamba(micromamba: str, version: str) -> None:
    import filelock

    prefix = _conda_prefix(version)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{prefix}.lock"):
        if (prefix / "ready").exists():
            return
        shutil.rmtree(prefix, ignore_errors=True)
        channel = ["--override-channels", "--channel", "conda-forge"]
        created = subprocess.run(
            [micromamba, "create", "--yes", "--prefix", prefix, *channel, f"python={version}"],
            env=marked(os.environ),
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if created.returncode == 0:
            (prefix / "ready").touch()
