"""XGBoost: boosters and scikit-learn wrappers, in pickles and in its own files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crossload.plugin import Identity, Library

if TYPE_CHECKING:
    from pathlib import Path

    from crossload.libraries.xgboost.models import XGBoostModel
    from crossload.plugin import Objects, Origin, SavedFile


class Plugin(Library):
    distributions = {"xgboost": "xgboost"}
    wheels_only = ("xgboost",)
    suffixes = (".ubj",)
    own_warnings = "`(booster=gblinear|binary:logitraw)` is (now )?deprecated"

    def requirement(self, distribution: str) -> str:
        return "xgboost | xgboost-cpu"

    def objects(self) -> Objects:
        from crossload.libraries.xgboost.objects import XGBoostObjects

        return XGBoostObjects()

    def read_path(self, path: Path) -> SavedFile | None:
        from crossload.libraries.xgboost import models

        return models.read(path)

    def identify(self, file: SavedFile) -> Identity | None:
        from crossload.libraries.xgboost.cases import XGBoostFileCase
        from crossload.libraries.xgboost.models import XGBoostFile, copy_suffix

        if not isinstance(file, XGBoostFile):
            return None
        file.require_loadable()
        return Identity(
            XGBoostFileCase,
            {"loaded by": file.loaded_by},
            [*XGBoostFileCase.requires, *([] if file.loaded_by == "Booster" else ["scikit-learn"])],
            suffix=file.suffix,
            copy_suffix=copy_suffix(file.suffix),
        )

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        from crossload.libraries.xgboost.models import XGBoostFile
        from crossload.libraries.xgboost.objects import stored_model
        from crossload.plugin import pickle_graph

        if isinstance(file, XGBoostFile):
            _state_version(file.model, origin)
        elif "xgboost" in origin.packages:
            model = next(filter(None, map(stored_model, file.calls())), None)
            if model:
                _state_version(model, origin)
            elif any("gpu_id" in (pickle_graph.attributes_of(call) or ()) for call in file.calls()):
                origin.infer("xgboost", "<2", "the parameter gpu_id")  # it was never fitted
        else:
            return
        # No file names these, and teams have them. 1.4 to 1.6 need pkg_resources to be imported.
        origin.companions.update(("scikit-learn", "pandas", "setuptools<81"))


def _state_version(model: XGBoostModel, origin: Origin) -> None:
    major, minor, *patch = model.version
    if patch:
        origin.state("xgboost", f"{major}.{minor}.{patch[0]}")
    elif major:
        releases = f">={major}.{minor},<{major}.{minor + 1}"
        origin.infer("xgboost", releases, "the header of its binary format")
    else:
        origin.infer("xgboost", "<1", "a binary format that states no version")
