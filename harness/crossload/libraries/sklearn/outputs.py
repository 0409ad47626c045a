"""Call an estimator's prediction methods, and give their answers in a form that can be compared."""

from __future__ import annotations

import contextlib
import sys
import warnings
from typing import Any, ContextManager, Iterator, Mapping

import numpy as np

from crossload.libraries.sklearn.inputs import samples
from crossload.libraries.sklearn.inputs.batches import Batch, as_argument, has_pandas
from crossload.libraries.sklearn.parts import lineage, objects_in
from crossload.plugin import CaseError, Gap, report_gap
from crossload.portable.objects import ignoring_unsuitable_inputs
from crossload.portable.snapshot.dates import with_dates_as_text

#: The first of these that an estimator has must work on the inputs.
METHODS = (
    "predict",
    "transform",
    "score_samples",
    "mahalanobis",
    "kneighbors",
    "query",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "inverse_transform",
)
#: The kind of a batch whose values the model gets as they are.
AS_GIVEN = "given"
#: A sparse answer with more cells than this is given as the columns and values of each row.
_MOST_CELLS = 1_000_000


def methods_of(model: Any) -> list[str]:
    found = [name for name in METHODS if hasattr(model, name)]
    if "predict" in found and "kneighbors" in found:
        found.remove("kneighbors")
    last = model.steps[-1][1] if "Pipeline" in lineage(model) else model
    if lineage(last) & {"GaussianProcessRegressor", "BayesianRidge", "ARDRegression"}:
        found.append("predict(return_std)")
    # A pipeline that lacks part of its state may deny every method. Calling one shows why.
    return found or ["predict"]


def batch_as_given(model: Any, rows: Any) -> Batch:
    """Return a case's own rows as a batch, for the methods that take them."""
    batch: Batch = {"kind": AS_GIVEN, "names": [], "values": rows, "methods": []}
    for method in methods_of(model):
        # Some classes inherit an inverse that never worked for them.
        is_inverse = method == "inverse_transform"
        with contextlib.suppress(Exception) if is_inverse else ignoring_unsuitable_inputs():
            call(model, method, batch)
            batch["methods"].append(method)
    return batch


def outputs_of(model: Any, batch: Batch) -> dict[str, Any]:
    if batch["names"] and not has_pandas() and _picks_by_name(model):
        raise CaseError("the model picks its columns by name, so install pandas to call it")
    found: dict[str, Any] = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names|Found unknown categ")
        for method in batch["methods"]:
            found.update(_comparable(method, call(model, method, batch)))
    return found


def _picks_by_name(model: Any) -> bool:
    return any("ColumnTransformer" in lineage(part) for part in objects_in(model))


def _configured(model: Any) -> ContextManager[None]:
    """A file does not keep `set_config`, without which no step could have been given names."""
    steps = (
        [step for _, step in vars(model).get("steps", ())] if "Pipeline" in lineage(model) else []
    )
    for before, step in zip(steps, steps[1:]):
        state, is_own = getattr(before, "__dict__", {}), type(before).__module__[:8] == "sklearn."
        gives_array = is_own and state.keys().isdisjoint(
            {"_sklearn_output_config", "func", "steps"}
        )
        if gives_array and "feature_names_in_" in getattr(step, "__dict__", ()):
            sklearn = sys.modules["sklearn"]
            if "transform_output" in sklearn.get_config():
                what = "calling it without `set_config(transform_output='pandas')`"
                report_gap(what, "it was fitted with that setting", Gap.LEFT_OUT)
                return sklearn.config_context(transform_output="pandas")  # type: ignore[no-any-return]
    return contextlib.nullcontext()


def call(model: Any, method: str, batch: Batch) -> Any:
    rows = as_argument(batch)
    with np.errstate(all="ignore"), _configured(model):
        if method == "inverse_transform":
            if batch["kind"] in (samples.TEXTS, samples.RECORDS):
                raise NotImplementedError("it returns terms, in no fixed order")
            restored = model.inverse_transform(model.transform(rows))
            if restored is model:
                raise NotImplementedError("it is a placeholder, which returns the model")
            return restored
        if method == "predict(return_std)":
            return model.predict(rows, return_std=True)[1]
        if method == "kneighbors":
            if "_fit_X" not in vars(model):
                model.kneighbors(rows)  # it says that it is not fitted
            count = min(model.n_neighbors + 1, model._fit_X.shape[0])
            return _neighbors(*model.kneighbors(rows, count))
        if method == "query":
            return _neighbors(*model.query(rows, min(4, model.data.shape[0])))
        answer = getattr(model, method)(rows)
        if method == "predict_log_proba":  # near a probability of 0, a logarithm is rounding error
            return [np.exp(one) for one in answer] if isinstance(answer, list) else np.exp(answer)
        return answer


def _neighbors(distances: Any, indices: Any) -> Mapping[str, Any]:
    """The order of equally distant neighbours is undefined, so their indices count as -1.

    The last neighbour only shows whether the one before it is tied.
    """
    is_tied = np.pad(np.isclose(distances[:, 1:], distances[:, :-1]), ((0, 0), (1, 1)), "constant")
    indices = np.where(is_tied[:, 1:] | is_tied[:, :-1], -1, indices)
    return {"distances": distances, "indices": indices[:, :-1]}


def _comparable(name: str, answer: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(answer, list) and answer and all(hasattr(one, "shape") for one in answer):
        answer = dict(enumerate(answer))  # one for each target
    if isinstance(answer, dict):
        for key, part in answer.items():
            yield from _comparable(f"{name}.{key}", part)
    elif hasattr(answer, "tocsr"):
        yield from _sparse(f"{name} (sparse)", answer.tocsr())
    elif hasattr(answer, "iloc") or hasattr(answer, "to_numpy"):
        if hasattr(answer, "columns"):
            yield f"{name} (columns)", [[str(column) for column in answer.columns]]
        yield from _comparable(name, np.asarray(answer))
    elif isinstance(answer, np.ndarray) and answer.dtype.kind in "fiubc":
        yield name, np.asarray(answer)
    else:
        yield name, _plain(with_dates_as_text(answer))


def _sparse(name: str, matrix: Any) -> Iterator[tuple[str, Any]]:
    if int(matrix.shape[0]) * int(matrix.shape[1]) <= _MOST_CELLS:
        yield name, matrix.toarray()
        return
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    counts = np.diff(matrix.indptr)
    is_filled = np.arange(counts.max()) < counts[:, None]
    for part, stored in (("columns", matrix.indices + 1), ("values", matrix.data)):
        padded = np.zeros(is_filled.shape, stored.dtype)
        padded[is_filled] = stored
        yield f"{name}.{part}", padded


def _plain(value: Any) -> Any:
    """Text is the same in an array of objects and in one of strings, of any width."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return value if value is None or type(value) in (bool, int, float, str) else repr(value)
