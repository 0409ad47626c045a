"""Read the file of `--inputs` as the user's own `read_csv` or `read_parquet` would."""

import decimal
import json
from pathlib import Path
from typing import Any

from crossload.commands.user_files import text_tables
from crossload.errors import BadInput
from crossload.portable.tables import Table
from crossload.storage import display, text_digest

MAX_BYTES = 100 * 10**6
MAX_ROWS = 100_000
MAX_CELLS = 5_000_000
_FORMATS = "Give a csv, parquet or npy file, or lines of text."
#: The dtypes with gaps of their own, which a parquet file names for its reader.
_NULLABLE = ("Int", "UInt", "Float", "boolean", "string")


def read_inputs(path: Path, folder: Path) -> Path:
    """Write the file for `Rows` there. It is named by its content, which makes it a cache key."""
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path, f"{MAX_BYTES // 10**6} MB")
    with path.open("rb") as file:
        head = file.read(6)
    if head == b"\x93NUMPY":
        suffix, data = ".npy", _array(path)
    elif head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"\x80")):
        raise BadInput(f"{display(path)}: is a workbook, an archive or a pickle.", _FORMATS)
    else:
        table = _parquet(path) if head[:4] == b"PAR1" else text_tables.read(path, _check_size)
        suffix, data = ".json", json.dumps(table, default=_plain).encode()
    target = folder / f"{text_digest(data.decode('latin1'))}{suffix}"
    target.write_bytes(data)
    return target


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
    saved = json.loads((table.schema.metadata or {}).get(b"pandas", "{}"))
    dtypes = {one["field_name"]: one["numpy_type"] for one in saved.get("columns", ())}
    return {
        "columns": [
            {"name": name, **_column(values.combine_chunks(), dtypes.get(name, ""))}
            for name, values in zip(table.column_names, table.columns, strict=True)
            if name not in saved.get("index_columns", ())
        ]
    }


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
