"""`check` of recorded files on a cold runner: with an empty store, and no network.

python benchmarks/records.py OLD_PYTHON NEW_PYTHON [COUNT ...]
"""

import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import CROSSLOAD, Measured, measure, measure_command

PLAIN = Path(__file__).with_name("tabular_plain.py")
#: More files than this are copies of the first ones.
DISTINCT = 1000


def cold_check(scratch: Path, models: Path, python: str) -> Measured:
    os.environ["CROSSLOAD_STORE"] = tempfile.mkdtemp(dir=scratch)
    offline = ["unshare", "--net", "--map-root-user"]
    return measure_command(
        [*offline, *CROSSLOAD, "check", models, "--python", python], None, (0, 1)
    )


def recorded(scratch: Path, python: str, count: int) -> Path:
    models, distinct = Path(tempfile.mkdtemp(dir=scratch)), min(count, DISTINCT)
    measure_command([python, PLAIN, "save", models, str(distinct)])
    print(
        f"record of {distinct} files: {measure('record', models, '--python', python).seconds:.1f} s"
    )
    for number in range(distinct, count):
        for suffix in (".pkl", ".pkl.crossload"):
            shutil.copyfile(models / f"{number % distinct}{suffix}", models / f"{number}{suffix}")
    return models


def few(scratch: Path, old: str, new: str) -> None:
    models, rounds = recorded(scratch, old, 10), []
    for _ in range(9):
        plain = measure_command([new, PLAIN.with_name("loading_plain.py"), models])
        rounds.append((cold_check(scratch, models, new).seconds, plain.seconds))
    check, plain = map(statistics.median, zip(*rounds, strict=True))
    print(f"10 files: check {check:.2f} s, loading them {plain:.2f} s: {check / plain:.2f} times")


def many(scratch: Path, old: str, new: str, count: int) -> None:
    models, answers = recorded(scratch, old, count), tempfile.mkdtemp(dir=scratch)
    run = cold_check(scratch, models, new)
    counts = next(line for line in run.output.splitlines() if " repairable, " in line)
    print(f"{counts}: controller {run.controller} MB, largest worker {run.worker} MB")
    if count <= DISTINCT:
        plain = sum(
            measure_command([one, PLAIN, "call", models, answers]).seconds for one in (old, new)
        )
        print(f"check {run.seconds:.1f} s, plain {plain:.1f} s: {run.seconds / plain:.2f} times")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        old_python, new_python, *counts = sys.argv[1:]
        for number in map(int, counts or (10, 1000, 10000)):
            if number == 10:
                few(Path(folder), old_python, new_python)
            else:
                many(Path(folder), old_python, new_python, number)
