"""`check` on many small scikit-learn files beside a plain script, and `migrate` on a large forest.

python benchmarks/tabular.py files OLD_PYTHON NEW_PYTHON [COUNT ...]
python benchmarks/tabular.py forest OLD_PYTHON NEW_PYTHON [MEGABYTES]
"""

import sys
import tempfile
from pathlib import Path

from measuring import MEGABYTE, measure, measure_command

PLAIN = Path(__file__).with_name("tabular_plain.py")


def files(scratch: Path, old: str, new: str, *counts: str) -> None:
    for number, count in enumerate(("8", *(counts or ("1000", "10000")))):
        models, answers = scratch / f"models{number}", scratch / f"answers{number}"
        models.mkdir()
        answers.mkdir()
        measure_command([old, PLAIN, "save", models, count])
        run = measure("check", models, "--python", new, "--no-cache", statuses=(0, 1))
        if not number:
            continue  # it built the writer's environment
        plain = sum(
            measure_command([python, PLAIN, "call", models, answers]).seconds
            for python in (old, new)
        )
        print(
            f"{count} files: check {run.seconds:.1f} s, the plain script "
            f"{plain:.1f} s: {run.seconds / plain:.2f} times; controller {run.controller} MB, "
            f"largest worker {run.worker} MB",
            flush=True,
        )


def forest(scratch: Path, old: str, new: str, megabytes: str = "500") -> None:
    model = scratch / "forest.pkl"
    measure_command([old, PLAIN, "forest", model, megabytes])
    options = ["--python", new, "--no-cache", "--timeout", "600"]
    run = measure("migrate", model, "-o", scratch / "copies", *options)
    size = model.stat().st_size / MEGABYTE
    print(
        f"{size:.0f} MB in {run.seconds:.0f} s; controller {run.controller} MB, largest worker "
        f"{run.worker} MB: {max(run.controller, run.worker) / size:.2f} times its size"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"files": files, "forest": forest}[sys.argv[1]](Path(folder), *sys.argv[2:])
