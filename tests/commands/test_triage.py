import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from crossload.reports import why
from crossload.results import Results
from support import CHANGES_RATE

MARKUP = [
    "@a",
    "#1",
    "`" * 3,
    "\n",
    "\r",
    "\n\n",
    "<b>",
    "[a](b)",
    "# ",
    "\x0c",
    "\t",
    "x" * 30_000,
]


@given(st.lists(st.lists(st.sampled_from(MARKUP), max_size=12).map("".join), max_size=4))
def test_no_text_of_a_result_becomes_markup_or_outgrows_an_issue(texts):
    results = Results(crossload="1", environments={}, cells=[], findings=[t[:200] for t in texts])
    body = why.render_issue(results, None, texts)
    assert len(body) < 65_000
    tokens = MarkdownIt().parse(body)
    assert {t.type for t in tokens} <= {"heading_open", "inline", "heading_close", "code_block"}
    assert {t.content for t in tokens if t.type == "inline"} <= {"What broke it", "Findings"}


@pytest.mark.integration
def test_a_cause_that_why_cannot_try_does_not_lose_the_issue(project):
    project.with_cases(changes=CHANGES_RATE).crossload("run", status=1)
    project.with_cases(renamed=CHANGES_RATE)
    project.crossload("triage", "-o", "issue.md", status=1)
    assert "matches no cell" in project.read("issue.md")
    assert "fields differ: rate" in project.read("issue.md")
