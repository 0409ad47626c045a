"""The report as one page that works offline. Its scripts never treat text as markup."""

import base64
import hashlib
import importlib.resources
import json
from typing import Any

import msgspec

from crossload.reports import files_page, grids, state, summary
from crossload.reports.changes import Changes
from crossload.reports.summary import loaders_of
from crossload.results import UNKNOWN, CellResult, Results

#: Joined into one script, in this order.
_SCRIPTS = ("data", "elements", "search", "grid", "overview", "cell", "navigation")
#: The parts of a cell that the page does not show, or holds in another form.
_LEFT_OUT = {"id", "case", "writer", "reader", "loader", "seconds", "cached", "checked", "suite"}
_LEFT_OUT |= {"state", "known_state", "estimator", "answers"}
#: The only key of a text that is stored as a list of lines.
_LINES = "\n"
_SHOWN = [name for name in CellResult.__struct_fields__ if name not in _LEFT_OUT]


def render(results: Results, changes: Changes | None = None) -> str:
    if not results.order:
        return files_page.render(results)
    values = _SharedValues()
    cells = [_cell(cell, values) for cell in results.cells]
    report = values.add(_overview(results, changes))
    data = json.dumps([values.table, report, cells], separators=(",", ":"))

    folder = importlib.resources.files(__package__) / "page"
    script = "\n".join((folder / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = (
        (folder / "report.html")
        .read_text("utf-8")
        .replace("@HASH@", digest)
        .replace("@CSS@", (folder / "report.css").read_text("utf-8"))
        .replace("@JS@", script)
    )
    return page.replace("@DATA@", data.replace("<", "\\u003c"))


def _overview(results: Results, changes: Changes | None) -> dict[str, Any]:
    all_grids = grids.grids_of(results)
    positions = {cell.id: position for position, cell in enumerate(results.cells)}
    writers = dict.fromkeys(cell.writer for cell in results.cells)
    readers = dict.fromkeys(cell.reader for cell in results.cells)
    return {
        "environments": results.environments,
        "writers": grids.sorted_writers(results, writers, readers),
        "readers": sorted(readers, key=results.position),
        "passed": not results.exit_status(),
        "conclusion": summary.conclusion(results),
        "changed": summary.changes_line(results),
        "totals": summary.totals(results),
        "state": state.lines_of(results),
        "problems": results.findings,
        "notes": list(summary.notes_of(results)),
        "meanings": summary.MEANINGS,
        "worstFirst": summary.WORST_FIRST,
        "loaders": [[name, loader.meaning] for name, loader in loaders_of(results).items()],
        "questions": summary.QUESTIONS,
        "grids": [
            {
                "suite": grid.question.suite,
                "loader": grid.loader,
                "title": grid.title,
                "answer": grid.answer,
                "rows": [[*row.writers, *row.twins] for row in grid.rows],
                "twins": [twin for row in grid.rows for twin in row.twins],
            }
            for grid in all_grids
        ],
        "findings": [
            [positions[cell.id] for cell in cells]
            for cells in (*summary.findings_of(results), *summary.errors_of(results))
        ],
        "changes": changes and {**msgspec.structs.asdict(changes), "headline": changes.headline},
    }


def _cell(cell: CellResult, values: "_SharedValues") -> list[int]:
    """The four parts of its id, then all the rest, which many cells have in common."""
    rest = {name: value for name in _SHOWN if (value := getattr(cell, name))}
    rest |= {"checked": summary.checked_line(cell), "suite": summary.question_of(cell).suite}
    rest["meaning"] = summary.meaning_of(cell)
    if cell.is_judged and cell.verdict != "exact":
        rest["why"] = summary.why(cell)
        rest["group"] = _group_id(cell.explanation.id if cell.explanation else "", rest["why"])
    return [values.add(part) for part in (cell.case, cell.writer, cell.reader, cell.loader, rest)]


def _group_id(explanation: str, why: str) -> str:
    """A name for a cause that stays the same from run to run, for links."""
    return f"{explanation or UNKNOWN}-{hashlib.sha256(why.encode()).hexdigest()[:6]}"


class _SharedValues:
    """Holds each distinct value once. In `table`, a list or a dict holds positions in `table`."""

    def __init__(self) -> None:
        self.table: list[Any] = []
        self._positions: dict[bytes, int] = {}

    def add(self, value: Any) -> int:
        key = hashlib.sha256(msgspec.json.encode(value)).digest()
        if key not in self._positions:
            self.table.append(self._packed(value))
            self._positions[key] = len(self.table) - 1
        return self._positions[key]

    def _packed(self, value: Any) -> Any:
        if isinstance(value, str) and "\n" in value:  # tracebacks share most of their lines
            return {_LINES: self.add(value.split("\n"))}
        if isinstance(value, str):
            return summary.as_text(value)
        if isinstance(value, dict):
            return {key: self.add(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.add, value))
        if isinstance(value, int | float | None):
            return value
        return self._packed(msgspec.to_builtins(value))
