"""What people do with an estimator besides predicting: print, clone, inspect and fit it."""

from __future__ import annotations

import contextlib
import copy
import functools
from typing import Any, Iterator

import numpy as np

from crossload.libraries.sklearn import outputs
from crossload.libraries.sklearn.inputs.batches import Batch, as_argument, first_rows
from crossload.libraries.sklearn.inputs.numbers import width_of
from crossload.libraries.sklearn.inputs.samples import WIDE
from crossload.libraries.sklearn.parts import lineage, objects_in
from crossload.portable.objects import objects_for
from crossload.portable.snapshot.flatten import join
from crossload.portable.third_party.membership import is_third_partys
from crossload.portable.uses import Use, doing, members_of

_ROWS = 48
#: Settings that only say how long a fit takes, each with a value that is enough to show an error.
_SHORTENED = {"n_estimators": 2, "max_iter": 2, "n_init": 1, "n_restarts_optimizer": 0}
#: These give the indices of neighbours or of samples, in an order that is not defined.
_UNORDERED = ("kneighbors", "radius_neighbors", "estimators_samples_")
#: All that a sampler or a clustering offers.
_FITTING_METHODS = ("fit_resample", "fit_predict", "fit_transform")
_STAGES_OF_FIT = ("correct_covariance", "reweight_covariance")


def basic_uses(model: Any) -> Iterator[Use]:
    """For any library's estimator."""
    from sklearn.base import clone

    yield doing("repr", repr, model)
    if hasattr(type(model), "get_params"):
        yield doing("get_params", model.get_params)
        yield doing("clone", clone, model)


def uses_of(model: Any, batch: Batch | None, may_train: bool) -> Iterator[Use]:
    yield from basic_uses(model)
    if not hasattr(type(model), "get_params"):
        return
    rows = functools.partial(_few_rows, batch) if batch else None
    for path, part in _named_parts(model, ""):
        # A method with no argument may make a matrix with a row and a column for each feature.
        skipped = ("get_covariance", "get_precision") if (width_of(part) or 0) > WIDE else ()
        skipped += (*outputs.METHODS, *_UNORDERED, *_STAGES_OF_FIT)  # type: ignore[assignment]
        found = members_of(part, rows if part is model else None, skipped)
        owner = objects_for(part)
        if owner and owner is not objects_for(model):  # a booster as a step
            found = iter(owner.uses(part, None, False))
        for use in found:
            yield use._replace(name=join(path, use.name))
    if may_train and is_third_partys(model) and not any(hasattr(model, n) for n in outputs.METHODS):
        for name in (name for name in _FITTING_METHODS if hasattr(model, name)):
            yield Use(name, functools.partial(_answer_of_fit, model, name), is_expected=True)
    if rows and may_train:
        # On the model itself, which nothing looks at afterwards.
        rows = functools.partial(_complete_rows, batch)
        targets = functools.lru_cache(maxsize=1)(lambda: _targets(model, rows()))
        last = _last_step(model)
        if hasattr(last, "partial_fit"):
            yield doing("partial_fit", _train_further, model, rows, targets, "partial_fit")
        if "warm_start" in vars(last):
            yield doing("warm_start", _train_further, model, rows, targets, "fit")
        yield doing("fitting it again", _fit_again, model, rows, targets)


def _few_rows(batch: Batch) -> Any:
    return as_argument(first_rows(batch, _ROWS))


def _complete_rows(batch: Any) -> Any:
    """A step may take gaps in `transform`, and none in `fit`."""
    rows = as_argument(first_rows(batch, _ROWS * 2))
    if hasattr(rows, "dropna"):
        complete = rows.dropna()
    elif isinstance(rows, np.ndarray) and rows.ndim == 2:
        complete = rows[(rows == rows).all(axis=1)]
    else:
        return _few_rows(batch)
    return (complete if len(complete) * 4 >= len(rows) else rows)[:_ROWS]


def _named_parts(model: Any, path: str) -> Iterator[tuple[str, Any]]:
    """The estimator, and those in it that people take out by name."""
    state = getattr(model, "__dict__", {})
    if not lineage(model):
        return
    yield path, model
    listed = (state.get(name) for name in ("steps", "transformers_", "transformer_list"))
    inner = [entry[:2] for entries in listed if isinstance(entries, list) for entry in entries]
    for name, part in (*inner, ("best_estimator_", state.get("best_estimator_"))):
        yield from _named_parts(part, join(path, name))


def _last_step(model: Any) -> Any:
    return _last_step(model.steps[-1][1]) if "Pipeline" in lineage(model) else model


def _targets(model: Any, rows: Any) -> Any:
    """Labels or numbers in the form of its own answers."""
    count = rows.shape[0] if hasattr(rows, "shape") else len(rows)
    classes = getattr(_last_step(model), "classes_", None)
    if not hasattr(model, "predict"):
        return np.arange(count) % 2
    shape = np.shape(model.predict(rows))
    if classes is not None and len(shape) == 1:
        return np.resize(classes, count)
    random = np.random.RandomState(0)
    return random.uniform(1, 2, shape) if classes is None else random.randint(2, size=shape)


def _fit_again(model: Any, make_rows: Any, make_targets: Any) -> None:
    rows, targets = make_rows(), make_targets()
    for part in list(objects_in(model)):
        _shorten(part)
    if lineage(model) & {"LabelEncoder", "LabelBinarizer", "MultiLabelBinarizer"}:
        model.fit(rows)
    else:
        is_square = "KernelCenterer" in lineage(model) or "precomputed" in map(
            str, map(vars(model).get, ("metric", "kernel", "affinity"))
        )
        model.fit(rows[:, : len(rows)] if is_square else rows, targets)


def _shorten(part: Any) -> None:
    state = getattr(part, "__dict__", {})
    for name, most in _SHORTENED.items():
        if type(state.get(name)) is int and "TSNE" not in lineage(part):
            state[name] = most if state[name] == -1 else min(state[name], most)  # -1: no limit
    if state.get("warm_start") is True:
        state["warm_start"] = False
    if "n_jobs" in state and state["n_jobs"] not in (None, 1):
        state["n_jobs"] = 1
    if "BaseSearchCV" in lineage(part):  # it would score a candidate that raises as NaN
        state["error_score"] = "raise"
        grids = state.get("param_grid")
        if grids:  # each value once, and not every combination
            state["param_grid"] = [
                {name: [values[min(at, len(values) - 1)]] for name, values in grid.items()}
                for grid in ([grids] if isinstance(grids, dict) else grids)
                for at in range(max(map(len, grid.values()), default=1))
            ]
        with contextlib.suppress(KeyError):
            state["n_iter"] = min(state["n_iter"], 4)


def _train_further(model: Any, make_rows: Any, make_targets: Any, method: str) -> None:
    rows, targets = make_rows(), make_targets()
    while "Pipeline" in lineage(model):
        for _, step in model.steps[:-1]:
            rows = step.transform(rows) if hasattr(step, "transform") else rows
        model = model.steps[-1][1]
    state = vars(model)
    if method == "fit":
        state.update(
            warm_start=True,
            **({"n_jobs": None} if state.get("n_jobs") not in (None, "deprecated") else {}),
        )
        if "n_estimators" in state:
            state["n_estimators"] += 1
        elif "max_iter" in state:
            state["max_iter"] = len(state["_predictors"]) + 1 if "_predictors" in state else 2
    getattr(model, method)(rows, targets)


def _answer_of_fit(model: Any, method: str) -> Any:
    """Of a copy, on two classes of unequal size. Without a seed it only has to work."""
    random, labels = np.random.RandomState(0), getattr(model, "classes_", (0, 1))
    is_rare = np.arange(_ROWS * 4) % 4 == 0
    rows = random.normal(3, 1, (len(is_rare), width_of(model) or 4)) + is_rare[:, None]
    with_codes = np.column_stack([np.round(rows[:, 0] * 8), rows[:, 1:]])  # it may take categories
    sums = []
    for some in (rows, with_codes):
        answer = getattr(copy.deepcopy(model), method)(some, np.take(labels, is_rare.astype(int)))
        # Only some items of a use's answer are compared, and each row counts in these.
        found = np.asarray(answer[0] if isinstance(answer, tuple) else answer, float)
        sums.append(np.append(len(found), np.linspace(1, 2, len(found)) @ found))
    return np.concatenate(sums) if type(vars(model).get("random_state", 0)) is int else None
