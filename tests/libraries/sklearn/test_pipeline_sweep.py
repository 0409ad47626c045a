"""Seeded pipelines with own and third parties' steps, moved across real releases.

A script with no crossload gives the truth, on other rows.
"""

import json
from collections import Counter
from pathlib import Path

import numpy
import pytest

from support import REPOSITORY, Project, real_python

pytestmark = [pytest.mark.integration, pytest.mark.sweep]

STEPS = Path(__file__).with_name("steps")
COUNT = 100


def is_same(before, after):
    return all(
        old is None or (after[name] is not None and numpy.allclose(after[name], old, 1e-5, 1e-6))
        for name, old in before.items()
    )


@pytest.mark.parametrize("year", [2023, 2024, 2026])
def test_none_that_differs_is_exact_and_none_that_is_the_same_is_wrong(tmp_path, year):
    project = Project(tmp_path, store=None)
    writer, reader = (real_python(f"steps_{year}_{side}") for side in ("old", "new"))
    project.execute(writer, "-B", STEPS / "pipelines.py", "save", ".", year, COUNT)
    for python, out in ((writer, "before.json"), (reader, "after.json")):
        project.execute(python, "-B", STEPS / "pipelines.py", "answer", ".", out)
    before, after = (json.loads(project.read(name)) for name in ("before.json", "after.json"))
    same = {name for name in before if is_same(before[name]["answers"], after[name]["answers"])}
    unchanged = {name for name in same if after[name]["is_usable"]}
    assert 10 < len(same) < COUNT - 10

    pins = "--from-requirements", REPOSITORY / f"tests/releases/locks/steps_{year}_old.txt"
    names = "--with", "category-encoders", "--with", "feature-engine"
    hints = {
        "rows": ["models", *pins, "--inputs", "rows.csv"],
        "pins": ["models", *pins],
        "nothing": ["models"],
        # A few, as the search for both ends of four packages builds many environments.
        "names": ["models/00[0-5].pkl", *names],
    }
    verdicts = {}
    for hint, options in hints.items():
        command = "check", "--python", reader, "--path", STEPS, "--json", f"{hint}.json"
        project.crossload(*command, *options, status=None)
        verdicts[hint] = {c["case"]: c["verdict"] for c in project.cells(f"{hint}.json").values()}
        truths = (("same" if n in same else "differs", v) for n, v in verdicts[hint].items())
        print(year, hint, dict(sorted(Counter(truths).items())))

    for hint, found in verdicts.items():
        passed = {name for name, verdict in found.items() if verdict in ("exact", "degraded")}
        assert passed - same == set(), hint
        assert {name for name in same - unchanged if found.get(name) == "exact"} == set(), hint
        assert {name for name in same if found.get(name) == "wrong"} == set(), hint
    exact = {name for name in unchanged if verdicts["rows"][name] == "exact"}
    print(year, f"{len(exact)} of {len(unchanged)} unchanged are exact, given rows and pins")
    assert len(exact) >= 0.95 * len(unchanged)
