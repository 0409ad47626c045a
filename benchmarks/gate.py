"""The gate after an edit to one source file, beside a plain script. docs/speed.md has the method.

python benchmarks/gate.py PROJECT SOURCE_FILE
"""

import argparse
import os
import pickle
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import CROSSLOAD
from uv import find_uv_bin

from crossload.matrix.definition import DEFAULT_PATH, read_matrix
from crossload.matrix.plan import Plan, Selection
from crossload.progress import Progress
from crossload.running.discovery import discover
from crossload.running.session import Options, open_session
from crossload.storage.own_folders import STORE_VARIABLE, store_folder


def list_files(project: Path, listing: Path) -> tuple[Path, int]:
    """Write down each cell's file for the plain script. Return the reader's Python too."""
    plan = Plan(read_matrix(project / DEFAULT_PATH))
    with open_session(plan, Options(), Progress()) as session:
        discover(plan, session, plan.writers_in(Selection()))
        cells = plan.select(Selection())
        judged = [cell for cell, r in zip(cells, session.judge(cells), strict=True) if r.is_judged]
        files = [(cell.case.name, session.model_of(cell).folder) for cell in judged]
        listing.write_bytes(pickle.dumps(files))
        return session.environments.ready[cells[0].reader].executable, len(files)


def timed(*command: str | Path, cwd: Path) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise SystemExit(done.stdout.decode())
    return time.perf_counter() - start, done.stdout.decode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", type=Path, help="a clone after `init`, with its baseline")
    parser.add_argument("source", type=Path, help="a file of the library, within the project")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory(dir=store_folder()) as folder:
        scratch = Path(folder)
        project, store, archive = scratch / "project", scratch / "store", scratch / "store.tar"
        shutil.copytree(options.project, project, symlinks=True)
        os.environ[STORE_VARIABLE] = str(store)
        timed(*CROSSLOAD, "run", cwd=project)
        python, count = list_files(project, scratch / "files")
        timed("tar", "--posix", "-Pcf", archive, store, cwd=scratch)  # as actions/cache does
        install = find_uv_bin(), "pip", "install", "--python", python, "--no-deps", "--reinstall"
        script = python, Path(__file__).with_name("gate_plain.py").resolve(), scratch / "files"
        gates, scripts = [], []
        for number in range(options.rounds):
            shutil.rmtree(store)
            timed("tar", "-Pxf", archive, cwd=scratch)
            os.sync()
            with (project / options.source).open("a") as file:
                file.write(f"# {number}\n")
            gates.append(timed(*CROSSLOAD, "run", cwd=project)[0])
            scripts.append(timed(*install, ".", cwd=project)[0] + timed(*script, cwd=project)[0])
    gate, plain = statistics.median(gates), statistics.median(scripts)
    print("| files | the gate | plain script | ratio |\n| --- | --- | --- | --- |")
    print(f"| {count} | {gate:.1f} s | {plain:.1f} s | {gate / plain:.2f} |")


if __name__ == "__main__":
    main()
