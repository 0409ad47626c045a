"""A table in plain values, which JSON can hold and any release of a table library can rebuild.

It is `{"columns": [column, ...]}`, and may have `is_series`, and an `index` column or the index's
`levels`. A column has a `name`, `values` with None for a gap, and a `dtype` unless the library is
to infer that. Times count their dtype's unit in UTC, and may have a `zone`. Categories come with
`categories` and `ordered`.
"""

from __future__ import annotations

from typing import Any, Dict

from crossload.portable import registry
from crossload.portable.errors import CaseError

Table = Dict[str, Any]


def as_table(value: Any) -> Table | None:
    """Return None for anything but a library's table."""
    return next(filter(None, (library.as_table(value) for library in registry.active())), None)


def table_packages() -> tuple[str, ...]:
    """The top-level packages of the libraries that build tables."""
    builders = (one for one in registry.libraries() if "from_table" in vars(type(one)))
    return tuple(package for library in builders for package in library.distributions)


def as_frame(table: Table) -> Any:
    for library in registry.libraries():
        frame = library.from_table(table)
        if frame is not None:
            return frame
    raise CaseError(
        "the model is called on a DataFrame, and this environment has no library for one"
    )
