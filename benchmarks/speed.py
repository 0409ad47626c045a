"""crossload's speed and memory against their targets. docs/speed.md has the method.

python benchmarks/speed.py [matrix] [scale] [size]
"""

import argparse
import os
import platform
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import projects
from baselines import Baselines
from measuring import MEGABYTE, measure

from crossload.results import read_results
from crossload.storage import STORE_VARIABLE, store_folder

#: A measure, its figure, its target, and whether that is met.
Row = tuple[str, str, str, bool | None]

_REPEATS = 9
_CONTROLLER_MEGABYTES = 300
_MODEL_MEGABYTES = 2000


def matrix(scratch: Path, options: argparse.Namespace) -> Iterator[Row]:
    project = projects.own_matrix(scratch / "own")
    results = project / ".crossload/results.json"
    measure("run", "--no-cache", "-k", "ppo/*/*/native", cwd=project)  # builds the environments
    run = measure("run", cwd=project)
    baselines = Baselines(project, read_results(results))
    jobs = f"{len(baselines.cells)} cells and {len(baselines.saves)} saves"
    yield f"default matrix, uncached: {jobs}", f"{run.seconds:.0f} s, {run.controller} MB", "", None

    floor = baselines.floor()
    ratio = run.seconds / floor
    yield "against the floor", f"{floor:.0f} s: {ratio:.2f} times", "1.5 at most", ratio <= 1.5

    apart = baselines.a_process_each(options.sample)
    ratio = apart.seconds / run.seconds
    figure = f"{apart.seconds:.0f} s: {ratio:.1f} times as fast"
    yield f"against a process each, from {apart.sampled} cells", figure, "20 or more", ratio >= 20
    others = ", ".join(apart.disagreements)
    yield "of those, verdicts that differ", others or "none", "none", not others

    for title, command, limit in (("nothing changed", "run", 1), ("--help", "--help", 0.2)):
        seconds = statistics.median(measure(command, cwd=project).seconds for _ in range(_REPEATS))
        yield title, f"{seconds:.2f} s", f"under {limit} s", seconds < limit

    file = project / "matrix/cases/sb3_algorithms.py"
    file.write_text(file.read_text().replace('name = "a2c"', 'name = "a2c"\n    resume_steps = 16'))
    run = measure("run", cwd=project)
    ran = [cell.case for cell in read_results(results).cells if cell.is_judged and not cell.cached]
    figure = f"{len(ran)} cells of {', '.join(set(ran))} in {run.seconds:.0f} s"
    yield "after editing a2c", figure, "only its cells", set(ran) == {"a2c"}


def scale(scratch: Path, options: argparse.Namespace) -> Iterator[Row]:
    measure("run", cwd=projects.many_cells(scratch / "builds", projects.PAIRS))
    few, many = (
        measure("run", cwd=projects.many_cells(scratch / str(cells), cells))
        for cells in (options.cells, 10 * options.cells)
    )
    ratio = many.seconds / few.seconds
    figure = f"{many.seconds:.0f} s and {few.seconds:.0f} s: {ratio:.1f} times"
    yield f"{10 * options.cells} cells against {options.cells}", figure, "11 at most", ratio <= 11
    yield _controller("its controller", many.controller)


def size(scratch: Path, _: argparse.Namespace) -> Iterator[Row]:
    tiny, large = (
        measure("run", "--no-cache", cwd=projects.one_model(scratch / f"{size}MB", size * MEGABYTE))
        for size in (1, _MODEL_MEGABYTES)
    )
    yield _controller(f"a model of {_MODEL_MEGABYTES} MB: controller", large.controller)
    figure = f"{large.worker} MB, and {tiny.worker} MB with a tiny model"
    limit = _MODEL_MEGABYTES * 1.25
    yield "its worker", figure, f"{limit:.0f} MB at most", large.worker <= limit


def _controller(title: str, used: int) -> Row:
    return title, f"{used} MB", f"under {_CONTROLLER_MEGABYTES} MB", used < _CONTROLLER_MEGABYTES


def _use_an_empty_cache(scratch: Path) -> None:
    """A store of its own, with the environments of the usual one."""
    (scratch / "store").mkdir()
    for shared in (store_folder() / name for name in ("environments", "pythons", "wheels")):
        shared.mkdir(exist_ok=True)
        (scratch / "store" / shared.name).symlink_to(shared)
    os.environ[STORE_VARIABLE] = str(scratch / "store")


def main() -> None:
    parts = {part.__name__: part for part in (matrix, scale, size)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default all")
    parser.add_argument("--sample", type=int, default=150, help="cells that get a new process")
    parser.add_argument("--cells", type=int, default=3500, help="the smaller size for `scale`")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()!r}")

    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}\n")
    print("| measure | figure | target | met |\n| --- | --- | --- | --- |")
    store_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store_folder()) as scratch:
        _use_an_empty_cache(Path(scratch))
        for name in options.parts or parts:
            for *texts, is_met in parts[name](Path(scratch), options):
                met = {True: "yes", False: "NO", None: ""}[is_met]
                print(f"| {' | '.join([*texts, met])} |", flush=True)


if __name__ == "__main__":
    main()
