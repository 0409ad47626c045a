"""Leave out of a model's rows the columns that it does not use."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from crossload.commands.user_files.inputs import store_rows, store_table
from crossload.commands.user_files.models import UserModel
from crossload.portable import protocol
from crossload.portable.protocol import ANSWER_FILE, ColumnsJob
from crossload.portable.rows import INDEX_COLUMN, Rows
from crossload.portable.worker.columns import with_zeros
from crossload.running.job_records import JobRecord, failure_of, has_failed
from crossload.running.pool import Task
from crossload.running.saving import TIME_FACTOR
from crossload.running.session import Session

#: Each column costs a call, and a wider array is an image or a vector, not a table.
_WIDEST_ARRAY = 500


class UsedRows(NamedTuple):
    path: Path
    #: The names of the columns that are gone, or that hold a placeholder.
    left_out: list[str]


def used_rows(
    session: Session, environment: str, models: Iterable[UserModel]
) -> dict[str, UsedRows | str]:
    """For the models whose rows have columns, by name. A text says why the model did not load."""
    found: dict[str, UsedRows | str] = {}

    def make_task(model: UserModel, advance: Callable[[str], None]) -> Task:
        case = model.case(in_writer=True)

        def finish(folder: Path, record: JobRecord) -> None:
            if has_failed(record):
                found[model.name] = failure_of(record, case, environment).problem
            else:
                found[model.name] = _read(Rows(Path(model.file.inputs)), folder, session.scratch)
            advance(model.name)

        job = ColumnsJob(session.jobs.reference(case), model.runs_own_code)
        return session.jobs.task(case, environment, job, finish, time_factor=TIME_FACTOR)

    session.jobs.run(
        "finding the columns that are used", [*filter(_has_columns, models)], make_task
    )
    return found


def _has_columns(model: UserModel) -> bool:
    if not model.file.inputs.endswith(".npy"):
        return bool(model.file.inputs)
    array = Rows(Path(model.file.inputs)).array()
    return bool(array.ndim == 2 and array.dtype.kind in "fiu" and array.shape[1] <= _WIDEST_ARRAY)


def _read(offered: Rows, folder: Path, scratch: Path) -> UsedRows:
    answer = protocol.decode((folder / ANSWER_FILE).read_bytes())
    if offered.is_array:
        import numpy

        numpy.save(content := io.BytesIO(), with_zeros(offered.array(), answer))
        return UsedRows(store_rows(".npy", content.getvalue(), scratch), [*map(str, answer)])
    kept = {one["name"] for one in answer.get("columns", ()) if not one.get("is_left_out")}
    names = [] if "lines" in answer else [one["name"] for one in offered.table["columns"]]
    left_out = [str(name) for name in names if name not in {*kept, INDEX_COLUMN}]
    return UsedRows(store_table(answer, scratch), left_out)
