"""How results are laid out, in the terminal, the Markdown and the compatibility page."""

import click
import pytest

from crossload.reports import compatibility, grids, markdown, summary, terminal
from crossload.reports.changes import changes_since
from crossload.results import CellResult, EnvironmentResult, Explanation, Results

RELEASES = ["v_1", "v_2", "v_3", "v_4"]


def cell(name, verdict="exact", **more):
    names = [*name.split("/"), "native"][:4]
    more.setdefault("cause", "" if verdict == "exact" else "it broke")
    return CellResult("/".join(names), *names, verdict, "load", "what happened", [], **more)


def results(*cells):
    order = [*RELEASES, *(f"golden:{name}" for name in RELEASES)]
    reader = EnvironmentResult("3.13.0", {"stable-baselines3": "2.9.2"})
    return Results(crossload="0", order=order, environments={"v_4": reader}, cells=list(cells))


def labels(*cells):
    return [", ".join(row.names) for row in grids.grids_of(results(*cells))[0].rows]


def shown(*cells):
    return click.unstyle(terminal.render(results(*cells)))


def test_damaged_files_are_counted_apart():
    damaged = [
        cell(f"{verdict}/v_4/v_4", verdict, suite="damaged")
        for verdict in ("refused", "degraded", "obscure")
    ]
    cells = [*damaged, cell("a/v_4/v_4"), cell("b/v_4/v_4", "skipped")]
    for text in (shown(*cells), markdown.render(results(*cells))):
        assert "Do saved models survive? 1 of 1 load exactly." in text
        assert "a clear error or None? 2 of 3 damaged files fail clearly." in text
        assert text.index("exact 1/1") < text.index("obscure 2/3")


@pytest.mark.parametrize(
    ("live", "golden", "expected"),
    [
        ("exact wrong", "exact wrong", ["v_1 +golden"]),
        ("exact wrong", "exact skipped", ["v_1 +golden"]),
        ("exact wrong", "skipped skipped", ["v_1"]),
        ("exact wrong", "exact crashed", ["v_1", "golden:v_1"]),
        ("exact wrong", "wrong exact", ["v_1, golden:v_1"]),
        ("skipped skipped", "exact exact", ["v_1", "golden:v_1"]),
    ],
)
def test_a_golden_writer_is_folded_only_where_it_agrees(live, golden, expected):
    cells = [
        cell(f"{case}/{writer}/v_4", verdict)
        for writer, verdicts in (("v_1", live), ("golden:v_1", golden))
        for case, verdict in zip("ab", verdicts.split(), strict=True)
    ]
    assert labels(*cells) == expected


def test_folding_hides_no_finding():
    live, golden = cell("a/v_1/v_4", "wrong"), cell("a/golden:v_1/v_4", "wrong", finding="new")
    assert labels(live, golden) == ["v_1", "golden:v_1"]


def test_a_writer_that_is_only_golden_keeps_its_place_and_only_neighbours_fold():
    verdicts = {"v_4": "wrong", "v_3": "exact", "golden:v_2": "wrong", "golden:v_1": "wrong"}
    cells = [cell(f"a/{writer}/v_4", verdict) for writer, verdict in verdicts.items()]
    assert labels(*cells) == ["golden:v_1, golden:v_2", "v_3", "v_4"]


def test_a_narrow_terminal_cuts_no_word_and_no_command(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    cause = "An explanation with considerably more words than any single line of it holds."
    command = "`crossload migrate FILE -o migrated --some-flag`"
    broken = cell("a/v_1/v_4", "wrong", explanation=Explanation("x", cause, f"Now run {command}."))
    broken.summary = "incomprehensible " * 9
    text = shown(broken, *(cell(f"a/v_1/reader_number_{n}") for n in range(6)))
    assert max(map(len, text.splitlines())) <= 60
    assert cause in " ".join(text.split())
    assert command in text
    assert "incomprehensible ...\n" in text
    assert text.count("exact 1/1") == 6


def test_colour_codes_are_dropped_and_other_codes_are_shown():
    assert summary.as_text("\x1b[1;31mred\x1b[0m\x1b[2J") == "red\\x1b[2J"


def test_names_are_never_markup_for_the_terminal():
    assert "[bold]x:smile:" in shown(cell("a/[bold]x:smile:/v_4"))
    assert "\x1b" not in shown(cell("a/w\x1b]0;title\x07/r\x1b[2J"))


def test_a_fallback_without_a_verdict_is_not_counted():
    assert summary.rescues([cell("a/v_1/v_4", "wrong", fallbacks={"x": "skipped"})]) == ""
    passed_over = cell("a/v_1/v_4", "wrong", fallbacks={"x": "exact"}, fallbacks_not_tried=["y"])
    assert summary.rescues([passed_over]) == "x (1 exact)"
    assert "x is exact, y was not tried" in terminal.describe_cell(passed_over)


def test_the_compatibility_page_answers_for_one_model_and_one_pair():
    told = Explanation("x", "Foreign bytecode.", "Use it. Otherwise: Keep Python.", "Use it.")
    fallbacks = {"custom_objects": "exact", "migrated": "refused", "tolerant": "exact"}
    page = compatibility.render(
        results(
            cell("ppo/golden:v_1/v_4", "crashed", fallbacks=fallbacks, explanation=told),
            *(cell(f"ppo/golden:v_1/v_4/{n}", v, is_fallback=True) for n, v in fallbacks.items()),
            cell("ppo/v_2/v_4"),
            cell("ppo/golden:v_2/v_4", "crashed", explanation=told),
            cell("ppo/v_3/v_4", "skipped"),
            cell("ppo/v_4/v_4"),
        )
    )
    assert (
        "## ppo\n\n| saved in / loaded in | v_4 |\n| --- | --- |\n"
        "| v_1 | crashed: use tolerant [(1)](#causes) |\n"
        "| v_2 | crashed [(1)](#causes) |\n"
        "| v_4 | **yes** |\n"
    ) in page
    assert "`crossload.load('FILE', env=env)`" in page
    assert "| 1 | Foreign bytecode. | Keep Python. |" in page


def test_an_unverified_file_is_worse_than_an_exact_one():
    changes = changes_since(results(cell("a/w/r")), results(cell("a/w/r", "unverified")))
    assert [change.after for change in changes.worse] == ["unverified"]
