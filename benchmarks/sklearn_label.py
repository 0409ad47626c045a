"""Judge the results of the label `sklearn` by a ground truth, and tabulate them for the docs.

python benchmarks/sklearn_label.py truth FOLDER RESULTS.json... [--copies WRITER]...
python benchmarks/sklearn_label.py tables RESULTS.json...

The results are those of `crossload run -m sklearn -e sk_1.10`, once with `--loader native` and
once with `--loader migrated`. `truth` keeps sklearn_plain.py's models and answers in FOLDER.
`tables` rewrites the tables of docs/scikit-learn.md.
"""

import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import click
from packaging.version import Version

from crossload.environments.store import Environments
from crossload.matrix.definition import read_matrix
from crossload.progress import Progress
from crossload.storage.writing import write_atomically

REPOSITORY = Path(__file__).resolve().parents[1]
PLAIN = Path(__file__).with_name("sklearn_plain.py")
READER = "sk_1.10"
PASSING = ("exact", "degraded")
FAILING = ("wrong", "obscure", "crashed")
RESULTS = click.argument("results", nargs=-1, required=True, type=click.Path(path_type=Path))


def read_cells(results: tuple[Path, ...]) -> dict[str, dict[str, dict[str, dict]]]:
    """`{writer: {loader: {model: cell}}}`, oldest first. A later file's cell wins."""
    found: dict = defaultdict(lambda: defaultdict(dict))
    for path in results:
        for cell in json.loads(path.read_bytes())["cells"]:
            if cell["reader"] == READER and cell["verdict"] != "skipped":
                found[cell["writer"]][cell["loader"]][cell["case"].removeprefix("sk_")] = cell
    return dict(sorted(found.items(), key=lambda item: Version(release_of(item[0]))))


def release_of(environment: str) -> str:
    return environment.removeprefix("sk_")


def python_of(name: str) -> Path:
    with Environments(read_matrix(REPOSITORY / "matrix/matrix.toml"), Progress()) as environments:
        return environments.require(name).executable


def plain(environment: str, *arguments: object) -> str:
    command = [python_of(environment), "-B", PLAIN, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def faults_of_copies(writer: str, models: Path) -> dict[str, str]:
    copies = models.with_name(f"{writer}_copies")
    if not copies.exists():
        sides = ["--from-python", python_of(writer), "--python", python_of(READER)]
        command = [sys.executable, "-m", "crossload", "migrate", models, "-o", copies, *sides]
        subprocess.run(command, stdout=subprocess.DEVNULL)
    return json.loads(plain(READER, "load", models, copies))


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("folder", type=click.Path(path_type=Path))
@RESULTS
@click.option("--copies", multiple=True, help="Also run `migrate` on this writer's files.")
def truth(folder: Path, results: tuple[Path, ...], copies: tuple[str, ...]) -> None:
    totals: Counter[str] = Counter()
    for writer, cells in read_cells(results).items():
        models, known = folder / writer, folder / f"{writer}.json"
        if not models.exists():
            plain(writer, "save", models)
        if not known.exists():
            known.write_text(plain(READER, "load", models))
        counts: Counter[str] = Counter()
        for name, fault in json.loads(known.read_text()).items():
            verdict = cells["native"][name]["verdict"]
            counts["broken" if fault else "healthy"] += 1
            counts["broken and failing"] += bool(fault) and verdict in FAILING
            counts["broken and passing"] += bool(fault) and verdict in PASSING
            counts["healthy and failing"] += not fault and verdict not in PASSING
            counts["migrated"] += cells["migrated"].get(name, {}).get("verdict") in PASSING
            if (verdict not in FAILING) if fault else (verdict not in PASSING):
                print(f"  {name}: {fault or 'healthy'}; {cells['native'][name]['summary']}"[:300])
        for name, fault in (faults_of_copies(writer, models) if writer in copies else {}).items():
            counts.update(["copies", "broken copies"] if fault else ["copies"])
            if fault:
                print(f"  the copy of {name}: {fault}")
        print(writer, dict(counts), flush=True)
        if Version(release_of(writer)) >= Version("0.22"):
            totals.update(counts)
    print("from 0.22 on", dict(totals))


def spans(chosen: set[str], writers: list[str]) -> str:
    """Such as `0.20 to 0.24, 1.2`."""
    runs: list[list[str]] = []
    for before, writer in zip([None, *writers], writers, strict=False):
        if writer in chosen:
            runs += [] if before in chosen else [[]]
            runs[-1].append(release_of(writer))
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)


def table(*rows: tuple) -> str:
    lines = [rows[0], ("---",) * len(rows[0]), *rows[1:]]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def kind_of_break(cell: dict) -> str:
    if cell["verdict"] in PASSING:
        return cell["verdict"]
    if cell["stage"] == "load":
        return "does not load"
    return "raises when called" if cell.get("exceptions") else "silently differs"


@main.command()
@RESULTS
def tables(results: tuple[Path, ...]) -> None:
    by_writer = read_cells(results)
    writers, kinds = list(by_writer), ("does not load", "raises when called", "silently differs")
    totals, broken = [], defaultdict(lambda: defaultdict(set))
    for writer, cells in by_writer.items():
        counts = Counter(map(kind_of_break, cells["native"].values()))
        migrated = sum(cell["verdict"] in PASSING for cell in cells["migrated"].values())
        numbers = (counts[kind] for kind in (*PASSING, *kinds))
        totals.append((release_of(writer), len(cells["native"]), *numbers, migrated))
        for name, cell in cells["native"].items():
            broken[name][kind_of_break(cell)].add(writer)
        for name, cell in cells["migrated"].items():
            if cell["verdict"] not in PASSING:
                broken[name]["does not migrate"].add(writer)
    alike = defaultdict(list)
    for name, found in sorted(broken.items()):
        if found.keys() - {*PASSING}:
            row = tuple(spans(found[kind], writers) for kind in (*kinds, "does not migrate"))
            alike[row].append(name)
    parts = {
        "releases": table(("saved by", "models", *PASSING, *kinds, "migrates"), *totals),
        "models": table(
            ("model", *kinds, "does not migrate"),
            *((", ".join(names), *row) for row, names in alike.items()),
        ),
    }
    page = REPOSITORY / "docs/scikit-learn.md"
    text = page.read_text("utf-8")
    for name, part in parts.items():
        head, rest = re.split(f"(?<=<!-- table: {name} -->\n)", text)
        text = head + part + rest[rest.index("<!-- end -->") :]
    write_atomically(page, text)


if __name__ == "__main__":
    main()
