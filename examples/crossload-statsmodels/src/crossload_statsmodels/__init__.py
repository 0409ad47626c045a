"""statsmodels for crossload. Workers import this too, so it runs on Python 3.7."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

from crossload.plugin import Case, Identity, Library, Origin, SavedFile, pickle_graph
from crossload.portable.user_file import UserFile

_MODULES = (
    "statsmodels.regression.linear_model",
    "statsmodels.genmod.generalized_linear_model",
    "statsmodels.discrete.discrete_model",
)


class ResultsCase(Case):
    """The results of a fitted linear, generalized linear or discrete model. Write `build`."""

    requires = ("statsmodels",)
    suffix = ".pkl"

    def save(self, results: Any, path: Path) -> None:
        results.save(str(path))

    def load(self, path: Path) -> Any:
        return pickle.loads(path.read_bytes())

    def parameters(self, results: Any) -> dict[str, Any]:
        import numpy

        names = ("params", "normalized_cov_params")
        return {name: numpy.asarray(getattr(results, name)) for name in names}

    def fields(self, results: Any) -> dict[str, Any]:
        settings = {name: getattr(results, name) for name in ("cov_type", "df_resid", "use_t")}
        return {**settings, "model": type(results.model), "names": results.model.exog_names}

    def inputs(self, results: Any) -> Any:
        frame = getattr(results.model.data, "frame", None)  # a formula takes named columns
        return results.model.exog[:16] if frame is None else frame.head(16).to_dict("list")

    def outputs(self, results: Any, inputs: Any) -> dict[str, Any]:
        return {"new": results.predict(inputs), "fitted": results.predict(), "bse": results.bse}


class ResultsFile(UserFile, ResultsCase):
    packages = ("statsmodels",)


class Plugin(Library):
    distributions = {"statsmodels": "statsmodels"}
    wheels_only = ("statsmodels",)

    def identify(self, file: SavedFile) -> Identity | None:
        module, _, name = file.class_name().partition(":")
        if module in _MODULES and name.endswith("ResultsWrapper"):
            return Identity(ResultsFile, has_known_writer=bool(_releases_of(file)))
        return None

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        if _releases_of(file):
            origin.infer("statsmodels", _releases_of(file), "the attributes of its GLM")


def _releases_of(file: SavedFile) -> str:
    """A pickle states no version, but 0.15 added an attribute to GLM."""
    for call in file.calls():
        if call.name == "statsmodels.genmod.generalized_linear_model.GLM":
            return (
                ">=0.15" if "_has_offset" in (pickle_graph.attributes_of(call) or ()) else "<0.15"
            )
    return ""
