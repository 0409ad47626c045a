"""What a model could do in the writer, and no longer can."""

import math
from collections.abc import Iterator

from crossload.results import Difference
from crossload.verdicts.snapshots import Snapshot, Used


def lost_uses(saved: Snapshot, loaded: Snapshot) -> Iterator[Difference]:
    for name, before in (saved.uses or {}).items():
        after = (loaded.uses or {}).get(name)
        if after and after.error:
            yield Difference("use", name, "it works", after.error, f"it raises {after.error}", True)
        elif after and not _is_same(before, after, loaded.rules.rtol, loaded.rules.atol):
            detail = "it gives another answer"
            yield Difference("use", name, _show(before), _show(after), detail, True)


def changed_parameters(saved: Snapshot, loaded: Snapshot) -> Iterator[str]:
    """Those that a repair converted, and that a property still shows, with other values."""
    rtol, atol = loaded.rules.rtol, loaded.rules.atol
    for name in (tensor.name for tensor in saved.parameters or ()):
        before, after = ((side.uses or {}).get(name) for side in (saved, loaded))
        if before and after and before.items and before.shape == after.shape:
            yield from () if _is_same(before, after, rtol, atol) else [name]


def retired_uses(saved: Snapshot, loaded: Snapshot) -> list[str]:
    """Members that the reader's class lacks, even in a model that was made there."""
    left_out = {*(loaded.uses or ()), *(gap.what for gap in loaded.gaps)}
    return [] if loaded.uses is None else [n for n in saved.uses or () if n not in left_out]


def _is_same(before: Used, after: Used, rtol: float, atol: float) -> bool:
    if before.items is None or after.items is None:
        return before.items is None
    return before.shape == after.shape and all(
        old == new
        if isinstance(old, str) or isinstance(new, str)
        else math.isclose(old, new, rel_tol=rtol, abs_tol=atol)
        for old, new in zip(before.items, after.items, strict=True)
    )


def _show(used: Used) -> str:
    if used.items is None:
        return "no numbers"
    shown = ", ".join(item if isinstance(item, str) else f"{item:.7g}" for item in used.items[:4])
    return f"{used.shape}: {shown}{', ...' if len(used.items) > 4 else ''}" if used.shape else shown
