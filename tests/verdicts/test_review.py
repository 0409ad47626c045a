"""From verdicts and known outcomes to findings, and from those to the exit status."""

import pytest

from crossload.errors import BadInput
from crossload.matrix.definition import Matrix
from crossload.results import CellResult, Difference, EnvironmentResult, Results, read_results
from crossload.verdicts.expected import Expected

IDS = ["ppo/old/new/native", "ppo/old/new/tolerant", "dqn/old/new/native"]


def cell(verdict, cause="boom", loader="native", **more):
    names = ("ppo", "old", "new", loader)
    return CellResult("/".join(names), *names, verdict, "load", "", [], cause=cause, **more)


def entry(verdict="'wrong'", cause="'boom'", cells="'ppo'"):
    return f"[[outcome]]\ncells = {cells}\nverdict = {verdict}\ncause = {cause}\nreason = 'Why.'\n"


@pytest.fixture
def expected(tmp_path):
    def read(text=None, **settings):
        if text is not None:
            (tmp_path / "expected.toml").write_text(text)
        return Expected(Matrix(tmp_path / "matrix.toml", (), **settings))

    return read


@pytest.mark.parametrize(
    ("text", "reviewed", "finding"),
    [
        *((None, cell(verdict), "not in") for verdict in ("crashed", "wrong", "obscure")),
        *((None, cell(verdict), "") for verdict in ("refused", "degraded", "exact")),
        *((entry(), cell(state), "") for state in ("skipped", "error")),
        (entry(), cell("wrong"), ""),
        (entry(), cell("crashed"), "worse than"),
        (entry(), cell("obscure"), "better than"),
        (entry(), cell("exact", ""), "better than"),
        (entry("['crashed', 'obscure']"), cell("wrong"), "worse than"),
        (entry("['wrong', 'exact']"), cell("exact", ""), ""),
        (entry(), cell("wrong", "boom again"), "another cause"),
        (entry(cause="['bang', 'bo*']"), cell("wrong"), ""),
        (entry(cause="'bo*'"), cell("wrong", "boom; parameters differ"), "another cause"),
        (entry(cells="'dqn'"), cell("wrong"), "not in"),
        (entry("'crashed'") + entry(), cell("wrong"), "better than"),
        (entry(), cell("wrong", loader="tolerant"), "not in"),
        (None, cell("wrong", loader="tolerant", is_fallback=True), ""),
    ],
)
def test_a_finding(expected, text, reviewed, finding):
    expected(text).review(reviewed)
    assert reviewed.finding.startswith(finding)
    assert bool(reviewed.finding) is bool(finding)
    is_known = bool(text) and not finding and reviewed.verdict not in ("skipped", "error")
    assert reviewed.known == "Why." * is_known


def test_what_the_matrix_demands_beats_an_entry(expected):
    demanding = expected(entry(), require_exact=("ppo",), require_loaders=("tolerant",))
    cells = [cell("wrong"), cell("degraded"), cell("wrong", loader="tolerant", is_fallback=True)]
    for reviewed in cells:
        demanding.review(reviewed)
        assert reviewed.finding
    expected("", require_exact=("ppo",)).review(exact := cell("exact"))
    assert not exact.finding


@pytest.mark.parametrize(
    ("text", "settings", "words"),
    [
        (entry(), {"require_exact": ("ppo", "!dqn"), "require_loaders": ("tolerant",)}, []),
        (entry(cells="'pop'"), {}, ["outcome 1 counts for no cell"]),
        (entry() + entry(), {}, ["outcome 2 counts for no cell"]),
        ("", {"require_exact": ("*", "!pop")}, ["'!pop' matches no cell"]),
        ("", {"require_loaders": ("tolernat",)}, ["no case offers 'tolernat'"]),
    ],
)
def test_a_pattern_that_says_nothing_is_a_finding(expected, text, settings, words):
    found = expected(text, **settings).findings(IDS)
    assert [part in finding for part, finding in zip(words, found, strict=True)] == [True] * len(
        words
    )


@pytest.mark.parametrize(
    ("differs", "cause", "finding"),
    [
        (None, "boom", ""),
        (["parameter a", "output b"], "boom", ""),
        (["parameter *", "output b", "output c"], "boom", ""),
        (["parameter a"], "boom", "lists: output b"),
        (["output a", "output b"], "boom", "lists: parameter a"),
        (["parameter a"], "foreign bytecode; boom", ""),
        ([], "foreign bytecode", "lists: parameter a"),
    ],
)
def test_an_entry_covers_only_what_it_lists(expected, differs, cause, finding):
    reviewed = cell("wrong", cause)
    reviewed.differences = [Difference("parameter", "a", "", ""), Difference("output", "b", "", "")]
    text = entry(cause=repr(cause)) + ("" if differs is None else f"differs = {differs}")
    expected(text).review(reviewed)
    assert reviewed.finding.endswith(finding)
    assert bool(reviewed.finding) is bool(finding)


@pytest.mark.parametrize(
    ("more", "is_finding"),
    [
        ({}, True),
        ({"suite": "damaged"}, False),
        ({"loader": "tolerant"}, False),
        ({"is_own_file": False}, False),
    ],
)
def test_a_writer_that_refuses_its_own_file(expected, more, is_finding):
    refused = cell("refused", **{"is_own_file": True, **more})
    expected().review(refused)
    assert bool(refused.finding) is is_finding


@pytest.mark.parametrize(
    ("pattern", "why", "where", "is_finding"),
    [
        ("*/*/new", "requires", "new", True),
        ("*/*/new", "missing", "new", True),
        ("*/*/new", "requires", "old", False),
        ("*/*/new", "build", "old", False),
        ("*/old/new", "build", "old", True),
        ("*/old/new", "missing", "old", False),
        ("dqn", "requires", "new", False),
    ],
)
def test_a_skip_under_require_exact(expected, pattern, why, where, is_finding):
    known = expected(require_exact=(pattern,))
    skipped = cell("skipped", skipped_for=why, skipped_in=[where])
    assert bool(known.forbidden_skip(skipped)) is is_finding
    assert not known.forbidden_skip(cell("exact"))


GROUPS = "[groups]\nfirst = 'ol?'\nall = ['$first', 'new']\nagents = ['a2c', 'ppo']\n"


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        ("'$agents/$all/$all/native'", IDS[:1]),
        ("'{dqn,$agents}/*/*/native'", IDS[::2]),
        ("'*/{$first/$all,new/new}/tolerant'", IDS[1:2]),
        ("['*', '!$agents']", IDS[2:]),
        ("'*/*/$first/*'", []),
    ],
)
def test_a_group_stands_for_its_members(expected, cells, ids):
    known = expected(GROUPS + entry(cells=cells))
    assert [cell_id for cell_id in IDS if known.entry_for(cell_id)] == ids


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GROUPS + entry(cells="'$agent'"), "outcome 1: \\$agent is not a group.*\n.*'agents'"),
        ("[groups]\nloop = ['$loop']", "\\$loop is not a group that is defined above it"),
        ("[groups]\npair = ['a/b']", "with no / or !"),
        ("[groups]\nnone = []", "is not allowed"),
        ("[groups]\n'py3.7' = ['a']", "cannot name a group"),
        ("groups = 3", "a table such as"),
        (entry("'wrnog'"), "Did you mean 'wrong'"),
        (entry(cause="[]"), "'cause' is missing"),
        (entry() + "casue = 'x'", "unknown key 'casue'"),
        ("outcomes = []", "unknown key 'outcomes'"),
    ],
)
def test_a_mistake_in_the_file(expected, text, words):
    with pytest.raises(BadInput, match=words):
        expected(text)


@pytest.mark.parametrize("count", [0, 1, 100, 201])
def test_results_are_read_as_they_were_written(tmp_path, count):
    results = Results(
        crossload="1", environments={}, cells=[cell("wrong", str(n)) for n in range(count)]
    )
    results.write(tmp_path / "results.json")
    assert read_results(tmp_path / "results.json") == results


MISSING = {"old": EnvironmentResult(missing="no Python"), "new": EnvironmentResult()}


@pytest.mark.parametrize(
    ("cells", "more", "status"),
    [
        ([cell("exact"), cell("skipped")], {}, 0),
        ([cell("exact"), cell("wrong", finding="new")], {}, 1),
        ([cell("exact")], {"findings": ["a typo"]}, 1),
        ([cell("exact"), cell("error", bad_input=True)], {}, 2),
        ([cell("exact"), cell("error", bad_input=True), cell("error")], {}, 3),
        ([cell("skipped")], {}, 3),
        ([], {}, 3),
        ([cell("exact")], {"environments": MISSING}, 0),
        ([cell("exact")], {"require_interpreters": True}, 0),
        ([cell("exact")], {"environments": MISSING, "require_interpreters": True}, 3),
    ],
)
def test_the_exit_status(cells, more, status):
    results = Results(**{"crossload": "", "environments": {}, "cells": cells, **more})
    assert results.exit_status() == status
