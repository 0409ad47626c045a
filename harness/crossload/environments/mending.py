"""Releases whose metadata no current installer accepts, built once into wheels that it does."""

import base64
import hashlib
import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

from packaging.version import Version

from crossload.environments.installed import python_of
from crossload.environments.interpreters import Interpreter
from crossload.environments.uv import UvFailed, chosen_index, run_uv, uv_variables
from crossload.progress import Progress
from crossload.reaper import marked
from crossload.storage import store_folder, write_atomically

#: They ask for `opencv-python>=3.`, which is no version.
_BROKEN_GYM = [Version(version) for version in ("0.18.0", "0.18.3", "0.19.0", "0.20.0", "0.21.0")]
#: The last that let that pass.
_OLD_TOOLS = ("pip==24.0", "setuptools==65.5.0", "wheel==0.38.4")


def mended_wheels(
    pins: dict[str, str], python: Interpreter | None, progress: Progress
) -> list[str | Path]:
    """The options that lead uv to a mended wheel, where these pins need one."""
    gym = Version(pins["gym"]) if "gym" in pins else None
    if (1, 5) <= Version(pins.get("stable-baselines3", "0")).release < (2,):  # they pin it
        gym = gym or Version("0.21.0")
    if gym not in _BROKEN_GYM or python is None:
        return []
    folder = store_folder() / "wheels" / f"gym-{_BROKEN_GYM[_BROKEN_GYM.index(gym)]}"
    if not any(folder.glob("*.whl")):
        with tempfile.TemporaryDirectory() as scratch, progress.step(f"mending gym {gym}"):
            built = _build(f"gym=={gym}", python, Path(scratch))
            write_atomically(folder / built.name, _mended(built).read_bytes())
    return ["--find-links", folder]


def _build(requirement: str, python: Interpreter, scratch: Path) -> Path:
    run_uv("venv", "--no-project", "--python", python.executable, scratch / "tools")
    run_uv("pip", "install", "--python", scratch / "tools", *_OLD_TOOLS)
    variables = uv_variables()
    if index := chosen_index():
        variables["PIP_INDEX_URL"] = index
    options = ["--no-deps", "--no-build-isolation", "--wheel-dir", str(scratch / "built")]
    command = [str(python_of(scratch / "tools")), "-m", "pip", "wheel", *options, requirement]
    built = subprocess.run(
        command, env=marked(variables), stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if built.returncode:
        raise UvFailed(f"{requirement} could not be built:\n{built.stderr[-1500:]}")
    return next((scratch / "built").glob("*.whl"))


def _mended(wheel: Path) -> Path:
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
