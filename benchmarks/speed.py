"""What a cell and a warm run cost. It empties the cache. From the checkout:

python benchmarks/speed.py
"""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WARM_RUNS = 7


def timed(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "crossload", *arguments], capture_output=True, check=True)
    return time.perf_counter() - start


def cells_of(*arguments: str) -> tuple[float, list[float]]:
    """The run's wall time, and that of each cell that a worker ran."""
    timed("clean", "--cache")
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results.json")
        seconds = timed("run", "--json", str(results), *arguments)
        cells = json.loads(results.read_bytes())["cells"]
    return seconds, [cell["seconds"] for cell in cells if "seconds" in cell]


def main() -> None:
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
    timed("run", "-k", "ppo/*/*/native")  # builds the environments
    seconds, cells = cells_of()
    print(f"the default matrix, uncached: {len(cells)} cells in {seconds:.0f} s")
    print(f"a cell after warm-up: {statistics.mean(cells):.3f} s on average")
    for title, command in (("a run with nothing changed", "run"), ("--help", "--help")):
        print(f"{title}: {statistics.median(timed(command) for _ in range(WARM_RUNS)):.2f} s")

    sample = ("-k", "ppo/golden:sb3_2.9/*/native")
    for isolation in ("fork", "process"):
        _, cells = cells_of(*sample, "--isolation", isolation)
        print(f"{len(cells)} PPO cells, {isolation}: {statistics.mean(cells):.3f} s each")


if __name__ == "__main__":
    main()
