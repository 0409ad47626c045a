"""Read the file of `--inputs` as the user's own `read_csv` or `read_parquet` would."""

import decimal
import io
import json
import math
from pathlib import Path
from typing import Any

from crossload.commands.user_files import text_tables
from crossload.errors import BadInput
from crossload.portable.rows import INDEX_COLUMN, Rows
from crossload.portable.tables import Table
from crossload.storage import digest, display, text_digest

MAX_BYTES = 100 * 10**6
MAX_ROWS = 100_000
MAX_CELLS = 5_000_000
_FORMATS = "Give a csv, parquet or npy file, or lines of text."
_OBJECTS = (
    "Give a DataFrame, an array, a tensor, a list of texts or of dicts, or the path of a file."
)
#: The dtypes with gaps of their own, which a parquet file names for its reader.
_NULLABLE = ("Int", "UInt", "Float", "boolean", "string")


def read_inputs(path: Path, folder: Path) -> Path:
    """Write the file for `Rows` there."""
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path, f"{MAX_BYTES // 10**6} MB")
    with path.open("rb") as file:
        head = file.read(6)
    if head == b"\x93NUMPY":
        return store_rows(".npy", _array(path), folder)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"\x80")):
        raise BadInput(f"{display(path)}: is a workbook, an archive or a pickle.", _FORMATS)
    table = _parquet(path) if head[:4] == b"PAR1" else text_tables.read(path, _check_size)
    return store_table(table, folder)


def take_inputs(rows: Any, folder: Path) -> Path:
    """The same for a table, an array, a tensor or a list. Of very many, it takes an even spread."""
    import numpy
    import pyarrow

    try:
        if isinstance(rows, list | tuple) and rows and all(isinstance(row, dict) for row in rows):
            rows = rows[:: -(-len(rows) // MAX_ROWS)]
            keys = dict.fromkeys(key for row in rows for key in row)
            table = pyarrow.table({key: [row.get(key) for row in rows] for key in keys})
            return store_table(_from_arrow(table), folder)
        rows = rows.detach().cpu() if hasattr(rows, "detach") else rows
        rows = rows.tocsr() if hasattr(rows, "tocsr") else rows
        if not hasattr(rows, "shape") or not (hasattr(rows, "columns") or hasattr(rows, "tocsr")):
            is_list = isinstance(rows, list | tuple)
            has_text = is_list and numpy.asarray(rows[:1000]).dtype.kind == "U"
            rows = numpy.asarray(rows, object if has_text else None)
        height, width = rows.shape[0], math.prod(rows.shape[1:])
        count = min(height, MAX_ROWS, max(1, MAX_CELLS // max(1, width)))
        places = numpy.arange(count) * height // count if count else []
        if hasattr(rows, "columns") and count:
            table = pyarrow.table(rows.iloc[places] if hasattr(rows, "iloc") else rows[places])
            return store_table(_from_arrow(table.unify_dictionaries()), folder)
        rows = rows[places].toarray() if hasattr(rows, "toarray") else rows[places]
    except pyarrow.ArrowException as error:
        advice = "Give each column values of one type."
        raise BadInput(f"`inputs` cannot be stored ({error.args[-1]}).", advice) from None
    except (TypeError, ValueError, IndexError) as error:
        raise BadInput(f"`inputs` cannot be stored ({error}).", _OBJECTS) from None
    if not count or (rows.dtype.kind in "OU" and rows.ndim > 2):
        raise BadInput("`inputs` has no rows of numbers or text.", _OBJECTS)
    if rows.dtype.kind not in "OU":
        numpy.save(content := io.BytesIO(), rows)
        return store_rows(".npy", content.getvalue(), folder)
    cells = [
        [None if v != v else v.item() if isinstance(v, numpy.generic) else v for v in column]
        for column in rows.reshape(count, -1).T.tolist()
    ]
    if not all(isinstance(v, str | int | float | None) for column in cells for v in column):
        raise BadInput("`inputs` holds objects that are neither numbers nor text.", _OBJECTS)
    is_texts = rows.ndim == 1 and all(isinstance(value, str) for value in cells[0])
    columns = [{"name": at, "values": values} for at, values in enumerate(cells)]
    lines = {"lines": cells[0]} if is_texts else {}
    return store_table({"columns": columns, "has_no_names": True, **lines}, folder)


def store_table(table: Table, folder: Path) -> Path:
    return store_rows(".json", json.dumps(table, default=_plain).encode(), folder)


def store_rows(suffix: str, data: bytes, folder: Path) -> Path:
    """The file is named by its content, which makes it a cache key."""
    target = folder / f"{text_digest(data.decode('latin1'))}{suffix}"
    target.write_bytes(data)
    return target


def digest_of_rows(stored: Path) -> str:
    """The same for the same rows, whichever kind of file or object they came from."""
    rows = Rows(stored)
    if rows.is_array or "columns" not in rows.table:
        return digest(rows.array().tolist() if rows.is_array else rows.lines())
    # Parsers of text differ in the last digits of a float.
    columns = rows.columns(None).values()
    values = [[f"{v:.10g}" if type(v) in (int, float) else v for v in one] for one in columns]
    return digest([name for name in rows.column_names() if name != INDEX_COLUMN], values)


def _check_size(path: Path, rows: int, cells: int) -> None:
    if rows > MAX_ROWS:
        raise _too_large(path, f"{MAX_ROWS:,} rows")
    if cells > MAX_CELLS:
        raise _too_large(path, f"{MAX_CELLS:,} cells")
    if not rows:
        raise BadInput(f"{display(path)}: has no rows.", _FORMATS)


def _too_large(path: Path, limit: str) -> BadInput:
    return BadInput(f"{display(path)}: is over the limit of {limit}.", "Give a sample of its rows.")


def _array(path: Path) -> bytes:
    import numpy

    try:
        array = numpy.load(path, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise BadInput(
            f"{display(path)}: cannot be read ({error}).", "Save an array of numbers or strings."
        ) from None
    _check_size(path, len(array) if array.ndim else 0, 0)
    return path.read_bytes()


def _parquet(path: Path) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            count = file.metadata.num_rows
            _check_size(path, count, count * file.metadata.num_columns)
            table = file.read().unify_dictionaries()
    except (pyarrow.ArrowException, OSError) as error:
        raise BadInput(f"{display(path)}: is damaged ({error}).", "Save it again.") from None
    return _from_arrow(table)


def _from_arrow(table: Any) -> Table:
    saved = json.loads((table.schema.metadata or {}).get(b"pandas", "{}"))
    dtypes = {one["field_name"]: one["numpy_type"] for one in saved.get("columns", ())}
    columns = {
        name: {"name": name, **_column(values.combine_chunks(), dtypes.get(name, ""))}
        for name, values in zip(table.column_names, table.columns, strict=True)
    }
    names = {one["field_name"]: one["name"] for one in saved.get("columns", ())}
    levels = [
        {**columns.pop(one), "name": names[one]}
        if isinstance(one, str)
        else {"name": one["name"], "values": [*range(one["start"], one["stop"], one["step"])]}
        for one in saved.get("index_columns", ())
        if not isinstance(one, str) or one in columns
    ]
    # Where another tool has filtered the rows, a range no longer fits them.
    levels = [one for one in levels if len(one["values"]) == table.num_rows]
    is_default = [one["values"] for one in levels] in ([], [list(range(table.num_rows))])
    return {"columns": [*columns.values()], **({} if is_default else {"levels": levels})}


def _column(values: Any, saved_dtype: str) -> dict[str, Any]:
    from pyarrow import types

    kind = values.type
    if types.is_dictionary(kind):
        categories = {"name": None, **_column(values.dictionary, "")}
        codes = {"values": values.indices.to_pylist(), "dtype": "category"}
        return {**codes, "categories": categories, "ordered": kind.ordered}
    if types.is_timestamp(kind) or types.is_duration(kind):
        dtype = f"{'datetime' if types.is_timestamp(kind) else 'timedelta'}64[{kind.unit}]"
        counts = values.cast("int64").to_pylist()
        return {"values": counts, "dtype": dtype, "zone": getattr(kind, "tz", None)}
    found = {"values": [None if item != item else item for item in values.to_pylist()]}
    if types.is_date(kind):
        return {**found, "dtype": "date"}
    if saved_dtype.startswith(_NULLABLE):
        return {**found, "dtype": saved_dtype}
    is_number = types.is_floating(kind) or (types.is_integer(kind) and not values.null_count)
    if is_number and kind.bit_width < 64:
        return {
            **found,
            "dtype": f"float{kind.bit_width}" if types.is_floating(kind) else str(kind),
        }
    is_objects = not (types.is_floating(kind) or types.is_integer(kind))
    return {**found, "has_none": is_objects}


def _plain(value: object) -> object:
    return float(value) if isinstance(value, decimal.Decimal) else str(value)
