"""What it means that a loaded model is not as a fresh fit of the reader."""

import re
import zlib

from crossload.portable.protocol import StateChange
from crossload.results import NOTHING, CellResult, Difference
from crossload.verdicts.snapshots import Snapshot

#: The most that another machine is taken to move a value.
_ROUNDING = {"float32": 1e-5, "float64": 1e-6}

SAVED_STATE = "saved-state"
_DETAILS = {
    StateChange.MISSING: "a fresh fit has it, and the loaded model does not",
    StateChange.OTHER_VALUE: "the file has another value than a fresh fit",
    StateChange.WRONG_VALUE: "loading gives it another value than a fresh fit has",
    StateChange.DEFAULT: "a new model gets another value than the saved one did",
    StateChange.MOVED: "the class is not where the file names it",
}


def differences_in(state: list[StateChange]) -> list[Difference]:
    """Only a value that the load made up is a wrong one. With the rest, the model is as it was."""
    breaks = {change.name: change for change in state if change.is_break}
    return [
        Difference(
            "attribute",
            name,
            change.after or NOTHING,
            NOTHING if change.kind == StateChange.MISSING else change.before,
            _DETAILS[change.kind],
            excused=change.kind != StateChange.WRONG_VALUE,
        )
        for name, change in breaks.items()
    ]


def is_named_in(change: StateChange, cell: CellResult) -> bool:
    """Whether an error of the cell's is about that attribute."""
    errors = [raised.message for raised in cell.exceptions]
    errors += [d.loaded for d in cell.differences if d.kind == "use"]
    names = "|".join(map(re.escape, filter(None, (change.attribute, change.old_name))))
    return bool(names) and any(re.search(rf"\b({names})\b", text) for text in errors)


def cause_in_state(cell: CellResult) -> tuple[str, str, str] | None:
    """Return an id, a cause and a remedy, unless an error shows that the cause lies elsewhere."""
    is_moved = any(change.kind == StateChange.MOVED for change in cell.state)
    is_named = any(is_named_in(change, cell) for change in cell.state)
    is_silent = not cell.exceptions and any(change.is_break for change in cell.state)
    if cell.verdict == "crashed" or not (is_moved or is_named or is_silent):
        return None
    return (
        SAVED_STATE,
        "The library's own code has changed what it saves, and does not convert old files.",
        "`crossload fix` prints the code that they need.",
    )


def checksums(loaded: Snapshot, differences: list[Difference]) -> dict[str, float]:
    """For floats, a weighted mean, which rounding errors barely move."""
    names, found = {d.name for d in differences if d.kind == "output"}, {}
    for output in (one for one in loaded.outputs or () if one.title in names):
        import numpy

        data = b"".join(loaded.chunks(output))
        found[output.title] = float(zlib.crc32(data) % 1000)
        if output.size and output.dtype in ("float32", "float64"):
            numbers = numpy.arcsinh(numpy.nan_to_num(numpy.frombuffer(data, output.dtype), nan=0.5))
            weights = numpy.linspace(1, 2, len(numbers))
            found[output.title] = float(f"{numpy.average(numbers, weights=weights):.7g}")
    return found


def close_checksums(loaded: Snapshot, differences: list[Difference]) -> dict[str, float]:
    """Whole numbers, which rounding errors move by 1 at most, and one changed value by more."""
    names, found = {d.name for d in differences if d.kind == "output"}, {}
    for output in (one for one in loaded.outputs or () if one.title in names):
        import numpy

        data = b"".join(loaded.chunks(output))
        found[output.title] = float(zlib.crc32(data))
        if output.size and output.dtype in _ROUNDING:
            numbers = numpy.frombuffer(data, output.dtype).astype(float)
            numbers = numpy.arcsinh(numpy.nan_to_num(numbers, nan=-1e200))  # like no real answer
            random = numpy.random.RandomState(0)  # its stream is the same in every release
            weights = random.uniform(1, 2, len(numbers)) * random.choice([-1, 1], len(numbers))
            unit = _ROUNDING[output.dtype] * len(numbers) ** 0.5
            found[output.title] = float(round(numbers @ weights / unit))
    return found
