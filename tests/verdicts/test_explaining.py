import pickle
from fractions import Fraction
from xml.etree import ElementTree

import pytest

from crossload.golden.content_search import modules_named
from crossload.results import CellResult, Difference, EnvironmentResult, Raised, Warned
from crossload.verdicts.explaining import Causes
from support import CHANGES_RATE, PYTHON, TWO_ENVIRONMENTS, Project, zipped

OLD = EnvironmentResult("3.8.18", {"stable-baselines3": "1.7.0", "gym": "0.17.3"})
NEW = EnvironmentResult("3.11.7", {"stable-baselines3": "2.4.0", "gym": "0.20.0"})
DROPPED = Difference("field", "policy_kwargs", "a", "{}", "a warning named it")


def explain(
    exception=None, warning=None, difference=None, verdict="obscure", sides=(OLD, NEW), traceback=""
):
    cell = CellResult(
        "c/w/r/native",
        "c",
        "w",
        "r",
        "native",
        verdict,
        "load",
        "",
        [difference] if difference else [],
    )
    if exception:
        cell.exceptions = [Raised("load", *exception.split(": ", 1), traceback)]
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


def test_where_nothing_matches_it_lists_only_the_packages_that_are_named():
    told = explain("ValueError: something new").cause
    assert told == "No known cause matches. Changed and involved: python 3.8.18 -> 3.11.7."
    told = explain("ValueError: bad gym.spaces.Box").cause
    assert told.endswith("python 3.8.18 -> 3.11.7, gym 0.17.3 -> 0.20.0.")
    told = explain("ValueError: x", traceback='File "/e/site-packages/stable_baselines3/a.py"')
    assert told.cause.endswith("3.11.7, stable-baselines3 1.7.0 -> 2.4.0.")


@pytest.mark.parametrize("protocol", range(6))
def test_the_modules_that_a_file_names(tmp_path, protocol):
    value = [Fraction(1, 3), ElementTree.ParseError("x"), "not decimal. Nor fraction"]
    (tmp_path / "model.zip").write_bytes(zipped({"data.pkl": pickle.dumps(value, protocol)}))
    candidates = ["fractions", "xml", "decimal", "fraction", "actions", "etree"]
    assert modules_named(tmp_path, candidates) == {"fractions", "xml"}


@pytest.mark.integration
def test_a_run_lists_the_changed_package_that_the_file_names(project):
    matrix = "".join(
        f'[[environment]]\nname = "{name}"\npython = "{PYTHON}"\npackages = {packages}\n'
        for name, packages in (
            ("old", ["six==1.15.0", "idna==3.3"]),
            ("new", ["six==1.16.0", "idna==3.4"]),
        )
    )
    names_idna = "def build(self): import idna; return {**super().build(), 'f': idna.encode}"
    project.with_cases(matrix, changes=f"{names_idna}\n{CHANGES_RATE}")
    project.crossload("run", "-k", "changes/old/new", status=1)
    told = project.cells()["changes/old/new/native"]["explanation"]["cause"]
    assert told.endswith("Changed and involved: idna 3.3 -> 3.4.")


@pytest.mark.parametrize(
    ("module", "may_install"),
    [
        ("mylib", True),
        ("pandas.core._gone", False),
        ("gymnasium.wrappers.time_limit", False),
        ("_compiled", False),
        ("imp", False),
    ],
)
def test_only_a_public_package_is_to_be_installed(module, may_install):
    told = explain(f"ModuleNotFoundError: No module named '{module}'")
    assert (told.id, module in told.cause) == ("missing-module", True)
    assert ("install" in told.remedy.lower()) is may_install


@pytest.mark.parametrize(
    ("message", "line", "cause"),
    [
        ("module 'shapes' has no attribute 'Box'", "return pickle.loads(data)", "missing-name"),
        ("Can't resolve path 'A.B' on module 'shapes'", "pickle.load(file)", "missing-name"),
        ("Can't get attribute 'A.B' on <module 'shapes'>", "pickle.load(file)", "missing-name"),
        (
            "module 'cloudpickle.cloudpickle' has no attribute '_fill_function'",
            "cloudpickle.loads(data)",
            "cloudpickle-helpers",
        ),
        ("module 'numpy' has no attribute 'float'", "kind = numpy.float", "unknown"),
    ],
)
def test_a_missing_name_in_the_words_of_any_python(message, line, cause):
    traceback = f'  File "load.py", line 3, in load\n    {line}\nAttributeError: {message}\n'
    assert explain(f"AttributeError: {message}", traceback=traceback).id == cause


@pytest.mark.integration
@pytest.mark.parametrize("python", ["3.13", "3.14", "3.15"])
def test_a_missing_name_in_a_real_python(tmp_path, python):
    def loads(name):
        data = b"\x80\x04\x8c\x0bcollections\x8c%c%b\x93." % (len(name), name)
        return f"def load(self, path):\n    import pickle\n    return pickle.loads({data!r})"

    project = Project(tmp_path, None)  # the shared store, which holds the downloaded Pythons
    matrix = f'[[environment]]\nname = "new"\npython = "{python}"\n'
    project.with_cases(matrix, plain=loads(b"rate"), nested=loads(b"Counter.rate"))
    project.edit("matrix/cases/_base.py", '{"rate": model', '{"Counter.rate": 1, "rate": model')
    project.crossload("run", "--no-cache", status=1)
    found = [(cell["verdict"], cell["explanation"]["id"]) for cell in project.cells().values()]
    assert found == [("obscure", "missing-name")] * 2


MINE = (
    '[[known]]\nid = "mine"\ncause = "It forgets."\nremedy = "Remind it."\ndiffers = "iniconfig"\n'
)


def test_a_project_adds_its_own(project):
    project.with_cases(TWO_ENVIRONMENTS, changes=CHANGES_RATE).write("matrix/causes.toml", MINE)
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
