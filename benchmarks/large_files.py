"""Time and memory of `inspect`, `check` and `migrate` on large files.

python benchmarks/large_files.py TORCH_PYTHON [SHARE]

TORCH_PYTHON has torch and numpy, and writes and reads the files. SHARE scales their sizes.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import MEGABYTE, measure

MANY_TENSORS = """
torch.save({f"layers.{n}.weight": torch.ones(2, 2) for n in range(int(100_000 * share))}, path)
"""
CHECKPOINT = """
weights = {f"{n}.weight": torch.randn(int(31_250_000 * share)) for n in range(16)}
torch.save({"model": weights, "args": argparse.Namespace(rate=0.1)}, path)
"""
MODULE = """
width = int(5590 * share**0.5)
torch.save(torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(16))), path)
"""
PICKLE = """
weights = numpy.random.rand(int(62_500_000 * share))
with open(path, "wb") as file:
    pickle.dump({"weights": weights, "scale": torch.ones(1)}, file, PROTOCOL)
"""


def write(python: str, source: str, path: Path, share: float) -> float:
    """Return the file's size in megabytes."""
    start = f"import argparse, pickle, numpy, torch\npath, share = {str(path)!r}, {share}"
    subprocess.run([python, "-c", start + source], check=True)
    return path.stat().st_size / MEGABYTE


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main() -> None:
    python, share = sys.argv[1], float(sys.argv[2]) if sys.argv[2:] else 1.0
    with tempfile.TemporaryDirectory() as folder:
        path, results = Path(folder, "model"), Path(folder, "results.json")
        write(python, MANY_TENSORS, path, share)
        before = cpu_seconds()
        run = measure("inspect", path)
        print(
            f"inspect, {int(100_000 * share):,} tensors: {run.seconds:.1f} s "
            f"({cpu_seconds() - before:.1f} s of CPU time)"
        )
        for protocol in (2, 4, 5):
            size = write(python, PICKLE.replace("PROTOCOL", str(protocol)), path, share)
            peak = measure("inspect", path).controller
            print(f"inspect, a {size:.0f} MB pickle of protocol {protocol}: {peak} MB")
        run = measure("check", path, "--no-cache", "--python", python, "--from-python", python)
        print(f"check, that pickle: controller {run.controller} MB, worker {run.worker} MB")
        for name, source in (("checkpoint", CHECKPOINT), ("module", MODULE)):
            size = write(python, source, path, share)
            with tempfile.TemporaryDirectory(dir=folder) as copies:
                options = ["--no-cache", "--python", python, "--json", results, "-o", copies]
                options += ["--from-python", python] if source is MODULE else []
                run = measure("migrate", path, *options)
            verdict = json.loads(results.read_bytes())["cells"][0]["verdict"]
            print(
                f"migrate, a {size:.0f} MB {name}: {verdict} in {run.seconds:.0f} s; controller "
                f"{run.controller} MB, largest worker {run.worker} MB ({run.worker / size:.2f}x)"
            )


if __name__ == "__main__":
    main()
