"""The results of `check` and `migrate` as one page, with no script. All text is escaped."""

import importlib.resources
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element, tostring

from msgspec.structs import replace

from crossload.portable.protocol import MIGRATED
from crossload.reports import files, glance, summary
from crossload.results import (
    STATUSES,
    UNKNOWN,
    CellResult,
    Checked,
    ComparedOutput,
    Results,
    Unchecked,
    version_changes,
)

#: Files beyond this many of one kind have only their line, which keeps the page small.
_MOST_IN_FULL = 500
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_ORDER = ("broken", "not checked", "repairable", "no copy", "migrated", "same")
_CLASSES = dict(
    zip(_ORDER, ("wrong", "unverified", "obscure", "wrong", "exact", "exact"), strict=True)
)


def render(results: Results) -> str:
    css = (importlib.resources.files(__package__) / "page" / "report.css").read_text("utf-8")
    head = _make(
        "head",
        _make("meta", charset="utf-8"),
        _make("meta", name="viewport", content="width=device-width, initial-scale=1"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        _make("title", f"crossload: {files.conclusion(results)}"),
        _make("style", css),
    )
    body = _make("body", _make("main", _answer(results), _files(results), _run(results)))
    page = tostring(_make("html", head, body, lang="en"), "unicode", method="html")
    return f"<!doctype html>\n{page}\n"


def _make(tag: str, *children: Any, kind: str = "", **attributes: str) -> Element:
    """A child is text, an element, or any number of those. Empty ones are left out."""
    node = Element(tag, {**attributes, **({"class": kind} if kind else {})})
    for child in _flat(children):
        if isinstance(child, Element):
            node.append(child)
        elif len(node):
            node[-1].tail = (node[-1].tail or "") + summary.as_text(child)
        else:
            node.text = (node.text or "") + summary.as_text(child)
    return node


def _flat(children: Iterable[Any]) -> Iterator[Element | str]:
    for child in children:
        if isinstance(child, Element | str):
            yield child
        elif child:
            yield from _flat(child)


def _prose(text: str) -> list[Element | str]:
    return [
        _make("code", part) if n % 2 else part for n, part in enumerate(text.split("`")) if part
    ]


def _status(cell: CellResult) -> str:
    if cell.loader == MIGRATED:
        return "migrated" if cell.copy else "no copy"
    return cell.status


def _answer(results: Results) -> Element:
    run, has_failed = results.files, bool(results.exit_status())
    found = Counter(map(_status, results.cells))
    kinds = ("migrated", "no copy") if found.keys() - set(STATUSES) else STATUSES
    counts = (
        _make(
            "li",
            _make("b", str(found[one])),
            f" {one}",
            kind=_CLASSES[one] if found[one] else "quiet",
        )
        for one in kinds
    )
    return _make(
        "section",
        _make("h1", files.conclusion(results), kind="wrong" if has_failed else "exact"),
        [_make("p", line, kind="quiet") for line in (run.readers if run else ())],
        _make("ul", counts, id="counts"),
        run
        and run.repair
        and [_make("p", "To repair what can be repaired:"), _make("pre", run.repair, id="next")],
        id="answer",
    )


def _files(results: Results) -> Element:
    rows, seen = [], Counter[str]()
    for cell in sorted(results.cells, key=lambda cell: _ORDER.index(_status(cell))):
        seen[status := _status(cell)] += 1
        line = _make(
            "summary",
            _make("span", status, kind=f"verdict {_CLASSES[status]}"),
            _make("b", cell.case),
            _make("span", glance.saved_with(cell), kind="quiet"),
            _make("span", _prose(glance.in_brief(cell))),
        )
        is_in_full = seen[status] <= _MOST_IN_FULL
        rest = _evidence(cell, results) if is_in_full else _make("p", "--json has its evidence.")
        rows.append(_make("details", line, _make("div", rest)))
    return _make(
        "section",
        _make("h2", "Files"),
        _make("p", "Open one for its evidence.", kind="quiet"),
        rows,
        id="files",
    )


def _evidence(cell: CellResult, results: Results) -> list[Any]:
    cause = cell.explanation.cause if cell.explanation and cell.explanation.id != UNKNOWN else ""
    run, recorded = results.files, cell.recorded.replace("T", " ").replace("Z", " UTC")
    facts = {
        "Why": "" if cell.is_judged else cell.summary,
        "Cause": _prose(cause),
        "Accepted": cell.known,
        "Next": _prose(cell.next_step or summary.remedy_of(cell)),
        "Copy": cell.copy,
        "File": cell.path,
        "SHA-256": cell.sha256,
        "Compared with": f"its record of {recorded}" if recorded else "",
        "Checked on": run.date if run else "",
        "Command": _prose(f"`{run.command}`" if run else ""),
    }
    sides = [results.environments.get(name) for name in (cell.writer, cell.reader)]
    changes = version_changes(sides[0], sides[1]) if sides[0] and sides[1] else {}
    now = {"python": sides[1].python, **sides[1].packages} if sides[1] else {}
    versions = [
        (v.name, v.version, v.source, now.get(v.name, "none")) for v in cell.writer_versions
    ]
    source = "its record" if recorded else "the environment that read the original"
    for name, (old, new) in changes.items():
        if "none" not in (old, new) and all(name != one.name for one in cell.writer_versions):
            versions.append((name, old, source, new))
    own = "The copy" if cell.loader == MIGRATED else "The file as it is"
    differences = [(f"{d.kind} {d.name}", d.saved, d.loaded, d.detail) for d in cell.differences]
    return [
        _definitions(facts),
        _comparison(own, cell, cell.outputs, cell.unchecked, cell.changes),
        _section(
            "Differences", _table(("Part", "Before", "Now", "How"), differences[:_MOST_IN_FULL])
        ),
        [
            _comparison(
                "After `crossload migrate`" if name == MIGRATED else f"With the loader `{name}`",
                replace(
                    cell, checked=one.checked, verdict=cell.fallbacks[name], summary=one.summary
                ),
                *(one.outputs, one.unchecked, one.changes),
            )
            for name, one in cell.fallback_results.items()
        ],
        _section("Versions", _table(("Package", "Saved with", "Known from", "Reader"), versions)),
        _section("Steps", cell.steps and _make("pre", cell.steps)),
        _section("Warnings", [_make("pre", f"{w.category}: {w.message}") for w in cell.warnings]),
        _section("Error", [_make("pre", raised.traceback) for raised in cell.exceptions]),
        _section("Trace of the crash", cell.trace and _make("pre", cell.trace)),
        _section("Output", cell.output and _make("pre", cell.output)),
    ]


def _comparison(
    title: str,
    cell: CellResult,
    outputs: list[ComparedOutput],
    unchecked: list[Unchecked],
    changes: list[str],
) -> list[Any]:
    if not cell.is_judged and cell.checked == Checked():
        return []
    is_compared = cell.checked != Checked()
    facts = {
        "Result": f"{cell.verdict}: {cell.summary}",
        "Compared": summary.checked_line(cell) if is_compared else "",
        "Changed": [_make("div", change) for change in changes],
        "Left out": [
            _make("div", f"{one.what}: ", _prose(one.reason)) for one in unchecked if is_compared
        ],
    }
    calls = _table(
        ("Method", "Called on", "Against the original"), list(map(files.call_row, outputs))
    )
    return _section(title, [_definitions(facts), calls])


def _section(title: str, body: Any) -> list[Any]:
    return [_make("h3", _prose(title)), body] if isinstance(body, Element) or body else []


def _definitions(facts: dict[str, Any]) -> Element:
    return _make("dl", [[_make("dt", name), _make("dd", v)] for name, v in facts.items() if v])


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> Element | None:
    def row(texts: Sequence[str]) -> Element:
        cells = [_make("td", text) for text in texts]
        for head, node in zip(heads[1:], cells[1:], strict=True):
            node.set("data-head", head)
        return _make("tr", cells)

    head = _make("thead", _make("tr", [_make("th", text, scope="col") for text in heads]))
    return _make("table", head, _make("tbody", map(row, rows)), kind="list") if rows else None


def _run(results: Results) -> Element:
    run = results.files
    return _make(
        "section",
        _make("h2", "This run"),
        run
        and [
            _make("p", f"{run.date}, with crossload {results.crossload}:"),
            _make("pre", run.command),
        ],
        [_make("p", _prose(note), kind="quiet") for note in glance.notes_of(results)],
        id="notes",
    )
