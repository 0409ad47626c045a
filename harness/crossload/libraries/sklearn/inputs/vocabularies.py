"""Inputs for the estimators that take categories, words, labels or dicts."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from crossload.libraries.sklearn.inputs import samples
from crossload.libraries.sklearn.inputs.samples import ROWS, Column, Sample, each_in_turn
from crossload.libraries.sklearn.parts import lineage
from crossload.plugin import NoInputs

#: With capitals, accents, stop words and punctuation, so that the settings for those matter.
_PROSE = ["The", "quick", "fox,", "and", "a", "naïve", "Café", "weren't", "at", "10:30", "Sunday!"]


def sample_of(model: Any, after: Sample, random: Any) -> Sample | None:
    """Return None for an estimator that takes numbers."""
    state, classes = vars(model), lineage(model)
    if classes & {"CountVectorizer", "HashingVectorizer"}:
        return samples.one_column(samples.TEXTS, _documents(model, after, random))
    if "DictVectorizer" in classes:
        return samples.one_column(samples.RECORDS, _records(model, random))
    if "FeatureHasher" in classes:
        return _hashed(state["input_type"], random)
    if "PatchExtractor" in classes:
        height, width = state["patch_size"] or (20, 20)
        return samples.one_column(samples.IMAGES, list(random.rand(ROWS, height + 2, width + 2)))
    if "MultiLabelBinarizer" in classes and "classes_" in state:
        picks = zip(*(each_in_turn(plain(state["classes_"]), random) for _ in range(3)))
        label_sets = [list(dict.fromkeys(row[: 1 + n % 3])) for n, row in enumerate(picks)]
        return samples.one_column(samples.TOKENS, label_sets)
    if classes & {"LabelEncoder", "LabelBinarizer"} and "classes_" in state:
        return samples.one_column(samples.LABELS, each_in_turn(plain(state["classes_"]), random))
    if "_BaseEncoder" in classes or "OneHotEncoder" in classes:
        return _categories(state, after, random)
    return None


def plain(values: Sequence[Any]) -> list[Any]:
    """Return the values that can be stored as inputs."""
    items = [value.item() if isinstance(value, np.generic) else value for value in values]
    is_date = getattr(values, "dtype", np.dtype(object)).kind in "mM"
    kept = [item for item in items if item is None or isinstance(item, (str, int, float))]
    if is_date or (items and not kept):
        raise NoInputs(f"its categories are of type {type(values[0]).__name__}")
    return kept


def _categories(state: dict[str, Any], after: Sample, random: Any) -> Sample:
    known = state.get("categories_")
    if known is None:  # before 0.20, and where old releases were told the number of values
        counts = state.get("n_values_", state.get("_n_values_", ()))
        known = [range(count) for count in counts]
    takes_unknown = state.get("handle_unknown", "ignore" if "encodings_" in state else "error")
    columns = {
        index: Column(
            samples.as_objects(each_in_turn(plain(categories), random)),
            is_fixed=True,
            takes_unknown=takes_unknown != "error",
        )
        for index, categories in enumerate(known)
    }
    sample = Sample(width=len(columns) or None, columns=columns)
    chosen = state.get("categorical_features")  # before 0.22, the other columns were passed on
    if chosen is None or isinstance(chosen, str):
        return sample
    if np.asarray(chosen).dtype == bool:
        return sample.spread(np.flatnonzero(chosen).tolist(), len(chosen))
    added = sum(map(len, known)) - len(known)
    return sample.spread(sorted(chosen), after.width and after.width - added)


def _documents(model: Any, after: Sample, random: Any) -> list[str]:
    """Several terms in each, some repeated: the weight of a lone term is normalized away."""
    state = vars(model)
    if state.get("input", "content") != "content":
        raise NoInputs(f"its vectorizer reads its documents from a {state['input']}")
    vocabulary = state.get("vocabulary_") or state.get("vocabulary") or _PROSE
    terms = sorted(term for term in vocabulary if isinstance(term, str)) or _PROSE
    # Of a large vocabulary, a tree looks at few words.
    fitted = state.get("vocabulary_", {})
    decisive = [term for term in terms if fitted.get(term) in after.columns] or terms
    picks = zip(*(each_in_turn(pool, random) for pool in [decisive, terms] * 6))
    documents = []
    for row, mixed in enumerate(picks):
        words = mixed[1::2] if row % 2 else mixed
        kept = [*words[: 2 + row % 11], *words[:1] * (row % 3), _PROSE[row % len(_PROSE)]]
        text = " ".join(kept)
        documents.append(text.capitalize() if row % 4 == 0 else text)
    return documents


def _records(model: Any, random: Any) -> list[dict[str, Any]]:
    choices: dict[Any, list[Any]] = {}
    for feature in vars(model).get("feature_names_", ()):
        name, separator, value = str(feature).partition(model.separator)
        choices.setdefault(name if separator else feature, []).append(value if separator else None)
    records: list[dict[str, Any]] = [{} for _ in range(ROWS)]
    for name, values in choices.items():
        numbers = np.abs(samples.any_numbers(1, random)).ravel().tolist()
        # Of thousands of features, such as words, each record has a few.
        for row in np.flatnonzero(random.rand(ROWS) < 60 / len(choices)):
            value = values[random.randint(len(values))]
            records[row][name] = numbers[row] if value is None else value
    return records


def _hashed(input_type: str, random: Any) -> Sample:
    rows = list(zip(*(each_in_turn(_PROSE, random) for _ in range(4))))
    if input_type == "string":
        return samples.one_column(samples.TOKENS, [list(words) for words in rows])
    pairs = [list(zip(words, random.rand(4).tolist())) for words in rows]
    if input_type == "pair":
        return samples.one_column(samples.TOKENS, pairs)
    return samples.one_column(samples.RECORDS, [dict(row) for row in pairs])
