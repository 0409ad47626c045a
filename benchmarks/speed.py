"""crossload's speed and memory against their targets. docs/speed.md has the method.

python benchmarks/speed.py [tox] [matrix] [scale] [size]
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
from checkouts import Checkout, install_tox
from measuring import CROSSLOAD, MEGABYTE, measure

from crossload.results import Results, read_results
from crossload.storage.own_folders import STORE_VARIABLE, store_folder

#: A measure, its figure, its target, and whether that is met.
Row = tuple[str, str, str, bool | None]

_REPEATS = 9
_CONTROLLER_MEGABYTES = 300
_MODEL_MEGABYTES = 2000


def tox(scratch: Path, options: argparse.Namespace) -> Iterator[Row]:
    program = install_tox(scratch / "tox")
    today = Checkout.of_working_tree(scratch / "today", program)
    narrowed = [f"-k{pattern}" for pattern in options.patterns]

    if options.release:
        release = Checkout.of_commit(options.release, scratch / "release", program)
        release.prepare(narrowed)
        before, results = release.time_uncached([program], "--", *narrowed)
        title = f"`tox` at {options.release}, uncached: {_cells(results)}"
        yield title, f"{before:.0f} s", "", None

    today.prepare(narrowed)
    by_tox, by_run, floors = [], [], []
    for _ in range(options.rounds):  # in turn, so that a slow minute does not fall on one alone
        seconds, results = today.time_uncached([*CROSSLOAD, "run"], *narrowed)
        by_run.append(seconds)
        floors.append(Baselines(today.folder, results).floor())
        seconds, tox_results = today.time_uncached([program], "--", *narrowed)
        by_tox.append(seconds)
        if _native_ids(results) != _native_ids(tox_results):
            raise SystemExit("`tox` and `crossload run` did not run the same cells.")
    yield f"`tox`, uncached: {_cells(results)}", _seconds(by_tox), "", None
    yield "`crossload run`, uncached", _seconds(by_run), "", None
    yield "the single-process baseline", _seconds(floors), "", None
    yield _ratio("`tox` against `crossload run`", by_tox, by_run, 1.15)
    yield _ratio("`crossload run` against the single-process baseline", by_run, floors, 2.0)

    seconds = statistics.median(today.time([program], "--", *narrowed)[0] for _ in range(_REPEATS))
    yield "`tox`, nothing changed", f"{seconds:.2f} s", "under 3 s", seconds < 3
    runs = [today.time([*CROSSLOAD, "run"], *narrowed)[0] for _ in range(_REPEATS + 1)]
    seconds = statistics.median(runs[1:])
    yield "`crossload run`, nothing changed", f"{seconds:.2f} s", "0.5 s at most", seconds <= 0.5


def _cells(results: Results) -> str:
    return f"{sum(cell.is_judged for cell in results.cells)} cells judged"


def _native_ids(results: Results) -> set[str]:
    """Which fallbacks run can vary, as foreign bytecode does not always fail in the same way."""
    return {cell.id for cell in results.cells if not cell.is_fallback}


def _seconds(times: list[float]) -> str:
    return f"{statistics.median(times):.0f} s ({min(times):.0f} to {max(times):.0f})"


def _ratio(title: str, times: list[float], others: list[float], limit: float) -> Row:
    ratio = statistics.median(times) / statistics.median(others)
    return title, f"{ratio:.2f} times", f"{limit:.2f} at most", ratio <= limit


def matrix(scratch: Path, options: argparse.Namespace) -> Iterator[Row]:
    project = projects.own_matrix(scratch / "own")
    results = project / ".crossload/results.json"
    measure("run", "--no-cache", "-k", "ppo/*/*/native", cwd=project)  # builds the environments
    run = measure("run", cwd=project)
    baselines = Baselines(project, read_results(results))
    jobs = f"{len(baselines.cells)} cells and {len(baselines.saves)} saves"
    yield f"default matrix, uncached: {jobs}", f"{run.seconds:.0f} s, {run.controller} MB", "", None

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
    usual = store_folder()
    os.environ[STORE_VARIABLE] = str(scratch / "store")
    for store in (store_folder(), scratch / "store"):  # the second is an earlier release's
        for shared in (usual / name for name in ("environments", "pythons", "wheels")):
            shared.mkdir(exist_ok=True)
            (store / shared.name).symlink_to(shared)


def main() -> None:
    parts = {part.__name__: part for part in (tox, matrix, scale, size)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default all")
    parser.add_argument("--release", help="a commit whose `tox` is timed too")
    parser.add_argument("--rounds", type=int, default=2, help="uncached runs of each kind in `tox`")
    parser.add_argument(
        "-k", dest="patterns", action="append", default=[], help="only these cells in `tox`"
    )
    parser.add_argument("--sample", type=int, default=150, help="cells that get a new process")
    parser.add_argument("--cells", type=int, default=3500, help="the smaller size for `scale`")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()!r}")

    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}\n")
    print("| measure | figure | target | met |\n| --- | --- | --- | --- |")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start would compile crossload again
    with tempfile.TemporaryDirectory(dir=store_folder()) as scratch:
        _use_an_empty_cache(Path(scratch))
        for name in options.parts or parts:
            for *texts, is_met in parts[name](Path(scratch), options):
                met = {True: "yes", False: "NO", None: ""}[is_met]
                print(f"| {' | '.join([*texts, met])} |", flush=True)


if __name__ == "__main__":
    main()
