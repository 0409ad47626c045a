"""Run uv with the user's indexes, credentials and certificates, but no resolver settings."""

import collections
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from crossload.environments.commands import log_command
from crossload.environments.index_settings import Settings, index_settings, uv_settings
from crossload.environments.retries import with_retries
from crossload.errors import CrossloadError
from crossload.reaper import marked
from crossload.storage.temporary import temporary_folder

NETWORK_ADVICE = "Check the network, and your index and certificate settings for uv or pip."
CREDENTIALS_ADVICE = (
    "Give credentials for that index: in its URL, in ~/.netrc, or in UV_INDEX_<NAME>_USERNAME "
    "and UV_INDEX_<NAME>_PASSWORD."
)
OTHER_PLATFORM_ADVICE = (
    "Run crossload on Linux on x86-64, such as in a container with --platform linux/amd64."
)

_UNREACHABLE = ("Failed to fetch", "error sending request", "network was disabled", "dns error")
_FETCHING_COMMANDS = ("pip", "build")
_checked_indexes: set[str] = set()


class UvFailed(Exception):
    """uv exits with the same status for all of these, so only its output tells them apart."""

    @property
    def is_network_fault(self) -> bool:
        return any(sign in str(self) for sign in _UNREACHABLE)

    @property
    def is_disk_full(self) -> bool:
        return "No space left on device" in str(self)

    @property
    def is_forbidden(self) -> bool:
        return self.denied_status == "403 Forbidden"

    @property
    def release_without_wheel(self) -> str | None:
        """What has wheels for other platforms only, and no source to build from."""
        found = re.search(r"(\S+) (?:has|have) no wheels with a matching platform tag", str(self))
        return found[1] if found else None

    @property
    def denied_status(self) -> str | None:
        """The HTTP status with which an index denied access."""
        found = re.search(r"401\s+Unauthorized|403\s+Forbidden", str(self))
        return " ".join(found[0].split()) if found else None


def run_uv(
    *arguments: str | Path,
    cwd: Path | None = None,
    on_line: Callable[[str], None] | None = None,
    settings: Settings | None = None,
    retries: bool = True,
) -> str:
    """Return the last lines of uv's output. `cwd` selects the project whose indexes apply."""
    import tomlkit
    from uv import find_uv_bin

    if arguments[0] in _FETCHING_COMMANDS:
        settings = settings or index_settings(cwd)
        if settings.index_strategy != "first-index":
            _check_credentials(settings, cwd)
        if settings.index_variable:  # a nightly can be replaced under the same name
            arguments = (*arguments, "--refresh")
        arguments = (*arguments, "--no-sources")  # [tool.uv.sources] would replace a release
    settings = settings or uv_settings(cwd)
    config = dict(settings.config)
    if backend := config.pop("torch-backend", None):
        config["pip"] = {"torch-backend": backend}
    # The folder is private to the user, which matters because index URLs can hold passwords.
    with temporary_folder() as scratch:
        config_file = Path(scratch, "uv.toml")  # with this file given, uv reads no other
        config_file.write_text(tomlkit.dumps(config), encoding="utf-8")
        options = ["--color=never", "--no-progress", f"--config-file={config_file}"]
        command = [find_uv_bin(), *options, *arguments]
        # uv has tried again by itself after any other failure that may pass.
        return with_retries(
            lambda: _run(command, cwd, settings, on_line),
            lambda error: retries and isinstance(error, UvFailed) and error.is_forbidden,
        )


def clean_downloads(packages: Iterable[str]) -> bool:
    """Drop them from uv's cache. Return False if another uv is using it."""
    settings = uv_settings(None)
    settings.variables.setdefault("UV_LOCK_TIMEOUT", "5")
    try:
        run_uv("cache", "clean", *sorted(packages), settings=settings)
    except UvFailed:
        return False
    return True


def _check_credentials(settings: Settings, cwd: Path | None) -> None:
    """When uv searches all indexes, it skips one that answers 401. So ask each one alone."""
    for url in settings.indexes:
        if url.startswith("http") and url not in _checked_indexes:
            config = {k: v for k, v in settings.config.items() if "index" not in k}
            variables = {k: v for k, v in settings.variables.items() if not _is_index_variable(k)}
            alone = Settings({**config, "index-url": url}, {**variables, "UV_HTTP_RETRIES": "0"})
            try:
                with temporary_folder() as scratch:
                    query = Path(scratch, "query.in")
                    query.write_text("pip==0")  # no release matches, so only the page is fetched
                    options = ["--python", sys.executable]
                    run_uv(
                        "pip", "compile", query, *options, cwd=cwd, settings=alone, retries=False
                    )
            except UvFailed as failure:
                if failure.denied_status == "401 Unauthorized":  # 403 can mean "no such package"
                    host = url.split("/")[2].rpartition("@")[2]
                    raise UvFailed(f"{settings.redact(host)}: 401 Unauthorized") from None
            _checked_indexes.add(url)


def _is_index_variable(name: str) -> bool:
    return name.startswith("UV_") and "INDEX" in name


def _run(
    command: list[str | Path],
    cwd: Path | None,
    settings: Settings,
    on_line: Callable[[str], None] | None,
) -> str:
    log_command(command, cwd)
    lines: collections.deque[str] = collections.deque(maxlen=25)
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=marked(settings.variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            for line in map(settings.redact, process.stdout or ()):
                lines.append(line.rstrip())
                if on_line and line.strip():
                    on_line(line.strip())
        except BaseException:
            process.kill()
            raise
    if process.returncode < 0:
        raise CrossloadError(f"uv was killed by signal {-process.returncode}.", "Run it again.")
    output = "\n".join(lines).strip()
    if process.returncode:
        raise UvFailed(output or f"(no message; exit status {process.returncode})")
    return output
