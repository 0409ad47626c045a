"""`Case.variants`: one case for each entry."""

import pytest

from crossload.errors import BadInput
from crossload.matrix.cases import find_cases

SCALED = """
factor = 1
variants = {
    "": {},
    "double": {"factor": 2},
    "ancient": {"requires": ["python<3"]},
}

def load(self, path):
    model = super().load(path)
    print(self.name, self.variant)
    return {**model, "rate": model["rate"] * self.factor}
"""


def cases_of(project, **bodies):
    return {c.name: c for c in find_cases(project.with_cases(**bodies).folder / "matrix/cases")}


def test_each_entry_runs_with_its_own_attributes(project):
    project.with_cases(scaled=SCALED).crossload("run", status=1)
    cells = {cell["case"]: cell for cell in project.cells().values()}
    assert {name: cell["verdict"] for name, cell in cells.items()} == {
        "scaled": "exact",
        "scaled_double": "wrong",
        "scaled_ancient": "skipped",
    }
    assert "scaled_double double" in cells["scaled_double"]["output"]


def test_an_edit_to_one_of_many_entries_changes_only_its_digest(project):
    def digests(last, more=""):
        entries = {f"v{n}": {"rtol": n} for n in range(249)} | {"last": {"rtol": last}}
        cases = cases_of(project, many=f"variants = {entries}\n{more}")
        return {name: case.digest for name, case in cases.items()}

    before, after = digests(1), digests(2)
    assert len(set(before.values())) == 250
    assert [name for name in before if before[name] != after[name]] == ["many_last"]
    reads_all = "def build(self): return self.variants"
    assert not {*digests(1, reads_all).values()} & {*digests(2, reads_all).values()}


def test_variants_are_inherited_unless_taken_back(project):
    project.with_cases(first='variants = {"a": {"suite": "damaged"}, "b": {}}')
    heirs = (
        'class Heir(First):\n    name = "heir"\n'
        'class Lone(First):\n    name = "lone"\n    variants = {}\n'
    )
    project.write("matrix/cases/models.py", project.read("matrix/cases/models.py") + heirs)
    cases = find_cases(project.folder / "matrix/cases")
    assert [case.name for case in cases] == ["first_a", "first_b", "heir_a", "heir_b", "lone"]
    assert [case.name for case in cases if case.suite == "damaged"] == ["first_a", "heir_a"]


@pytest.mark.parametrize(
    ("variants", "said"),
    [
        ('{n: {} for n in "ab"}', "is not a literal"),
        ('{"a": {"rtol": float("1")}}', "`float('1')` is not a literal"),
        ('["a"]', "is not a dict"),
        ('{"a": 1}', "is not a dict"),
        ("{1: {}}", "is not a string"),
        ('{"a": {}, "a": {}}', "has 'a' twice"),
        ('{"a": {}, "A": {}}', "is taken"),
        ('{"a/b": {}}', "cannot be the name of a case"),
        ('{"a": {"name": "x"}}', "cannot set `name`"),
        ('{"a": {"rtoll": 1}, "b": {"rtoll": 2}}', "sets `rtoll`, which nothing uses"),
        ('{"a": {"requires": "numpy"}}', "is not a list of requirements"),
    ],
)
def test_a_mistake_is_named_with_its_line(project, variants, said):
    with pytest.raises(BadInput, match=r"models\.py:\d+: ") as raised:
        cases_of(project, odd=f"variants = {variants}")
    assert said in raised.value.problem


def test_an_entry_that_is_added_at_run_time_is_not_lost_in_silence(project):
    project.with_cases(late='variants = {"a": {}}\nvariants["b"] = {}')
    assert "'late_b' is made at run time" in project.crossload("run", status=2)
