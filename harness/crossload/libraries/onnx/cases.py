"""Run an ONNX model in onnxruntime, on the CPU."""

from __future__ import annotations

import importlib
import shutil
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from crossload.libraries.onnx import formats
from crossload.libraries.pandas.tables import rows_around
from crossload.plugin import (
    Case,
    Contents,
    Migrated,
    MigrationOptions,
    Rows,
    SavedFile,
    UnsuitableRows,
    report_gap,
)
from crossload.portable.errors import describe_error
from crossload.portable.rows import unsuitable_on_error

_ROWS, _SIDES = 96, (8, 32, 224)
_DTYPES = {"float": "float32", "double": "float64", "string": "object"}


class Model(NamedTuple):
    session: Any
    path: Path


def _dtype(argument: Any) -> str:
    name = str(argument.type)[len("tensor(") : -1]
    return _DTYPES.get(name, name)


class ONNXCase(Case):
    """In a case, `build` writes a model to a file, and returns `self.load` of that."""

    requires: Sequence[str] = ("onnxruntime | onnxruntime-gpu",)
    suffix = ".onnx"

    def save(self, model: Any, path: Path) -> None:
        shutil.copyfile(model.path, path)

    def for_use(self, model: Model) -> Any:
        """With every core, unlike the one that was compared."""
        runtime = importlib.import_module("onnxruntime")
        return runtime.InferenceSession(str(model.path), providers=["CPUExecutionProvider"])

    def load(self, path: Path) -> Model:
        runtime = importlib.import_module("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        return Model(runtime.InferenceSession(str(path), options, ["CPUExecutionProvider"]), path)

    def fields(self, model: Model) -> Mapping[str, Any]:
        """Its weights are the file's own bytes, which a session does not show."""
        sides = {"inputs": model.session.get_inputs(), "outputs": model.session.get_outputs()}
        return {side: [[one.name, one.type] for one in found] for side, found in sides.items()}

    def inputs(self, model: Model) -> Any:
        """Return a list of calls, each with its arrays by name."""
        if self.given_rows:
            calls = _in_calls(model, _given(model, self.given_rows))
            with unsuitable_on_error():
                self.outputs(model, calls)
            return calls
        failure = None
        for side in _SIDES:
            for most in (10, 2):  # an integer may be an index
                try:
                    calls = _in_calls(model, _derived(model, side, most))
                    self.outputs(model, calls[:1])
                    return calls
                except Exception as error:
                    failure = failure or describe_error(error)
        report_gap("outputs", f"no derived inputs suit it ({failure})")
        return None

    def outputs(self, model: Model, inputs: Any) -> Mapping[str, Any]:
        import numpy

        answers = [model.session.run(None, call) for call in inputs or ()]
        found: dict[str, Any] = {}
        for argument, parts in zip(model.session.get_outputs(), zip(*answers)):
            is_numbers = hasattr(parts[0], "dtype") and not parts[0].dtype.hasobject
            if is_numbers and len({part.shape for part in parts}) == 1:
                found[argument.name] = numpy.stack(parts) if parts[1:] else parts[0]
            else:
                lists = (part.tolist() if hasattr(part, "tolist") else part for part in parts)
                found[argument.name] = [row for rows in lists for row in rows]
        return found

    def stored_contents(self, file: SavedFile) -> Contents:
        return Contents({}, {})

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        shutil.copyfile(source, target)
        if self.user_file:
            self.user_file.copy_side_files(source, target)
        return Migrated(advice=["its format needs no change, so the copy has the same bytes"])


def _batch_size(model: Model) -> int | None:
    sizes = (one.shape[0] if one.shape else 1 for one in model.session.get_inputs())
    return next((size for size in sizes if isinstance(size, int)), None)


def _in_calls(model: Model, arrays: dict[str, Any]) -> list[dict[str, Any]]:
    size, count = _batch_size(model), min(map(len, arrays.values()))
    if size is None:
        return [arrays]
    if count < size:
        raise UnsuitableRows(f"the model takes {size} rows at a time")
    shapes = {one.name: one.shape for one in model.session.get_inputs()}
    return [
        {
            n: one[at : at + size] if shapes[n] else one[at : at + 1].reshape(())
            for n, one in arrays.items()
        }
        for at in range(0, count - size + 1, size)
    ]


def _given(model: Model, rows: Rows) -> dict[str, Any]:
    import numpy

    arguments, found = model.session.get_inputs(), {}
    for one in arguments:
        is_text = _dtype(one) == "object"
        if arguments[1:]:
            (values,) = rows.columns([one.name], text=[one.name] * is_text).values()
        else:
            values = rows.lines() if is_text else rows.array()
        array = numpy.array(values, _dtype(one))
        if array.ndim != len(one.shape) and all(isinstance(size, int) for size in one.shape[1:]):
            with unsuitable_on_error():
                array = array.reshape(len(array), *one.shape[1:])
        found[one.name] = array
    return found


def _derived(model: Model, side: int, most: int) -> dict[str, Any]:
    import numpy

    file, random, found = formats.read(model.path), numpy.random.RandomState(0), {}
    assert file is not None
    for one in model.session.get_inputs():
        sizes = [size if isinstance(size, int) else side for size in one.shape[1:]]
        count = _ROWS if numpy.prod(sizes) < 10_000 else 4
        shape, dtype = (max(count, 4 * (_batch_size(model) or 1)), *sizes), _dtype(one)
        if dtype == "object":
            values = random.choice([*file.words(), "(unseen)"], shape)
        elif not dtype.startswith("float"):
            values = random.randint(most, size=shape)
        else:
            values = random.normal(0, 1, shape)
            values[1::4] = random.rand(*shape)[1::4] < 0.1  # as flags and counts of words are
            points = file.split_points() if len(sizes) == 1 else None
            if points:
                values[::2] = rows_around(points, sizes[0], count=len(values))[::2]
        found[one.name] = values.astype(dtype)
    return found
