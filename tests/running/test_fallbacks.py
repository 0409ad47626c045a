import pytest

from support import CHANGES_RATE, ONE_ENVIRONMENT

FALLBACKS = """
def load_with_careful(self, path): return Base.load(self, path)
def load_with_parameters(self, path): return self.load(path)
def load_with_hopeless(self, path): raise AssertionError
"""
KNOWN = """
[[outcome]]
cells = "changes"
verdict = "wrong"
cause = "fields differ: rate"
reason = "Why."
"""


def set_up(project, matrix=ONE_ENVIRONMENT):
    project.with_cases(matrix, sound=FALLBACKS, changes=CHANGES_RATE + FALLBACKS)
    project.write("matrix/expected.toml", KNOWN)
    return project


def test_they_run_where_native_is_not_exact_and_the_report_says_which_work(project):
    assert "fallbacks that work: careful (1 exact), parameters (1 degraded)\n" in set_up(
        project
    ).crossload("run", "--all-fallbacks")
    assert project.verdicts() == {
        "changes/new/new/native": "wrong",
        "sound/new/new/native": "exact",
        "changes/new/new/careful": "exact",
        "changes/new/new/hopeless": "obscure",
        "changes/new/new/parameters": "degraded",
    }
    assert "careful is exact" in project.crossload("show", "changes")


IN_TURN = """
def load_with_a_wrong(self, path): return self.load(path)
def load_with_b_exact(self, path): return Base.load(self, path)
def load_with_c_exact(self, path): return Base.load(self, path)
def load_with_d_fails(self, path): raise AssertionError
"""


@pytest.mark.integration
@pytest.mark.parametrize(
    ("settings", "arguments", "ran", "status"),
    [
        ("", [], "ab", 0),
        ("", ["--all-fallbacks"], "abcd", 0),
        ("", ["-k", "!*/*/*/b_*"], "ac", 0),
        ('require-loaders = ["c_exact"]', [], "c", 0),
        ('require-loaders = ["c_exact", "d_fails"]', [], "cd", 1),
        ('require-loaders = ["d_fails"]', [], "abd", 1),
        ('require-exact = ["changes/*/*/{b,d}_*"]', [], "bd", 1),
    ],
)
def test_required_ones_always_run_and_the_rest_until_one_is_exact(
    project, settings, arguments, ran, status
):
    project.with_cases(f"format = 2\n{settings}\n{ONE_ENVIRONMENT}", changes=CHANGES_RATE + IN_TURN)
    project.write("matrix/expected.toml", KNOWN)
    project.crossload("run", "--all-fallbacks", status=None)  # cached cells must change nothing
    output = project.crossload("run", *arguments, status=status)
    native, *fallbacks = project.cells().values()
    assert "".join(cell["loader"][0] for cell in fallbacks) == ran
    assert "".join(name[0] for name in native["fallbacks"]) == ran
    left_out = {name[0] for name in native.get("fallbacks_not_tried", [])}
    assert left_out == set("acd" if "-k" in arguments else "abcd") - set(ran)
    assert ("--all-fallbacks" in output) == bool(left_out)


def test_a_degraded_fallback_does_not_end_the_search(project):
    loaders = FALLBACKS.replace("careful", "thorough")
    project.with_cases(f"format = 2\n{ONE_ENVIRONMENT}", changes=CHANGES_RATE + loaders)
    project.crossload("run", status=1)
    assert project.cells()["changes/new/new/native"]["fallbacks"] == {
        "hopeless": "obscure",
        "parameters": "degraded",
        "thorough": "exact",
    }


def test_a_loader_that_is_asked_for_or_required_is_held_to_account(project):
    set_up(project).crossload("run", "--loader", "hopeless", status=1)
    assert set(project.verdicts()) == {"changes/new/new/hopeless", "sound/new/new/hopeless"}
    project.crossload("run", "-k", "sound/new/new/careful")
    assert project.verdicts() == {"sound/new/new/careful": "exact"}
    set_up(project, f'require-loaders = ["hopeless"]\n{ONE_ENVIRONMENT}').crossload("run", status=1)
    project.crossload("accept")
    project.crossload("run")


def test_a_repeated_name_is_reported_on_saving(project):
    output = project.with_cases(twice="def saved_names(self, model): return 'aba'").crossload("run")
    assert "twice in new saves 1 parameters more than once, such as a" in output


def test_a_missing_program_says_what_to_install(project):
    needy = ONE_ENVIRONMENT + 'needs = { no-such-compiler = "apt install something" }\n'
    output = project.with_cases(needy, sound="").crossload("run", status=3)
    assert "It needs no-such-compiler, which is not on PATH. apt install something" in output


def test_no_deps_and_cases(project):
    matrix = ONE_ENVIRONMENT + 'no-deps = ["python-dateutil==2.8.2"]\ncases = ["!other"]'
    matrix += "\n" + ONE_ENVIRONMENT.replace("new", "next") + 'cases = ["other"]'
    project.with_cases(matrix, sound="", other="").crossload("run")
    assert project.results()["environments"]["new"]["packages"] == {"python-dateutil": "2.8.2"}
    assert set(project.cells()) == {"sound/new/new/native", "other/next/next/native"}
