"""Running uv with the user's own index and certificate settings."""

import collections
import configparser
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from crossload.errors import CrossloadError
from crossload.reaper import marked

_CERTIFICATE_VARIABLES = ("PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
#: They would send an install elsewhere than into the environment that is being built.
_TARGET_VARIABLES = ("UV_PYTHON", "UV_SYSTEM_PYTHON", "VIRTUAL_ENV", "PYTHONPATH", "PYTHONHOME")
_UNREACHABLE = ("Failed to fetch", "error sending request", "network was disabled", "dns error")


class UvFailed(Exception):
    @property
    def is_network_fault(self) -> bool:
        return any(sign in str(self) for sign in _UNREACHABLE)

    @property
    def is_disk_full(self) -> bool:
        return "No space left on device" in str(self)


def run_uv(
    *arguments: str | Path, cwd: Path | None = None, on_line: Callable[[str], None] | None = None
) -> str:
    """Return the end of what uv printed. `cwd` decides which uv.toml or pyproject.toml it reads."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "--color=never", "--no-progress", *map(str, arguments)]
    lines: collections.deque[str] = collections.deque(maxlen=25)
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=marked(uv_variables(cwd)),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                lines.append(line.rstrip())
                if on_line and line.strip():
                    on_line(line.strip())
        except BaseException:
            process.kill()
            raise
    if process.returncode < 0:
        raise CrossloadError(f"uv was killed by signal {-process.returncode}.", "Run it again.")
    if process.returncode:
        raise UvFailed("\n".join(lines).strip())
    return "\n".join(lines).strip()


def uv_variables(cwd: Path | None = None) -> dict[str, str]:
    """The user's variables, with pip's index and certificate where uv was told of none."""
    variables = {name: value for name, value in os.environ.items() if name not in _TARGET_VARIABLES}
    pip_settings = _pip_settings()
    index = variables.get("PIP_INDEX_URL") or pip_settings.get("index-url")
    if index and not _uv_has_index(cwd):
        variables["UV_DEFAULT_INDEX"] = index
    certificates = [*map(variables.get, _CERTIFICATE_VARIABLES), pip_settings.get("cert")]
    if certificate := next(filter(None, certificates), None):
        variables.setdefault("SSL_CERT_FILE", certificate)
    if "UV_NATIVE_TLS" not in variables:
        variables.setdefault("UV_SYSTEM_CERTS", "1")  # a private mirror's authority is kept there
    return variables


def chosen_index(cwd: Path | None = None) -> str | None:
    """The index that the user's variables give uv, for the few steps that need pip."""
    variables = uv_variables(cwd)
    return variables.get("UV_DEFAULT_INDEX") or variables.get("UV_INDEX_URL")


def _config_home() -> Path:
    name = "APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME"
    return Path(os.environ.get(name) or Path.home() / ".config")


def _pip_settings() -> dict[str, str]:
    files: list[str | Path] = [
        "/etc/xdg/pip/pip.conf",
        "/etc/pip.conf",
        Path.home() / ".pip" / "pip.conf",
        *(_config_home() / "pip" / name for name in ("pip.conf", "pip.ini")),
        os.environ.get("PIP_CONFIG_FILE", ""),
    ]
    parser = configparser.RawConfigParser()
    try:
        parser.read(files, encoding="utf-8")
    except (configparser.Error, UnicodeDecodeError):
        return {}
    sections = [parser[name] for name in ("global", "install") if name in parser]
    return {key.replace("_", "-"): value for section in sections for key, value in section.items()}


def _uv_has_index(cwd: Path | None) -> bool:
    if os.environ.keys() & {"UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_CONFIG_FILE"}:
        return True
    start = cwd or Path.cwd()
    folders = [start, *start.parents, _config_home() / "uv", Path("/etc/uv")]
    for file in (folder / name for folder in folders for name in ("uv.toml", "pyproject.toml")):
        if file.is_file():
            text = file.read_bytes()
            if b"index-url" in text or b"uv.index]]" in text or b"[[index]]" in text:
                return True
    return False
