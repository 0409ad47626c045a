"""A hundred golden releases fit one screen, in the order of their versions."""

import random
import shutil

import click
import pytest

from crossload.golden.manifest import by_version, read_all
from crossload.reports import grids, terminal
from crossload.reports.golden import folder_lines
from crossload.results import CellResult, Results

SCREEN = 24
RELEASES = [f"lib_{major}.{minor}" for major in range(1, 6) for minor in range(20)]


def test_names_sort_by_version():
    names = ["a_1.2", "a_1.9", "a_1.10.dev3", "a_1.10rc1", "a_1.10", "a_1.10.post1", "a_1.10.1"]
    names += ["b_0.9_py3.9", "b_0.9_py3.10", "b_0.10_py3.9", "model2.pkl", "model10.pkl", "old"]
    assert sorted(random.Random(0).sample(names, len(names)), key=by_version) == names


def results_of(verdict_of, readers=("dev",)):
    """Later releases have more cases, so that no two neighbours have the same tally."""
    cells = []
    for place, release in enumerate(RELEASES):
        for reader in readers:
            for case in range(1 + place // 3):
                verdict = verdict_of(place) if case == 0 else "exact"
                names = f"c{case}", f"golden:{release}", reader, "native"
                cell = CellResult("/".join(names), *names, verdict, "load", "it differs", [])
                cell.finding = "not expected" if verdict == "crashed" else ""
                cells.append(cell)
    order = [*readers, *(f"golden:{release}" for release in RELEASES)]
    return Results(crossload="0", order=order, environments={}, cells=cells)


VERDICTS = {
    "all exact": lambda place: "exact",
    "the old ones": lambda place: "refused" if place < 30 else "exact",
    "every other": lambda place: ("exact", "refused")[place % 2],
    "one finding": lambda place: "crashed" if place == 57 else ("exact", "refused")[place % 2],
}


@pytest.mark.parametrize("kind", VERDICTS)
def test_the_report_fits_and_counts_every_cell(kind):
    results = results_of(VERDICTS[kind])
    text = click.unstyle(terminal.render(results))
    assert len(text.splitlines()) <= SCREEN, text
    rows = grids.fitted(grids.grids_of(results)[0]).rows
    assert sorted(w for row in rows for w in row.writers) == sorted(results.order[1:])
    tried = sum(r.squares["dev"].total * (1 if r.is_sum else len(r.writers)) for r in rows)
    assert tried == len(results.cells)
    assert ("golden:lib_1.0 .. golden:lib_5.19 (100)" in text) == (kind == "all exact")
    assert ("golden:lib_3.17" in text and "!crashed" in text) == (kind == "one finding")
    assert (" .. " in text) == (kind in ("all exact", "the old ones"))
    assert len(terminal.render(results, everything=True).splitlines()) > 34


@pytest.mark.integration
def test_a_real_project_runs_and_lists_them(project):
    project.with_cases(sound="").crossload("golden", "add", "new", "--as", "first")
    root = project.folder / "golden_models"
    for release in RELEASES:
        shutil.copytree(root / "first", root / release)
    shutil.rmtree(root / "first")
    report = project.crossload("run", COLUMNS="100")
    assert "101 of 101 load exactly" in report
    assert "golden:lib_5.19 (101)" in report
    assert len(report.splitlines()) <= SCREEN
    listed = project.crossload("golden", "list").splitlines()
    assert [line.split("  ")[0] for line in listed[:2]] == [
        "lib_1.0 .. lib_1.19 (20)",
        "lib_2.0 .. lib_2.19 (20)",
    ]
    assert len(listed) <= SCREEN
    every = list(folder_lines(read_all(root), None, everything=True))
    assert [line.split()[0] for line in every[:-1]] == RELEASES
