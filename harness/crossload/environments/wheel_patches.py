"""Build releases whose metadata no current installer accepts, and patch the wheels."""

import base64
import hashlib
import os
import re
import zipfile
from pathlib import Path

from crossload.environments.commands import run_command
from crossload.environments.index_settings import index_settings
from crossload.environments.installed import python_of
from crossload.environments.interpreters import Interpreter
from crossload.environments.uv import UvFailed, run_uv
from crossload.portable import registry
from crossload.progress import Progress
from crossload.reaper import marked
from crossload.redaction import without_url_secrets
from crossload.storage.own_folders import store_folder
from crossload.storage.temporary import temporary_folder
from crossload.storage.writing import write_atomically

#: The last releases that accept a specifier such as `>=3.`.
_OLD_TOOLS = ("pip==24.0", "setuptools==65.5.0", "wheel==0.38.4")


def patched_wheel_options(
    pins: dict[str, str], python: Interpreter | None, project: Path, progress: Progress
) -> list[str | Path]:
    """The options that make uv use a patched wheel, if these pins need one."""
    found = registry.first_answer(lambda library: library.invalid_metadata(pins))
    if found is None or python is None:
        return []
    name, version = found
    folder = store_folder() / "wheels" / f"{name}-{version}"
    if not any(folder.glob("*.whl")):
        with temporary_folder() as scratch, progress.step(f"patching {name} {version}"):
            built = _build(f"{name}=={version}", python, project, scratch)
            write_atomically(folder / built.name, _patched(built).read_bytes())
    return ["--find-links", folder]


def _build(requirement: str, python: Interpreter, project: Path, scratch: Path) -> Path:
    tools = scratch / "tools"
    run_uv("venv", "--no-project", "--python", python.executable, tools, cwd=project)
    run_uv("pip", "install", "--python", tools, *_OLD_TOOLS, cwd=project)
    options = ["--no-deps", "--no-build-isolation", "--wheel-dir", str(scratch / "built")]
    built = run_command(
        [python_of(tools), "-m", "pip", "wheel", *options, requirement],
        cwd=project,
        variables=marked(_pip_variables(project)),
    )
    if built.returncode:
        said = without_url_secrets(os.fsdecode(built.stderr))[-1500:]
        raise UvFailed(f"{requirement} could not be built:\n{said}")
    return next((scratch / "built").glob("*.whl"))


def _pip_variables(project: Path) -> dict[str, str]:
    """Give pip the indexes that uv uses, and none of the user's constraints."""
    settings = index_settings(project)
    chosen = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": " ".join(settings.indexes[:1]),
        "PIP_EXTRA_INDEX_URL": " ".join(settings.indexes[1:]),
        "PIP_NO_INDEX": "" if settings.indexes else "1",
        "PIP_FIND_LINKS": " ".join(settings.find_links),
        "PIP_TRUSTED_HOST": " ".join(settings.insecure_hosts),
        "PIP_CERT": settings.variables.get("SSL_CERT_FILE", ""),
        "PIP_CLIENT_CERT": settings.variables.get("SSL_CLIENT_CERT", ""),
    }
    others = {k: v for k, v in settings.variables.items() if not k.startswith("PIP_")}
    return {**others, **{name: value for name, value in chosen.items() if value}}


def _patched(wheel: Path) -> Path:
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    (metadata,) = (name for name in members if name.endswith(".dist-info/METADATA"))
    members[metadata] = re.sub(rb"(>=\d+)\.(?!\d)", rb"\1", members[metadata])
    checksum = base64.urlsafe_b64encode(hashlib.sha256(members[metadata]).digest()).rstrip(b"=")
    line = b"%s,sha256=%s,%d" % (metadata.encode(), checksum, len(members[metadata]))
    record = metadata.replace("METADATA", "RECORD")
    members[record] = re.sub(re.escape(metadata.encode()) + rb",[^\r\n]*", line, members[record])
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return wheel
