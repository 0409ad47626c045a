"""Notes on golden models whose case has changed since it described them."""

from collections.abc import Iterator

from crossload.matrix.patterns import GOLDEN_PREFIX
from crossload.results import CellResult

_NAMES_SHOWN = 4


def refresh_notes(cells: list[CellResult]) -> Iterator[str]:
    if grown := [cell for cell in cells if cell.is_outgrown]:
        yield (
            f"NOT CHECKED: what was added to {_cases(grown)} after {_folders(grown)} recorded it. "
            f"Run `{_command(grown)}` to record it."
        )
    suspects = [c for c in cells if c.case_changed and c.finding and c.verdict == "wrong"]
    if suspects:
        yield (
            f"{_cases(suspects)} may have changed since {_folders(suspects)} recorded it. If the "
            f"library is not at fault, run `{_command(suspects)}`."
        )


def _cases(cells: list[CellResult]) -> str:
    return _some([cell.case for cell in cells])


def _folders(cells: list[CellResult]) -> str:
    return _some([cell.writer for cell in cells])


def _some(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def _command(cells: list[CellResult]) -> str:
    writers = {cell.writer.removeprefix(GOLDEN_PREFIX) for cell in cells}
    return "crossload golden refresh" + (f" {writers.pop()}" if len(writers) == 1 else "")
