"""Time and memory of `migrate`, for a folder and for ten times its files.

python benchmarks/migration.py MODELS_FOLDER READER_PYTHON
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from measuring import measure


def migrate(models: Path, reader: str, scratch: Path) -> str:
    results, copies = scratch / "results.json", tempfile.mkdtemp(dir=scratch)
    options = ["--no-cache", "--python", reader, "--json", results, "-o", copies]
    run = measure("migrate", models, *options, statuses=(0, 1))
    cells = json.loads(results.read_bytes())["cells"]
    return (
        f"{sum('copy' in cell for cell in cells)} of {len(cells)} files kept in "
        f"{run.seconds:.0f} s; controller {run.controller} MB, largest worker {run.worker} MB"
    )


def main() -> None:
    models, reader = Path(sys.argv[1]), sys.argv[2]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        measure("check", models, "--python", reader, statuses=(0, 1))  # builds the environments
        print(migrate(models, reader, scratch), flush=True)
        for number in range(10):
            shutil.copytree(models, scratch / "many" / str(number), copy_function=shutil.copyfile)
        print(migrate(scratch / "many", reader, scratch))


if __name__ == "__main__":
    main()
