"""Time and memory of `migrate`, for a folder and for ten times its files.

python benchmarks/migration.py MODELS_FOLDER READER_PYTHON
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def measure(models: Path, reader: str, scratch: Path) -> str:
    """Uncached. Memory is the largest seen of the controller, and of any one worker."""
    results = scratch / "results.json"
    options = [
        "--no-cache",
        "--python",
        reader,
        "--json",
        results,
        "-o",
        tempfile.mkdtemp(dir=scratch),
    ]
    command = [sys.executable, "-m", "crossload", "migrate", models, *options]
    start, controller, worker = time.perf_counter(), 0, 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            try:
                controller = max(controller, run.memory_info().rss)
                worker = max([worker, *(child.memory_info().rss for child in run.children(True))])
            except psutil.Error:
                continue
            time.sleep(0.5)
    seconds, cells = time.perf_counter() - start, json.loads(results.read_bytes())["cells"]
    return (
        f"{sum('copy' in cell for cell in cells)} of {len(cells)} files kept in {seconds:.0f} s; "
        f"controller {controller / 1e6:.0f} MB, largest worker {worker / 1e6:.0f} MB"
    )


def main() -> None:
    models, reader = Path(sys.argv[1]), sys.argv[2]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        build = [sys.executable, "-m", "crossload", "check", models, "--python", reader]
        subprocess.run(build, capture_output=True)  # builds the environments
        print(measure(models, reader, scratch), flush=True)
        for number in range(10):
            shutil.copytree(models, scratch / "many" / str(number), copy_function=shutil.copyfile)
        print(measure(scratch / "many", reader, scratch))


if __name__ == "__main__":
    main()
