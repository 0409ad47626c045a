"""Derive a sample for any estimator, by working back from its last step to its first."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import replace
from typing import Any, Iterator

import numpy as np

from crossload.libraries.sklearn.inputs import numbers, samples, unknown_steps, vocabularies
from crossload.libraries.sklearn.inputs.batches import as_argument, batch_of
from crossload.libraries.sklearn.inputs.samples import TABLE, WIDE, Column, Sample, merged
from crossload.libraries.sklearn.parts import is_search_tree, lineage
from crossload.portable.objects import objects_for

_IMPUTERS = {"_BaseImputer", "SimpleImputer", "Imputer", "IterativeImputer"}
#: Inner estimators that are not given the outer one's input.
_NOT_GIVEN_INPUT = [
    "final_estimator_",
    "transformer_",
    "le_",
    "_le",
    "_label_encoder",
    "label_encoder_",
    "_label_binarizer",
    "label_binarizer_",
    "_scaler",
    "_encoder",
    "one_hot_encoder_",
    "kernel_pca_",
    "indicator_",
    "_estimator",
    "init_",
    "calibrators",
    "calibrators_",
    "_bin_mapper",
    "bin_mapper_",
    "_preprocessor",
]
#: A few members of an ensemble show what all of them take.
_MOST_MEMBERS = 8


class Derivation:
    def __init__(self) -> None:
        self.random = np.random.RandomState(0)
        self._entered: list[int] = []

    def sample_of(
        self, model: Any, after: Sample | None = None, given: list[str] | None = None
    ) -> Sample:
        """`after` is the sample for the steps that take its output. It is `given` these columns."""
        after = after or Sample()
        if is_search_tree(model):
            return samples.from_matrix(numbers.between(np.asarray(model.data), self.random))
        if not hasattr(model, "__dict__") or id(model) in self._entered:  # as for "passthrough"
            return after
        self._entered.append(id(model))
        sample = self._sample_of(model, after, given)
        self._entered.pop()
        if sample.kind != TABLE:
            return sample
        is_unknown = unknown_steps.is_unknown(model)
        names = names_of(model) or (given if is_unknown else None) or sample.names
        if names and sample.names:
            sample = sample.arranged(names)
        width = len(names) if names else numbers.width_of(model) or sample.width
        sample = replace(sample, width=width, names=names)
        if is_unknown and width and width <= WIDE:
            return unknown_steps.refined(model, sample, self.random)
        return sample

    def _sample_of(self, model: Any, after: Sample, given: list[str] | None) -> Sample:
        state, classes, objects = vars(model), lineage(model), objects_for(model)
        if "Pipeline" in classes:
            for at, (_, step) in reversed(list(enumerate(state["steps"]))):
                if not hasattr(step, "fit_resample"):  # a sampler takes part only in training
                    after = self.sample_of(step, after, None if at else given)
            return after
        if "ColumnTransformer" in classes:
            return self._by_column(model, after)
        if "FeatureUnion" in classes:
            steps = [step for _, step in state["transformer_list"] if _is_used(step)]
            parts = self._parts_of(after, [(step, None) for step in steps])
            return merged([self.sample_of(step, part) for step, part in zip(steps, parts)])
        special = vocabularies.sample_of(model, after, self.random)
        if special:
            return special
        points = objects.split_points(model) if objects else {}
        if points or "BaseHistGradientBoosting" in classes:
            return self._near_thresholds(model, points)
        own = merged([*self._inner_samples(model), numbers.sample_of(model, self.random)])
        if not hasattr(model, "transform") or own.kind != TABLE:
            return own
        return merged([own, self._before(model, after, own.width)])

    def _near_thresholds(self, model: Any, points: Any) -> Sample:
        # Edges of bins are often values of the data, where a tree's thresholds lie between them.
        has_ties = "KBinsDiscretizer" in lineage(model)
        state, sample = vars(model), numbers.around(points, self.random, on_them=has_ties)
        bins, columns = state.get("_bin_mapper"), dict(sample.columns)
        for index in np.flatnonzero(getattr(bins, "is_categorical_", ())).tolist():
            codes = samples.each_in_turn(bins.bin_thresholds_[index], self.random)
            columns[index] = Column(np.array(codes), is_fixed=True, takes_unknown=True)
        sample = replace(sample, columns=columns)
        if state.get("_preprocessor") is not None:  # it encodes the categories
            return self.sample_of(state["_preprocessor"], sample)
        if _is_foreign(model):  # a booster's width is a property
            return replace(sample, width=getattr(model, "n_features_in_", None))
        return replace(
            sample, width=numbers.width_of(next(iter(_estimators(state.get("estimators_"))), model))
        )

    def _inner_samples(self, model: Any) -> Iterator[Sample]:
        """The samples of the estimators that a search, an ensemble or a wrapper hands rows to."""
        state = vars(model)
        inner = {
            name: members
            for name, members in ((name, _estimators(value)) for name, value in state.items())
            if members and name not in _NOT_GIVEN_INPUT
        }
        # `estimator_` is the fitted one, unless it is only the pattern for `estimators_`.
        fitted = [name for name in inner if name.endswith("_")]
        for name in ["estimators_"] if "estimators_" in inner else fitted or inner:
            for index, member in enumerate(inner[name][:_MOST_MEMBERS]):
                sample = self.sample_of(member)
                if "estimators_features_" in state:
                    sample = sample.spread(state["estimators_features_"][index])
                elif "support_" in state and "RFE" in lineage(model):
                    sample = sample.spread(np.flatnonzero(state["support_"]).tolist())
                yield sample

    def _before(self, step: Any, after: Sample, width: int | None) -> Sample:
        """Return the input for which a transformer gives about the rows of `after`."""
        state, classes = vars(step), lineage(step)
        if classes & _IMPUTERS or "MissingIndicator" in classes:
            return _with_gaps(state, Sample() if "MissingIndicator" in classes else after, width)
        if "SelectorMixin" in classes:
            return after.spread(step.get_support(indices=True).tolist())
        if "PolynomialFeatures" in classes and (after.width or 0) <= WIDE:
            return after.spread([row.argmax() if row.sum() == 1 else None for row in step.powers_])
        is_function = "FunctionTransformer" in classes
        if "TfidfTransformer" in classes:
            return after
        is_small = max(after.width or 0, width or 0) <= WIDE and after.kind == TABLE
        if after.columns and is_small and (state.get("inverse_func") or not is_function):
            with contextlib.suppress(Exception), np.errstate(all="ignore"):  # many have no inverse
                return self._inverted(step, after, width)
        if is_function or _is_foreign(step):
            return before(step, after, names_of(step))
        return after if classes & {"Normalizer", "Binarizer"} and width is None else Sample()

    def _inverted(self, step: Any, after: Sample, width: int | None) -> Sample:
        matrix = samples.any_numbers(after.width or width or 0, self.random)
        samples.fill_in(matrix, after)
        rows = np.asarray(step.inverse_transform(matrix), float)
        is_usable = np.isfinite(rows) & (np.abs(rows) < 1e15)
        # Where the inverse has no value, another row's will do.
        first = rows[is_usable.argmax(axis=0), np.arange(rows.shape[1])]
        typical = np.where(is_usable.any(axis=0), first, 1.0)
        return samples.from_matrix(np.where(is_usable, rows, typical))

    def _by_column(self, model: Any, after: Sample) -> Sample:
        state = vars(model)
        listed = state.get("transformers_", ())
        names = names_of(model) or guess_names(listed)
        width = len(names) if names else numbers.width_of(model)
        used = [
            (step, columns, positions_of(columns, names, width))
            for _, step, columns in listed
            if _is_used(step)
        ]
        used = [entry for entry in used if entry[2]]
        parts = self._parts_of(after, [(step, len(positions)) for step, _, positions in used])
        found = []
        for (step, _, positions), part in zip(used, parts):
            given = [names[at] for at in positions] if names else None
            found.append(self.sample_of(step, part, given).spread(positions))
        positions = [at for _, _, columns in listed for at in positions_of(columns, names, width)]
        return replace(merged(found), width=width or max(positions, default=0) + 1, names=names)

    def _parts_of(self, after: Sample, steps: list[tuple[Any, int | None]]) -> list[Sample]:
        """Cut the sample of a joined output into each step's. A step comes with its width."""
        parts, start = [Sample()] * len(steps), 0
        with contextlib.suppress(Exception):  # the later steps then go by their own statistics
            for index, (step, width) in enumerate(steps if after.columns else ()):
                end = start + self._output_width(step, width or 0)
                parts[index], start = after.select(range(start, end)), end
        return parts

    def _output_width(self, step: Any, width: int) -> int:
        if isinstance(step, str):
            return width
        sample = self.sample_of(step)
        batch = batch_of(replace(sample, width=sample.width or width), self.random, rows=2)
        return int(np.shape(step.transform(as_argument(batch)))[1])


def _is_used(step: Any) -> bool:
    return step is not None and not (isinstance(step, str) and step == "drop")


def _is_foreign(model: Any) -> bool:
    return not type(model).__module__.startswith("sklearn.")


def _estimators(value: Any) -> list[Any]:
    is_list = isinstance(value, (list, tuple)) or (
        isinstance(value, np.ndarray) and value.dtype.hasobject
    )
    members = (
        list(itertools.islice(getattr(value, "flat", value), _MOST_MEMBERS)) if is_list else [value]
    )
    return [
        member
        for member in members
        if not isinstance(member, (type, dict)) and objects_for(member)
        if hasattr(type(member), "fit") or hasattr(type(member), "predict_proba")
    ]


def _with_gaps(state: dict[str, Any], after: Sample, width: int | None) -> Sample:
    statistics = state.get("statistics_", [0] * (width or 0))
    keeps_all = state.get("keep_empty_features") or state.get("strategy") == "constant"
    kept = [index for index, value in enumerate(statistics) if keeps_all or value == value]
    columns = dict(after.spread(kept).columns)
    gap = state.get("missing_values", np.nan)
    gap = gap if gap is None or (isinstance(gap, (str, int, float)) and gap != "NaN") else np.nan
    marked = state.get("features_", range(len(statistics)))  # a MissingIndicator refuses others
    for index in marked:
        column = columns.get(index, Column())
        if isinstance(statistics[index], str) and not column.is_fixed:
            column = Column(np.resize(samples.as_objects(["a", "b", "c"]), samples.ROWS), True)
        columns[int(index)] = replace(column, takes_gaps=True, gap=gap)
    return Sample(columns=columns)


_MOST_WIDTHS = 60


def before(step: Any, after: Sample, names: list[str] | None) -> Sample:
    """Assume that it keeps the columns that the later steps read, and may add or drop others."""
    if after.names:
        return after
    picked = unknown_steps.picked_names(step)
    if after.kind != TABLE and (picked or names):  # it takes its texts from a table
        chosen = picked or names or []
        return Sample(
            TABLE, len(chosen), chosen, dict.fromkeys(range(len(chosen)), after.columns[0])
        )
    if picked:
        return replace(after, width=len(picked), names=picked)
    if names or after.kind != TABLE or not after.width:
        return after
    return replace(after, width=_width_that_gives(step, after.width))


def _width_that_gives(step: Any, wanted: int) -> int:
    nearest = sorted(range(1, wanted + _MOST_WIDTHS // 2), key=lambda width: abs(width - wanted))
    for width in nearest[:_MOST_WIDTHS]:
        with contextlib.suppress(Exception):
            if np.shape(step.transform(np.full((2, width), 0.5)))[1] == wanted:
                return width
    return wanted


def names_of(model: Any) -> list[str] | None:
    state = vars(model)
    for attribute in ("feature_names_in_", "_feature_names_in", "_df_columns"):
        names = state.get(attribute)
        if names is not None and len(names) and all(isinstance(name, str) for name in names):
            return [str(name) for name in names]
    return None


def _listed(columns: Any) -> list[Any]:
    return [columns] if isinstance(columns, (str, int, np.integer)) else list(columns)


def guess_names(transformers: Any) -> list[str] | None:
    """Old releases kept the names of the chosen columns alone, and the positions of the rest."""
    chosen = [
        column
        for _, _, columns in transformers
        if not isinstance(columns, slice) and not callable(columns)
        for column in _listed(columns)
    ]
    names = list(dict.fromkeys(str(column) for column in chosen if isinstance(column, str)))
    if not names:
        return None
    for position in sorted({column for column in chosen if not isinstance(column, str)}):
        names.insert(position, f"column {position}")
    return names


def positions_of(columns: Any, names: list[str] | None, width: int | None) -> list[int]:
    """Resolve a ColumnTransformer's choice of columns."""
    if callable(columns):
        return []
    if isinstance(columns, slice):
        start, stop = columns.start, columns.stop
        start = names.index(start) if names and isinstance(start, str) else start
        stop = names.index(stop) + 1 if names and isinstance(stop, str) else stop
        return list(range(width or stop or 0)[start : stop : columns.step])
    listed = _listed(columns)
    if listed and all(isinstance(column, (bool, np.bool_)) for column in listed):
        return [index for index, is_chosen in enumerate(listed) if is_chosen]
    return [
        (names or []).index(column) if isinstance(column, str) else int(column) % (width or 2**31)
        for column in listed
    ]
