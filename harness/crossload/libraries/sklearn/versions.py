"""What a pickle shows of the scikit-learn that wrote it, and of what calling it needs."""

from __future__ import annotations

from crossload.plugin import Origin, SavedFile, pickle_graph

_NAME = "scikit-learn"
#: The attributes of a ColumnTransformer, and of `set_output`. Calling such a model needs pandas,
#: although its pickle does not name it.
_NEED_PANDAS = {"transformers_", "_sklearn_output_config"}


def infer_versions(file: SavedFile, origin: Origin) -> None:
    for call in file.calls():
        state = pickle_graph.attributes_of(call) or {}
        origin.state(_NAME, state.get("_sklearn_version"))
        if not _NEED_PANDAS.isdisjoint(state):
            origin.companions.add("pandas")
    # Up to 0.19 it declares no dependencies, and the joblib of 0.21's time needs pkg_resources.
    found = origin.versions.get(_NAME)
    if found and found.version.startswith("0."):
        origin.companions.update(("numpy", "scipy", "setuptools"))
