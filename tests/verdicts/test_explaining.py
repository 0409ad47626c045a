import pytest

from crossload.results import CellResult, Difference, EnvironmentResult, Raised, Warned
from crossload.verdicts.explaining import Causes
from support import CHANGES_RATE, PLAIN_MATRIX

OLD = EnvironmentResult("3.8.18", {"stable-baselines3": "1.7.0", "gym": "0.17.3"})
NEW = EnvironmentResult("3.11.7", {"stable-baselines3": "2.4.0", "gym": "0.20.0"})
DROPPED = Difference("field", "policy_kwargs", "a", "{}", "a warning named it")


def explain(exception=None, warning=None, difference=None, verdict="obscure", sides=(OLD, NEW)):
    cell = CellResult(
        "c/w/r/native",
        "c",
        "w",
        "r",
        "native",
        verdict,
        "load",
        "",
        [difference] * bool(difference),
    )
    if exception:
        cell.exceptions = [Raised("load", *exception.split(": ", 1), "")]
    cell.warnings = [Warned("load", "UserWarning", warning)] if warning else []
    Causes().explain([cell], dict(zip("wr", sides, strict=True)))
    return cell.explanation


@pytest.mark.parametrize(
    ("evidence", "cause"),
    [
        (
            {"exception": "RuntimeError: Unexpected key(s): mlp_extractor.shared_net.0.weight"},
            "sb3-shared-layers",
        ),
        (
            {"exception": "TypeError: empty() received an invalid combination of arguments"},
            "sb3-shared-layers",
        ),
        (
            {
                "exception": "TypeError: empty() received an invalid combination of arguments",
                "sides": (NEW, NEW),
            },
            "unknown",
        ),
        (
            {"exception": "UnpicklingError: Weights only load failed.\nnumpy.core.x.scalar"},
            "torch-numpy-scalar",
        ),
        ({"exception": "AttributeError: 'Box' object has no attribute '_shape'"}, "gym-box-shape"),
        ({"exception": "ValueError: Observation spaces do not match"}, "spaces-changed"),
        (
            {"exception": "ValueError: node array from the pickle has an incompatible dtype"},
            "sklearn-tree-nodes",
        ),
        ({"exception": "ModuleNotFoundError: No module named 'gym_extras'"}, "missing-module"),
        (
            {
                "warning": "Could not deserialize object policy_kwargs.",
                "difference": DROPPED,
                "verdict": "wrong",
            },
            "sb3-field-dropped",
        ),
    ],
)
def test_a_cause_follows_from_evidence(evidence, cause):
    assert explain(**evidence).id == cause


def test_where_nothing_matches_it_says_so_and_lists_what_differs():
    told = explain("ValueError: something new").cause
    assert told.startswith("No known cause matches.")
    assert "python 3.8.18 -> 3.11.7" in told
    assert "gym 0.17.3 -> 0.20.0" in told


MINE = '[[known]]\nid = "mine"\ncause = "It forgets."\nremedy = "Remind it."\ndiffers = "python"\n'


def test_a_project_adds_its_own(project):
    project.with_cases(PLAIN_MATRIX, changes=CHANGES_RATE).write("matrix/causes.toml", MINE)
    assert "causes.toml, known 1: matches on no evidence" in project.crossload("run", status=2)
    project.write("matrix/causes.toml", f"{MINE}difference = '('")
    assert "a regular expression" in project.crossload("run", status=2)
    project.write("matrix/causes.toml", f"{MINE}difference = '^field rate: '")
    project.crossload("run", status=1)
    assert [cell["explanation"]["id"] for cell in project.cells().values()] == [
        "unknown",
        "mine",
        "unknown",
    ]
    assert "Remind it." in project.crossload("show", "changes/old/new")
