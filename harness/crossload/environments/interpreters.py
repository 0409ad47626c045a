"""Find a Python of a given version, and download one if there is none."""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from crossload.environments.commands import clean_variables, run_command
from crossload.environments.uv import OTHER_PLATFORM_ADVICE, UvFailed, run_uv
from crossload.errors import MissingInterpreter
from crossload.matrix.environment import FREE_THREADED, PYPY, split_python
from crossload.portable.platforms import APPLE_SILICON, this_platform
from crossload.progress import Progress
from crossload.reaper import marked
from crossload.storage import digest
from crossload.storage.own_folders import cache_folder, store_folder
from crossload.storage.writing import write_atomically

#: The versions of which uv has no download.
_NOT_FROM_UV = re.compile(r"3\.7(\.\d+)?")
_PROBE = """
import sys
sys.path[:] = filter(None, sys.path)
import json, os, platform, re, site
search = re.compile("PYTHON(PATH|HOME|NOUSERSITE|PLATLIBDIR)|(DY)?LD_.*")
variables = {name: value for name, value in os.environ.items() if search.fullmatch(name)}
variables["PYTHONUSERBASE"] = os.path.abspath(site.getuserbase())
if variables.get("PYTHONPATH"):
    entries = variables["PYTHONPATH"].split(os.pathsep)
    variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, entries))
print("\\n" + json.dumps({
    "version": platform.python_version(), "build": sys.version, "path": sys.path,
    "prefixes": [sys.prefix, sys.base_prefix], "implementation": sys.implementation.name,
    "free_threaded": "t" in getattr(sys, "abiflags", ""), "program": sys.executable,
    "variables": variables,
}))
"""


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    version: str
    build: str
    flavor: str  # "" for CPython with the GIL
    search_path: tuple[str, ...]
    prefixes: tuple[str, ...]
    #: What `executable` starts. A shim may start another from another folder.
    program: Path
    #: The variables that make `program` find the same modules in any folder, with any home.
    search_variables: tuple[tuple[str, str], ...]


def probe(executable: Path, variables: Mapping[str, str] | None = None) -> Interpreter | None:
    """`variables` are set besides those that any Python gets."""
    answer = _ask(executable, variables or {})
    return _described(executable, answer) if answer else None


def _ask(executable: Path, variables: Mapping[str, str], *flags: str) -> bytes:
    try:
        command: list[str | Path] = [executable, "-B", *flags, "-c", _PROBE]
        ended = run_command(command, variables={**clean_variables(), **variables}, timeout=60)
        ended.check_returncode()
        answer = ended.stdout.splitlines()[-1]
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
        flavor=FREE_THREADED
        if facts["free_threaded"]
        else facts["implementation"].replace("cpython", ""),
        search_path=tuple(facts["path"]),
        prefixes=tuple(facts["prefixes"]),
        program=Path(facts["program"] or executable),
        search_variables=tuple(sorted(facts["variables"].items())),
    )


def find_interpreter(version: str, progress: Progress) -> Interpreter:
    found = installed_interpreter(version)
    if found is None and _NOT_FROM_UV.fullmatch(version) and this_platform() == APPLE_SILICON:
        raise MissingInterpreter(
            f"Python {version} was not found, and Apple Silicon has no download of it.",
            OTHER_PLATFORM_ADVICE,
        )
    if found is None and os.environ.get("UV_PYTHON_DOWNLOADS") not in ("never", "manual"):
        found = _download(version, progress)
    if found is None:
        with_uv = "" if _NOT_FROM_UV.fullmatch(version) else f"`uv python install {version}` or "
        raise MissingInterpreter(
            f"Python {version} was not found on PATH, or in pyenv, uv or micromamba.",
            f"Get it with {with_uv}`pyenv install {version}`, "
            "or install micromamba, with which crossload downloads it.",
        )
    return found


def installed_interpreter(request: str) -> Interpreter | None:
    version, flavor = split_python(request)
    for candidate in _candidates(request):
        # Resolved, so that every virtual environment on PATH leads to the same base.
        found = _probe_base(candidate.resolve()) if candidate.is_file() else None
        if (
            found
            and found.flavor == flavor
            and re.match(rf"{re.escape(version)}(?!\d)", found.version)
        ):
            return found
    return None


@functools.cache
def _probe_base(executable: Path) -> Interpreter | None:
    """Cached until the file changes, because starting Python would slow every unchanged run."""
    status = executable.stat()
    key = digest(_PROBE, executable, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    path = cache_folder() / "interpreters" / key
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return _described(executable, path.read_bytes())
    answer = _ask(executable, {}, "-S")
    with contextlib.suppress(OSError), executable.open("rb") as file:
        if answer and file.read(2) != b"#!":  # a script may start another Python tomorrow
            write_atomically(path, answer)
    return _described(executable, answer) if answer else None


def _candidates(request: str) -> Iterator[Path]:
    version, flavor = split_python(request)
    minor = ".".join(version.split(".")[:2])
    program, other_names = f"python{minor}{flavor}", ("python3", "python")
    release = f"{minor}.*{flavor}"
    if flavor == PYPY:
        program, other_names, release = f"pypy{minor}", ("pypy3", "pypy"), f"pypy{minor}-*"
    ending = ".exe" if sys.platform == "win32" else ""
    # A shim fails for an inactive version, and for an active one may point elsewhere tomorrow.
    on_path = [Path(entry) for entry in os.get_exec_path() if Path(entry).name != "shims"]
    yield from (folder / f"{program}{ending}" for folder in on_path)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    releases = [*pyenv.glob(f"versions/{release}"), *pyenv.glob(f"pyenv-win/versions/{release}")]
    releases.sort(
        key=lambda folder: [int(n) for n in re.findall(r"\d+", folder.name)], reverse=True
    )
    yield from map(python_in, releases)
    yield from (folder / f"{name}{ending}" for folder in on_path for name in other_names)
    if (_conda_prefix(request) / "ready").exists():
        yield python_in(_conda_prefix(request))
    try:
        listed = run_uv(
            "python", "find", "--system", "--no-python-downloads", "--no-project", request
        )
    except UvFailed:
        return
    if Path(listed.splitlines()[-1]).parent.name != "shims":
        yield Path(listed.splitlines()[-1])


def python_in(prefix: Path) -> Path:
    return prefix / "python.exe" if sys.platform == "win32" else prefix / "bin" / "python"


def _conda_prefix(version: str) -> Path:
    return store_folder() / "pythons" / version


def remove_downloaded_pythons() -> None:
    for prefix in (store_folder() / "pythons").glob("*"):
        if re.fullmatch(r"(pypy)?3\.[\d.]+t?", prefix.name) and (prefix / "conda-meta").is_dir():
            shutil.rmtree(prefix, ignore_errors=True)


def _download(version: str, progress: Progress) -> Interpreter | None:
    if not _NOT_FROM_UV.fullmatch(version):
        with contextlib.suppress(UvFailed):
            with progress.step(f"fetching Python {version} with uv"):
                run_uv("python", "install", "--no-bin", version)
            return installed_interpreter(version)
    if micromamba := shutil.which("micromamba") or os.environ.get("MAMBA_EXE"):
        with progress.step(f"fetching Python {version} with micromamba"):
            _create_with_micromamba(micromamba, version)
    return installed_interpreter(version)


def _conda_package(request: str) -> str:
    version, flavor = split_python(request)
    if flavor == PYPY:
        return request
    return f"python-freethreading={version}" if flavor else f"python={version}"


def _create_with_micromamba(micromamba: str, version: str) -> None:
    import filelock

    prefix = _conda_prefix(version)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{prefix}.lock"):
        if (prefix / "ready").exists():
            return
        shutil.rmtree(prefix, ignore_errors=True)
        channel = ["--override-channels", "--channel", "conda-forge"]
        created = run_command(
            [micromamba, "create", "--yes", "--prefix", prefix, *channel, _conda_package(version)],
            variables=marked(os.environ),
        )
        if created.returncode == 0:
            (prefix / "ready").touch()
