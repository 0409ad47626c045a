"""statsmodels for crossload. Workers import this too, so it runs on Python 3.7."""

from __future__ import annotations

from typing import Any

from crossload.plugin import Library, Objects, Origin, PickleCase, Rows, SavedFile, pickle_graph

_PARTS = ("params", "normalized_cov_params", "cov_type", "df_resid", "use_t")


class ResultsCase(PickleCase):
    requires = ("statsmodels",)


class ResultsObjects(Objects):
    def is_model(self, value: Any) -> bool:
        return hasattr(value, "predict")

    def children(self, value: Any) -> dict[str, Any] | None:
        if not type(value).__name__.endswith("ResultsWrapper"):
            return None
        parts = {name: getattr(value, name, None) for name in _PARTS}
        return {**parts, "model": type(value.model), "names": value.model.exog_names}

    def inputs(self, results: Any, rows: Rows | None) -> Any:
        frame = getattr(results.model.data, "frame", None)  # a formula takes named columns
        return results.model.exog[:16] if frame is None else frame.head(16).to_dict("list")

    def outputs(self, results: Any, inputs: Any) -> dict[str, Any]:
        return {"new": results.predict(inputs), "fitted": results.predict(), "bse": results.bse}


class Plugin(Library):
    distributions = {"statsmodels": "statsmodels"}
    wheels_only = ("statsmodels",)
    is_dated_by_source = True

    def objects(self) -> Objects:
        return ResultsObjects()

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        """A pickle states no version, but 0.15 added an attribute to GLM."""
        for call in file.calls():
            if call.name == "statsmodels.genmod.generalized_linear_model.GLM":
                is_new = "_has_offset" in (pickle_graph.attributes_of(call) or ())
                origin.infer("statsmodels", ">=0.15" if is_new else "<0.15", "its GLM's attributes")
