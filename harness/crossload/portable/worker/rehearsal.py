"""Compare a model with its reference in the worker, to choose among repairs. It is no verdict."""

from __future__ import annotations

import copy
import math
import tempfile
import warnings
from pathlib import Path
from typing import Any, Callable, Mapping

from crossload.portable import gaps
from crossload.portable.case import Case
from crossload.portable.repairs.search import ANSWERING, LOADING, USING, Faults
from crossload.portable.snapshot.describe import Describer
from crossload.portable.snapshot.writer import TENSORS_FILE, SnapshotWriter
from crossload.portable.uses import TooSlow, summary_of, time_limit
from crossload.portable.worker.calling import Caller, stored_inputs

_SECONDS_FOR_A_USE = 5.0


def rehearse(
    case: Case,
    saved: Mapping[str, Any],
    folder: Path,
    seed: Callable[[], None],
    load: Callable[[], Any],
) -> Faults:
    """The model is spent afterwards."""
    case = copy.copy(case)
    try:
        model = load()
    except Exception as error:
        return Faults(LOADING, [error])
    caller = Caller(case, model, seed, is_watched=False)
    with gaps.discarded(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        main, *further = stored_inputs(saved, folder)
        try:
            answers = [caller.outputs(one, is_main=False) for one in further]
            answers.insert(0, caller.outputs(main, is_main=True))
            differences = _count_differences(case, saved, folder, answers)
        except Exception as error:
            return Faults(ANSWERING, [error])
        if differences:
            return Faults(ANSWERING, [], differences)
        errors: list[Exception] = []
        for use in case.uses(model, may_train=True):
            before = saved.get("uses", {}).get(use.name)
            try:
                if before is not None:
                    with time_limit(_SECONDS_FOR_A_USE):
                        differences += not _is_same_use(case, before, summary_of(use.call()))
            except TooSlow:
                continue
            except Exception as error:
                errors.append(error)
    return Faults(USING, errors, differences)


def _count_differences(
    case: Case, saved: Mapping[str, Any], folder: Path, answers: list[Any]
) -> int:
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        writer = SnapshotWriter(Path(scratch))
        writer.parts["most_values"] = saved.get("most_values", 0)
        now = [e for one in answers for e in Describer({}).outputs(writer, one, {})]
        after = {id(entry): _content(Path(scratch), entry) for entry in now}
    by_name: dict[tuple[str, str], list[Any]] = {}
    for entry in now:
        by_name.setdefault((entry["name"], entry.get("part", "")), []).append(entry)
    differences = 0
    for old in (entry for entry in saved["outputs"] if entry.get("part") != "labels"):
        listed = by_name.get((old["name"], old.get("part", "")))
        new = listed.pop(0) if listed else None
        differences += not (
            new and _is_close(case, old, _content(folder, old), new, after[id(new)])
        )
    return differences


def _content(folder: Path, entry: Mapping[str, Any]) -> bytes:
    with (folder / TENSORS_FILE).open("rb") as file:
        file.seek(entry["offset"])
        return file.read(entry["size"])


def _is_close(case: Case, old: Any, before: bytes, new: Any, after: bytes) -> bool:
    if before == after or (old["dtype"], list(old["shape"])) != (new["dtype"], list(new["shape"])):
        return before == after
    if not old["dtype"].startswith("float"):
        return False
    import numpy

    one, other = (numpy.frombuffer(data, old["dtype"]) for data in (before, after))
    return bool(numpy.allclose(other, one, case.rtol, case.atol, equal_nan=True))


def _is_same_use(case: Case, before: Mapping[str, Any], after: Mapping[str, Any]) -> bool:
    if "items" not in before or before.get("shape") != after.get("shape"):
        return "items" not in before
    return all(
        old == new
        if isinstance(old, str) or isinstance(new, str)
        else math.isclose(old, new, rel_tol=case.rtol, abs_tol=case.atol)
        for old, new in zip(before["items"], after["items"])
    )
