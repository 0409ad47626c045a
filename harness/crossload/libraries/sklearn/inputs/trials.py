"""Choose the inputs and the methods to compare, by trying them on a copy of the model."""

from __future__ import annotations

import copy
import warnings
from dataclasses import replace
from typing import Any, Callable, Sequence

import numpy as np

from crossload.libraries.sklearn import outputs
from crossload.libraries.sklearn.inputs import batches, samples, unknown_steps
from crossload.libraries.sklearn.inputs.batches import Batch, has_pandas
from crossload.libraries.sklearn.inputs.derivation import Derivation
from crossload.libraries.sklearn.inputs.samples import TABLE, WIDE, Column, Sample
from crossload.libraries.sklearn.parts import lineage, looks_fitted, objects_in
from crossload.plugin import NoInputs, Rows, UnsuitableRows
from crossload.portable.errors import describe_error
from crossload.portable.gaps import report_uncalled

_NOT_FITTED = "is not fitted"
_MOST_WIDTHS, _MOST_SINGLE_COLUMNS = 6, 30


def inputs_for(model: Any, rows: Rows | None) -> Batch:
    """Return a batch, with the `methods` that the model answers it through."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        trial = _Trial(model)
        batch = trial.derived() if rows is None else trial.given(rows)
        if rows is None and trial.has_unknown_steps:
            trial.report_unreached(batch)
        return {**batch, "methods": trial.methods(batch)}


def is_unfitted(model: Any) -> bool:
    """Whether it has no fitted attribute, and says that it needs some."""
    if looks_fitted(model):
        return False
    try:
        inputs_for(model, None)
    except Exception as error:
        return isinstance(error, NoInputs) and str(error).endswith(_NOT_FITTED)
    return False


class _Trial:
    def __init__(self, model: Any) -> None:
        # A call can change a model, if only its random state. It never changes a tree.
        parts = list(objects_in(model))
        trees = {id(part): part for part in parts if type(part).__name__ == "Tree"}
        steps = (part for part in parts if hasattr(part, "__dict__"))
        self.has_unknown_steps = any(map(unknown_steps.is_unknown, steps))
        self._model = copy.deepcopy(model, trees)
        self._derivation = Derivation()
        self._main, *self._others = outputs.methods_of(self._model)

    def _failure(self, batch: Batch, method: str = "") -> Exception | None:
        try:
            outputs.call(self._model, method or self._main, batch)
        except Exception as error:
            return error
        return None

    def report_unreached(self, batch: Batch) -> None:
        with unknown_steps.finding_unreached(self._model) as problems:
            failure = self._failure(batch)
        if problems and failure is None:
            report_uncalled("", problems[0])

    def methods(self, batch: Batch) -> list[str]:
        """A class may have a method that its settings rule out, and say so only when called."""
        few = batches.first_rows(batch, 4)
        usable = (name for name in self._others if not self._failure(few, name))
        # An inverse has a domain of its own, which any one row may leave.
        return [
            self._main,
            *(n for n in usable if n != "inverse_transform" or not self._failure(batch, n)),
        ]

    def given(self, rows: Rows) -> Batch:
        try:
            sample = self._derivation.sample_of(self._model)
        except NoInputs:
            sample = Sample(width=getattr(self._model, "n_features_in_", None))
        # Releases before 1.2 only warn of this, and later ones raise.
        warnings.filterwarnings("error", "The feature names should match")
        failures = []
        is_unnamed = self.has_unknown_steps and not _states_its_columns(self._model)
        for read in readers(sample, is_unnamed and not rows.is_array):
            try:
                batch = read(rows, sample)
            except UnsuitableRows as error:
                failures.append(str(error))
                continue
            failure = self._failure(batch)
            if failure is None:
                return batch
            if read is _table:  # text where it takes numbers has a plainer cause
                _require_numbers(rows, sample, failures)
            failures.append(f"the original raises {describe_error(failure)}")
        raise UnsuitableRows(failures[0])

    def derived(self) -> Batch:
        sample = self._derivation.sample_of(self._model)
        first = batches.batch_of(sample, self._derivation.random)
        for batch in batches.narrowed(first, sample):
            failure = self._failure(batch)
            if failure is None:
                return self._enriched(batch, sample)
            if type(failure).__name__ == "NotFittedError" and not looks_fitted(self._model):
                raise NoInputs(f"the {type(self._model).__name__} {_NOT_FITTED}")
        for width in _array_widths(self._model) if sample.width is None else ():
            other = replace(sample, width=width)
            batch = batches.batch_of(other, self._derivation.random)
            if not self._failure(batch):
                return self._enriched(batch, other)
        return first  # the caller reports what the model raises

    def _enriched(self, batch: Batch, sample: Sample) -> Batch:
        """Add whichever gaps and new categories the model turns out to take."""
        if sample.kind != TABLE:
            return batch
        width = len(batches.columns_of(batch))
        known = {at: sample.columns.get(at, Column()) for at in range(min(width, WIDE))}
        texts = {at: column for at, column in known.items() if column.is_text}
        # What an unknown step takes shows only in trying, and may differ by column.
        is_open = self.has_unknown_steps
        changes = (
            (batches.with_gaps, {at: c for at, c in known.items() if c.takes_gaps}),
            (batches.with_unknown, {at: c for at, c in known.items() if c.takes_unknown}),
            (batches.with_gaps, {at: c for at, c in known.items() if not c.is_fixed}),
            (batches.with_gaps, {at: c for at, c in texts.items() if not c.takes_gaps}),
            (batches.with_stray_text, texts),
            (
                batches.with_unknown,
                {a: c for a, c in texts.items() if is_open and not c.takes_unknown},
            ),
        )
        for change, columns in changes:
            singly = [{at: columns[at]} for at in columns] if is_open and len(columns) > 1 else []
            for chosen in (columns, *singly[:_MOST_SINGLE_COLUMNS]) if columns else ():
                richer = change(batch, chosen)
                is_partial = is_open or change is batches.with_stray_text
                if self._answers_in_numbers(
                    richer if is_partial else batches.first_rows(richer, 4)
                ):
                    batch = richer
                    if chosen is columns:
                        break
        return batch

    def _answers_in_numbers(self, batch: Batch) -> bool:
        """Some old releases do not refuse a gap that they cannot handle, and predict NaN."""
        try:
            answer = outputs.call(self._model, self._main, batch)
        except Exception:
            return False
        return self._main == "transform" or bool(np.all(answer == answer))


def _states_its_columns(model: Any) -> bool:
    """Whether its first step knows the names or the number of its columns."""
    while "Pipeline" in lineage(model):
        model = model.steps[0][1]
    return (
        not getattr(model, "__dict__", {})
        .keys()
        .isdisjoint({"feature_names_in_", "n_features_in_"})
    )


def _array_widths(model: Any) -> list[int]:
    """A user's own estimator need not state its width, which is often a side of an array in it."""
    values = (
        value for part in objects_in(model) for value in getattr(part, "__dict__", {}).values()
    )
    sides = (side for value in values if isinstance(value, np.ndarray) for side in value.shape)
    return [side for side in dict.fromkeys(sides) if side][:_MOST_WIDTHS]


Reader = Callable[[Rows, Sample], Batch]

_NAN = float("nan")


def readers(sample: Sample, is_unnamed: bool) -> Sequence[Reader]:
    """Return the ways to read the rows, likeliest first. The user's own step may take any."""
    if sample.kind == TABLE:
        is_numbers = not sample.names and not any(c.is_fixed for c in sample.columns.values())
        # Without pandas the original gets an array, and could not object to other names.
        own_names = [_own_table] if has_pandas() or not sample.names else []
        plain = [*([_matrix] if is_numbers else []), _table]
        # An unknown first step gets the table as a table, as it did from its user.
        return [*own_names, *plain, _texts] if is_unnamed else [*plain, *own_names, _texts]
    return {
        samples.TEXTS: [_texts, _own_table],
        samples.RECORDS: [_records],
        samples.TOKENS: [_tokens],
        samples.LABELS: [_labels],
        samples.NUMBERS: [_numbers],
        samples.IMAGES: [_matrix],
    }[sample.kind]


def _batch(kind: str, values: Any, names: Sequence[str] | None = None) -> Batch:
    return {"kind": kind, "names": names, "values": values}


def _matrix(rows: Rows, sample: Sample) -> Batch:
    return _batch(TABLE, rows.array(width=sample.width))


def _table(rows: Rows, sample: Sample) -> Batch:
    keys = sample.names or range(sample.width or 0)
    known = [sample.columns.get(at, Column()) for at in range(len(keys))]
    text = [key for key, column in zip(keys, known) if column.is_text]
    if sample.names and rows.has_dtypes and has_pandas():
        return _batch(outputs.AS_GIVEN, rows.frame(sample.names, text), sample.names)
    found = rows.columns(sample.names, sample.width, text)
    return _batch(TABLE, [_column(values) for values in found.values()], sample.names)


def _require_numbers(rows: Rows, sample: Sample, failures: list[str]) -> None:
    names = sample.names or ()
    try:
        for at, (name, values) in enumerate(rows.columns(names).items() if names else ()):
            if at in sample.columns and not sample.columns[at].is_fixed:
                rows.require_numbers(repr(name), values)
    except UnsuitableRows as error:
        failures.append(str(error))


def _own_table(rows: Rows, sample: Sample) -> Batch:
    """With the file's own columns, for a step that picks them by name and does not say which."""
    if has_pandas() and not rows.is_array:
        return _batch(outputs.AS_GIVEN, rows.frame())
    found = rows.columns(rows.column_names())
    return _batch(TABLE, [_column(values) for values in found.values()], list(found))


def _column(values: list[Any]) -> list[Any]:
    """With NaN for a gap, as pandas reads it."""
    return [_NAN if value is None else value for value in values]


def _texts(rows: Rows, sample: Sample) -> Batch:
    return _batch(samples.TEXTS, rows.lines())


def _tokens(rows: Rows, sample: Sample) -> Batch:
    return _batch(samples.TOKENS, [line.split() for line in rows.lines()])


def _numbers(rows: Rows, sample: Sample) -> Batch:
    return _batch(samples.NUMBERS, rows.array(width=1).ravel())


def _labels(rows: Rows, sample: Sample) -> Batch:
    is_text = sample.columns[0].is_text
    (found,) = rows.columns(None, 1, [0] if is_text else ()).values()
    return _batch(samples.LABELS, _column(found))


def _records(rows: Rows, sample: Sample) -> Batch:
    known = sample.columns[0].values
    text = {name for record in known for name, value in record.items() if isinstance(value, str)}
    found = rows.columns(rows.column_names(), text=text)
    records = [
        {name: value for name, value in zip(found, row) if value is not None}
        for row in zip(*found.values())
    ]
    return _batch(samples.RECORDS, records)
