"""Copies of the repository to run a bare `tox` in: today's files, and those of a release."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from measuring import measure_command
from projects import REPOSITORY
from uv import find_uv_bin

from crossload.errors import ExitStatus
from crossload.results import Results, read_results
from crossload.storage.own_folders import STORE_VARIABLE, store_folder


def install_tox(folder: Path) -> Path:
    """Without crossload, as a newcomer has it: each checkout's tox.ini then installs its own."""
    uv, tox = find_uv_bin(), f"tox=={metadata.version('tox')}"
    measure_command([uv, "venv", "--python", sys.executable, folder])
    measure_command([uv, "pip", "install", "--compile-bytecode", "--python", folder, tox])
    return folder / "bin/tox"


@dataclass(frozen=True)
class Checkout:
    folder: Path
    tox: Path

    @classmethod
    def of_commit(cls, commit: str, folder: Path, tox: Path) -> "Checkout":
        folder.mkdir()
        subprocess.run(["tar", "-xC", folder], input=_git("archive", commit), check=True)
        return cls(folder, tox)

    @classmethod
    def of_working_tree(cls, folder: Path, tox: Path) -> "Checkout":
        listed = _git("ls-files", "-z", "--cached", "--others", "--exclude-standard").decode()
        for name in listed.split("\0"):
            if (REPOSITORY / name).is_file():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(REPOSITORY / name, folder / name)
        return cls(folder, tox)

    def prepare(self, selection: list[str]) -> None:
        """Install the plugin, build the environments, and read their libraries from disk once."""
        self.time([self.tox], "--", "--no-cache", *(selection or ["-k", "ppo/*/*/native"]))

    def time(self, command: list[str | Path], *arguments: str) -> tuple[float, Results]:
        """Findings cost no time, but a run that broke off or lacked a Python would look fast."""
        path = self.folder / ".crossload/results.json"
        path.unlink(missing_ok=True)
        run = measure_command([*command, *arguments], self.folder, statuses=(0, 1))
        if not path.exists():
            sys.exit(f"{run.output}\nThe run left no results.")
        results = read_results(path)
        results.require_interpreters = True
        if results.exit_status() not in (ExitStatus.OK, ExitStatus.FINDINGS):
            sys.exit(f"{run.output}\nThe run did not judge all of its cells.")
        return run.seconds, results

    def time_uncached(self, command: list[str | Path], *arguments: str) -> tuple[float, Results]:
        # The benchmark's own store, and where an earlier release keeps the same.
        for store in (store_folder(), Path(os.environ[STORE_VARIABLE])):
            shutil.rmtree(store / "cache", ignore_errors=True)
        return self.time(command, *arguments)


def _git(*arguments: str) -> bytes:
    return subprocess.run(
        ["git", *arguments], cwd=REPOSITORY, stdout=subprocess.PIPE, check=True
    ).stdout
