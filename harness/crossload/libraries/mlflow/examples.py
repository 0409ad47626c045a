"""The rows that MLflow saved with a model."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from crossload.libraries.mlflow.folders import MANIFEST, read_text
from crossload.plugin import Rows, UnsuitableRows

EXAMPLE = "input_example.json"
#: The dtype of each type in a signature that JSON does not show.
_DTYPES = {
    "datetime": "datetime64[ns]",
    "float": "float32",
    "double": "float64",
    "integer": "int32",
}


def example_in(folder: Path) -> Rows | None:
    if not (folder / EXAMPLE).is_file():
        return None
    try:
        names, rows = _table(json.loads((folder / EXAMPLE).read_bytes()))
        columns = [list(values) for values in zip(*rows)]
        types = _types_in(read_text(folder / MANIFEST))
    except (ValueError, TypeError, KeyError, IndexError):
        columns = []
    if not columns:
        raise UnsuitableRows(f"its {EXAMPLE} holds no rows that crossload can read")
    return Rows(
        {
            "columns": [
                {"name": name, "values": values, "dtype": _DTYPES.get(types.get(name, ""), "")}
                for name, values in zip(names or range(len(columns)), columns)
            ],
            "has_no_names": not names,
        }
    )


def _table(example: Any) -> tuple[list[Any], list[Any]]:
    """From a frame, an array, a list of records or texts, or a dict of columns."""
    if isinstance(example, dict) and list(example) == ["inputs"]:
        example = example["inputs"]
    if isinstance(example, dict) and "data" in example:
        return example.get("columns", []), example["data"]
    if isinstance(example, dict):
        columns = (one if isinstance(one, list) else [one] for one in example.values())
        return list(example), list(zip(*columns))
    if isinstance(example[0], dict):
        return list(example[0]), [[record.get(name) for name in example[0]] for record in example]
    return [], [row if isinstance(row, list) else [row] for row in example]


def _types_in(manifest: str) -> dict[Any, str]:
    """The signature is JSON, folded into a string of YAML."""
    inputs = re.search(r"^  inputs: '(.*?)'$", manifest, re.MULTILINE | re.DOTALL)
    columns = json.loads(" ".join(inputs[1].split()).replace("''", "'")) if inputs else []
    return {column.get("name"): column["type"] for column in columns}
