"""A record lacks the columns that a model did not use. Changed code may have begun to use them."""

import json
from pathlib import Path

from msgspec.structs import replace

from crossload.commands.records.columns import UsedRows, used_rows
from crossload.commands.records.sampling import sample
from crossload.commands.user_files.batches import Context
from crossload.commands.user_files.guesses import Load
from crossload.matrix.plan import Cell
from crossload.portable.snapshot.old_formats import read_parts
from crossload.portable.snapshot.writer import SNAPSHOT_FILE
from crossload.results import CellResult
from crossload.storage import digest
from crossload.verdicts.evidence import LEFT_OUT

_MOST_ROWS = 2000


def with_all_columns(
    context: Context, loads: dict[Cell, Load], results: list[CellResult]
) -> list[CellResult]:
    """Where the user's rows are at hand, try whether the changed code still does without them."""
    by_name = {result.case: result for result in results}
    doubted = {
        cell: load
        for cell, load in loads.items()
        if f"not verified ({LEFT_OUT})" in by_name[load.model.name].summary
    }
    models = [
        model.with_rows(
            sample(model.supplied.inputs, _MOST_ROWS, context.session.scratch),
            calls=tuple(model.record.facts.calls),
        )
        for model in (load.model for load in doubted.values())
        if model.record and model.supplied.inputs
    ]
    if not models:
        return results
    found, cleared = used_rows(context.session, context.reader.name, models, in_writer=False), {}
    for cell, load in doubted.items():
        if load.model.record and isinstance(used := found.get(load.model.name), UsedRows):
            if read := [
                one for one in load.model.record.facts.left_out if one not in used.left_out
            ]:
                result = by_name[load.model.name]
                result.summary = result.summary.replace(
                    "may now read them", f"now reads {', '.join(read)}"
                )
            else:
                cleared[cell] = _without_doubt(load)
    by_name.update({result.case: result for result in context.evaluate(cleared, "loading")})
    return list(by_name.values())


def _without_doubt(load: Load) -> Load:
    folder = Path(load.saved.folder)
    parts = {**read_parts(folder), "columns_left_out": []}
    (folder / SNAPSHOT_FILE).write_text(json.dumps(parts), encoding="ascii")
    return load._replace(saved=replace(load.saved, key=digest(load.saved.key, LEFT_OUT)))
