"""What changed in the saved state: each change once, however many models hold it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import InvalidVersion, Version

from crossload.environments.git import ask_git
from crossload.portable.protocol import StateChange
from crossload.reports.summary import as_text, count
from crossload.results import CellResult, Results
from crossload.verdicts.state import is_named_in

TITLE = "What changed in the saved state"
_MAX_NAMES = 3


@dataclass
class Change:
    """One change, as each cell that has it saw it."""

    seen: list[tuple[StateChange, CellResult]] = field(default_factory=list)

    @property
    def first(self) -> StateChange:
        return self.seen[0][0]

    @property
    def is_new_break(self) -> bool:
        return any(
            cell.finding
            and one.name not in cell.known_state
            and (one.is_break or is_named_in(one, cell))
            for one, cell in self.seen
        )

    @property
    def is_known(self) -> bool:
        return all(one.name in cell.known_state for one, cell in self.seen)

    @property
    def decisive(self) -> list[StateChange]:
        """A fit may have shown that a new parameter needs another value than its default."""
        seen = [one for one, _ in self.seen]
        chosen = [o for o in seen if o.is_parameter and not (o.is_inside or o.old_name)]
        chosen = [one for one in chosen if one.before != one.after and one.fixes]
        return chosen if chosen and all(one.fixes or one.is_inside for one in seen) else seen

    @property
    def text(self) -> str:
        one, name = self.first, self.first.attribute
        before, after = (self._agreed(side) for side in ("before", "after"))
        if one.kind == StateChange.MOVED:
            return f"moved from {before} to {after}" if after else f"is gone from {before}"
        if one.kind == StateChange.DEFAULT:
            return f"default of `{name}`: {one.before} -> {one.after}"
        read = f"; read at {Path(one.read_at).name}" if one.read_at else ""
        if one.kind == StateChange.DROPPED:
            return f"- {name}   a fresh fit no longer has it{read}"
        if one.kind == StateChange.FROM_CLASS:
            return f"+ {name}   old files take {one.after} from the class{read}"
        if one.kind == StateChange.WRONG_VALUE and one.before == one.after:
            return f"! {name}   loading gives it another value than a fresh fit has{read}"
        if one.kind == StateChange.WRONG_VALUE:
            return (
                f"! {name}   loading gives it {one.before}, and a fresh fit has {one.after}{read}"
            )
        if one.kind == StateChange.OTHER_VALUE:
            values = f": {before} -> {after}" if before and after and before != after else ""
            return f"~ {name}   a fresh fit has another value{values}{read}"
        if old_name := self._agreed("old_name"):
            return f"{old_name} -> {name} ({'same value' if one.after else 'a slot'}){read}"
        what = "new attribute" if one.is_public else "new private attribute"
        if one.is_parameter:
            what = f"new parameter, default {before}" if before else "new parameter"
            needed = {one.after for one in self.decisive}
            if before and len(needed) == 1 and needed != {before}:
                what += f", where old files need {needed.pop()}"
        return f"+ {name}   {what}{read}"

    def _agreed(self, part: str) -> str:
        values = {getattr(one, part) for one, _ in self.seen}
        return values.pop() if len(values) == 1 else ""


def changes_of(results: Results) -> list[Change]:
    found: dict[tuple[str, str], Change] = {}
    for cell in results.cells:
        for one in cell.state:
            found.setdefault((one.owner.name, one.name), Change()).seen.append((one, cell))
    return sorted(found.values(), key=lambda change: (not change.is_new_break, change.first.name))


def lines_of(results: Results, limit: int | None = None) -> list[str]:
    """With a limit, what an earlier release changed makes room for what is new."""
    changes = changes_of(results)
    if limit is None:
        return list(_lines(changes, results))
    newest = max(
        (_release(c.writer, results) for c in results.cells if c.writer != c.reader), default=None
    )
    shown = [
        change
        for change in changes
        if change.is_new_break
        or (
            not change.is_known
            and any(_release(c.writer, results) == newest for _, c in change.seen)
        )
    ]
    if not results.exit_status():
        shown = [*shown, *(change for change in changes if change not in shown)]
    while len(lines := list(_lines(shown, results))) > limit and len(shown) > 1:
        shown = shown[: len(shown) * limit // len(lines)] or shown[:1]
    if rest := [change for change in changes if change not in shown]:
        kind = "more change" if any(c.is_new_break for c in rest) else "known or harmless change"
        lines.append(
            f"{'and ' * bool(shown)}{count(len(rest), kind)}: `crossload report --all` shows them"
        )
    return lines


def _lines(changes: list[Change], results: Results) -> Iterator[str]:
    by_class: dict[str, list[Change]] = {}
    for change in changes:
        by_class.setdefault(change.first.owner.name, []).append(change)
    #: Classes of which all the same is said stand together.
    blocks: dict[tuple[str, ...], list[str]] = {}
    for some in by_class.values():
        seen = [pair for change in some for pair in change.seen]
        files = _files([cell for _, cell in seen], results)
        body = []
        for change in some:
            own = _files([cell for _, cell in change.seen], results)
            marks = [f"from {own}"] * (own != files) + ["known"] * change.is_known
            body.append(f"  {change.text}" + (f" ({', '.join(marks)})" if marks else ""))
        holders = {
            c.estimator or c.case for one, c in seen if one.is_inside or one.holder != one.owner
        }
        noun = "estimator" if seen[0][1].estimator else "case"
        inside = f" (inside {count(len(holders), noun)})" if holders else ""
        blocks.setdefault((files, *body), []).append(some[0].first.owner.short_name + inside)
    for (files, *body), names in blocks.items():
        more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
        yield as_text(f"{', '.join(names[:_MAX_NAMES])}{more}, in files from {files}")
        yield from map(as_text, body)


def _release(writer: str, results: Results) -> tuple[Version, str]:
    """The version of the working tree's package there, or else the writer's own name."""
    trees = (name for one in results.environments.values() for name in one.working_trees)
    environment = results.environments.get(writer)
    text = environment.packages.get(next(trees, ""), "") if environment else ""
    try:
        return Version(text), text.removesuffix(".0") if text.count(".") == 2 else text
    except InvalidVersion:
        return Version(f"0.dev{results.position(writer)}"), writer


def _files(cells: list[CellResult], results: Results) -> str:
    cases = {cell.case for cell in cells}
    tried = {
        c.writer for c in results.cells if c.case in cases and c.is_judged and c.writer != c.reader
    }
    every = sorted({_release(writer, results) for writer in tried})
    chosen = sorted({_release(cell.writer, results) for cell in cells})
    if len(chosen) > 1 and chosen == every[: len(chosen)]:
        return f"{chosen[-1][1]} and earlier"
    return ", ".join(text for _, text in chosen)


def annotations(results: Results, project: Path) -> Iterator[str]:
    """Commands for GitHub Actions, which mark the line that reads each attribute."""
    for change in (change for change in changes_of(results) if change.is_new_break):
        one = change.first
        name, _, line = (one.read_at or one.set_at).rpartition(":")
        path = in_repository(name, project)
        place = f"file={_escaped(path, ',:')},line={line}," if name else ""
        title = _escaped(f"The saved state of {one.owner.short_name} changed", ",:")
        message = (
            f"In files from {_files([cell for _, cell in change.seen], results)}: {change.text}. "
            "Run `crossload fix`, or approve it with `crossload accept --reason`."
        )
        yield f"::error {place}title={title}::{_escaped(message)}"


def in_repository(file: str, project: Path) -> str:
    """A package may lie in a folder such as src."""
    files = ask_git(project, "ls-files", "-z", "--full-name", "--", f"*{file}").split("\0")
    return min((one for one in files if f"/{one}".endswith(f"/{file}")), key=len, default=file)


def _escaped(text: str, more: str = "") -> str:
    return "".join(f"%{ord(c):02X}" if c in f"%\r\n{more}" else c for c in as_text(text))
