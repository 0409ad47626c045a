"""A remedy follows what the other loaders did with the same file."""

import itertools
import re
import tomllib

import pytest

from crossload.results import CellResult, EnvironmentResult, Raised
from crossload.verdicts.advice import CheckedFile, general_remedy, with_fields
from crossload.verdicts.explaining import Causes
from support import REPOSITORY

ENVIRONMENTS = {
    "w": EnvironmentResult("3.8.18", {"stable-baselines3": "1.4.0", "gym": "0.17.3"}),
    "r": EnvironmentResult("3.13.0", {"stable-baselines3": "2.9.2"}),
    "other": EnvironmentResult("3.13.0"),
}
CALLS = {
    "migrated": "crossload migrate",
    "tolerant": r"crossload\.load\b",
    "custom_objects": "custom_objects",
    "parameters": "set_parameters",
}
NO_GYM = "ModuleNotFoundError: No module named 'gym'"
SPACES = "ValueError: Observation spaces do not match"


def cell(loader="native", verdict="obscure", error=NO_GYM, reader="r", **more):
    raised = [Raised("load", *error.split(": ", 1), "")]
    names = ("c", "w", reader, loader)
    return CellResult("/".join(names), *names, verdict, "load", "", [], exceptions=raised, **more)


def remedy(*cells, **options):
    Causes().explain(list(cells), ENVIRONMENTS, **options)
    return cells[0].explanation.remedy


def named(text):
    return {loader for loader, call in CALLS.items() if re.search(call, text)}


def test_a_remedy_names_the_best_loader_that_worked_and_no_other():
    verdicts = ["exact", "degraded", "refused", "wrong", "skipped"]
    causes = Causes()
    for chosen in itertools.product(verdicts, repeat=len(CALLS)):
        fallbacks = dict(zip(CALLS, chosen, strict=True))
        cells = [cell(fallbacks=fallbacks), *(cell(*pair) for pair in fallbacks.items())]
        causes.explain(cells, ENVIRONMENTS)
        best = next((verdict for verdict in verdicts[:2] if verdict in chosen), None)
        for one in filter(lambda one: one.explanation, cells):
            helps = [] if best in (None, one.verdict) else [best]
            assert [fallbacks[name] for name in named(one.explanation.remedy)] == helps
            assert general_remedy(one.explanation).startswith("To load the file unchanged")


def test_no_shipped_remedy_names_a_loader_or_a_flag():
    files = list((REPOSITORY / "harness").rglob("causes.toml"))
    assert len(files) > 1
    for file in files:
        for entry in tomllib.loads(file.read_text(encoding="utf-8"))["known"]:
            assert not named(entry["remedy"]), entry["id"]
            assert "--" not in entry["remedy"], entry["id"]


def test_a_loader_that_was_not_tried_is_not_named():
    assert named(remedy(cell(fallbacks_not_tried=["migrated"]))) == set()
    assert "None of the loaders" not in remedy(cell(fallbacks={"migrated": "skipped"}))
    assert "None of the loaders" in remedy(cell(fallbacks={"migrated": "refused"}))


def test_a_loader_that_was_asked_for_counts_as_evidence():
    assert named(remedy(cell(), cell("tolerant", "exact"))) == {"tolerant"}
    assert "the library's own load" in remedy(cell("tolerant"), cell("native", "exact"))


def test_another_librarys_loader_of_the_same_name_is_the_cases_own():
    told = remedy(cell(reader="other", fallbacks={"tolerant": "exact"}))
    assert "`load_with_tolerant`" in told
    assert named(told) == set()


def test_a_users_file_gets_a_command_to_paste():
    command = "crossload migrate it.zip -o migrated --python new/bin/python"
    loaders = ["migrated", "tolerant"]
    files = {"c": CheckedFile("my models/it's.zip", loaders, migrate_command=lambda: command)}
    told = remedy(cell(), files=files)
    assert f"Not tried yet: Run `{command}`" in told
    told = remedy(cell("migrated"), files=files)
    assert named(told) == {"tolerant"}
    assert """crossload.load("my models/it's.zip", env=env)""" in told
    assert named(remedy(cell(), files={"c": CheckedFile("a.pkl")})) == set()


@pytest.mark.parametrize(("flags", "is_advised"), [([], True), (["--adopt-bounds"], False)])
def test_a_flag_that_was_given_is_not_advised(flags, is_advised):
    files = {"c": CheckedFile("a.zip", ["migrated", "tolerant"])}
    told = remedy(cell("migrated", "refused", SPACES), files=files, flags=flags)
    assert ("--adopt-bounds" in told) is is_advised
    assert named(told) == {"migrated" if is_advised else "tolerant"}


def test_a_users_file_names_its_own_suspects():
    unknown = cell(error="ValueError: new")
    remedy(unknown, files={"c": CheckedFile("a.zip", modules=["gym.spaces.box"])})
    assert unknown.explanation.cause.endswith("3.13.0, gym 0.17.3 -> none.")


def test_a_remedy_names_the_fields_that_are_known():
    usage = "`load(custom_objects={'FIELD': VALUE})` or `migrate --set FIELD=VALUE`"
    assert with_fields(usage, []) == usage
    assert with_fields(usage, ["a", "b"]) == (
        "`load(custom_objects={'a': VALUE, 'b': VALUE})` or `migrate --set a=VALUE --set b=VALUE`"
    )
