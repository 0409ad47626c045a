import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossload.matrix.patterns import matches_outcome
from crossload.verdicts.accept import patterns_for
from support import CHANGES_RATE, ONE_ENVIRONMENT, TWO_ENVIRONMENTS

REFUSES = "def load(self, path): raise ValueError('cannot read rate')"


def entry(cells="changes", verdict='"wrong"', cause="fields differ: rate"):
    return (
        f'[[outcome]]\ncells = "{cells}"\nverdict = {verdict}\ncause = "{cause}"\nreason = "Why."\n'
    )


@pytest.mark.parametrize(
    ("expected", "status", "words"),
    [
        ("", 1, "not in matrix/expected.toml"),
        (entry(), 0, "which lists the known failures"),
        (entry(verdict='["crashed", "wrong"]', cause="fields differ: *"), 0, "Why."),
        (entry(verdict='"crashed"'), 1, "better than expected"),
        (entry(verdict='"obscure"'), 1, "worse than expected"),
        (entry(cause="fields differ: gamma"), 1, "another cause than expected"),
        (entry("*"), 1, "better than expected"),
        (entry() + entry("chnages"), 1, "outcome 2 counts for no cell"),
        (entry() + entry(), 1, "outcome 2 counts for no cell"),
        (entry(verdict='"wrnog"'), 2, "Did you mean 'wrong'?"),
        (entry(verdict='"error"'), 2, "'error' is not a verdict"),
        (entry().replace("reason", "raeson"), 2, "outcome 1: unknown key 'raeson'"),
        (entry().replace("Why.", ""), 2, "'reason' is missing or empty"),
        ("format = 2", 2, "Upgrade crossload"),
    ],
)
def test_a_run_is_held_to_expected_toml(project, expected, status, words):
    project.with_cases(sound="", changes=CHANGES_RATE).write("matrix/expected.toml", expected)
    assert words in project.crossload("run", status=status)


def test_a_star_in_a_cause_does_not_hide_a_second_fault(project):
    project.with_cases(changes=CHANGES_RATE.replace("0.2}", '0.2, "weights": b"abc"}'))
    project.write("matrix/expected.toml", entry(cause="fields differ: *"))
    assert "another cause" in project.crossload("run", status=1)


def test_a_clear_error_passes_unless_exact_is_demanded(project):
    project.with_cases(refuses=f"suite = 'damaged'\n{REFUSES}").crossload("run")
    project.write("matrix/matrix.toml", f'require-exact = ["*/*/new"]\n{ONE_ENVIRONMENT}')
    assert "demands exact" in project.crossload("run", status=1)
    assert "cannot be accepted" in project.crossload("accept", status=1)
    project.edit("matrix/matrix.toml", '"*/*/new"', '"*/*/new", "!refuses"')
    project.crossload("run")
    project.edit("matrix/matrix.toml", '"*/*/new"', '"*/*/nwe"')
    assert "'*/*/nwe' matches no cell" in project.crossload("run", status=1)


@pytest.mark.integration
def test_accept_records_findings_and_clears_what_was_mended(project):
    project.with_cases(TWO_ENVIRONMENTS, one=CHANGES_RATE, two=CHANGES_RATE.replace("0.2", "0.3"))
    project.write("matrix/expected.toml", "# Kept.\nformat = 1\n")
    project.crossload("run", status=1)
    assert "6 cells recorded" in project.crossload("accept", "--reason", "It forgets the rate.")
    assert "6 cells: 6 wrong" in project.crossload("run")

    project.edit("matrix/cases/models.py", "0.3", "0.13")
    project.crossload("run", "-k", "two", status=1)
    assert "3 now acceptable" in project.crossload("accept")
    assert "6 cells: 3 exact, 3 wrong" in project.crossload("run")
    assert project.read("matrix/expected.toml").startswith("# Kept.")
    assert "It forgets the rate." in project.read("matrix/expected.toml")

    project.edit("matrix/cases/models.py", "0.2", "0.13")
    project.crossload("run", status=1)
    assert "1 outcome removed" in project.crossload("accept")
    project.crossload("run")


ALL_IDS = [
    f"{case}/{writer}/{reader}/native"
    for case in ("a", "ab", "b")
    for writer in ("x", "y", "golden:x", "golden:z")
    for reader in ("x", "y")
]


@given(st.sets(st.sampled_from(ALL_IDS), min_size=1))
def test_written_patterns_match_just_the_chosen_cells(chosen):
    patterns = patterns_for(chosen, ALL_IDS)
    assert {cell for cell in ALL_IDS if matches_outcome(cell, tuple(patterns))} == chosen
