"""scikit-learn: estimators and pipelines, saved with pickle or joblib."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from crossload.plugin import Library, Normalized

if TYPE_CHECKING:
    from crossload.plugin import Objects, Origin, SavedFile


class Plugin(Library):
    # Some releases pickle their compiled loss functions under the top-level name `_loss`.
    distributions = {"sklearn": "scikit-learn", "_loss": "scikit-learn"}
    wheels_only = ("scikit-learn",)

    def objects(self) -> Objects:
        from crossload.libraries.sklearn.objects import SklearnObjects

        return SklearnObjects()

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        if origin.packages.isdisjoint(self.distributions):
            return
        from crossload.plugin import pickle_graph
        from crossload.portable.steps import release_of

        for call in file.calls():
            state = pickle_graph.attributes_of(call) or {}
            origin.state("scikit-learn", state.get("_sklearn_version"))
            origin.takes_tables |= "feature_names_in_" in state
            # Calling a ColumnTransformer, or a model after `set_output`, needs pandas.
            if "transformers_" in state or "_sklearn_output_config" in state:
                origin.companions.add("pandas")
        # Another library's model may hold only a search tree, which states no version.
        for name in (name for name in file.names() if name.module.endswith("dist_metrics")):
            if name.module.startswith("sklearn.") and "Distance" in name.name:
                is_sized = name.name.endswith("64")
                releases = ">=1.3" if is_sized else "<1.3" if "metrics." in name.module else "<1.1"
                origin.infer("scikit-learn", releases, "the name of its distance metric")
        if origin.has_unknown_code:  # so may the user's own step
            origin.companions.add("pandas")
        origin.takes_tables |= "pandas" in origin.companions
        stated = origin.versions.get("scikit-learn")
        if stated and stated.is_exact and release_of(stated.version) < (1, 4, 2):
            origin.infer("numpy", "<2", "its release of scikit-learn")
        # Up to 0.19 it declares no dependencies, and the joblib of 0.21's time needs pkg_resources.
        if origin.requirement("scikit-learn").startswith("scikit-learn==0."):
            origin.companions.update(("numpy", "scipy", "setuptools"))

    def normalize(self, value: Any) -> Normalized | None:
        kind, module = type(value).__name__, str(type(value).__module__)
        # A Bunch is its items: it drops its own attributes when it is unpickled.
        if kind == "Bunch" and module.startswith("sklearn."):
            return Normalized("Bunch", {"items": dict(value)})
        # A randomized search holds these. scipy's own families have no state but their name.
        is_frozen = module.startswith("scipy.stats") and kind.endswith("_frozen")
        family = type(getattr(value, "dist", None) if is_frozen else None)
        if family.__module__.startswith("scipy.stats") and family.__name__.endswith("_gen"):
            arguments = {"args": list(value.args), "kwds": dict(value.kwds)}
            return Normalized("frozen distribution", {"family": family.__name__, **arguments})
        return None
