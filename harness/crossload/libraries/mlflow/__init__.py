"""MLflow: model folders of the flavours sklearn, xgboost and lightgbm. MLflow is never needed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Collection

from crossload.libraries import lightgbm, xgboost
from crossload.plugin import Identity, Library, Origin, Unreadable

if TYPE_CHECKING:
    from pathlib import Path

    from crossload.plugin import SavedFile

#: The only packages whose versions a folder's requirements can choose.
_PINNED = ("scikit-learn", "xgboost", "lightgbm", "pandas", "numpy", "scipy", "cloudpickle")
#: What MLflow writes beside the model.
_METADATA = (
    *("MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt", "constraints.txt"),
    *("metadata", "code", "input_example.json", "serving_input_example.json"),
)
_BOOSTERS = (xgboost.Plugin(), lightgbm.Plugin())


class Plugin(Library):
    def model_members(self, folder: Path) -> Collection[str]:
        if not (folder / "MLmodel").is_file():
            return ()
        from crossload.libraries.mlflow.folders import FLAVOURS, flavours_in

        stated = flavours_in(folder)
        names = (
            stated[name].get(FLAVOURS[name].file_key, "") for name in FLAVOURS if name in stated
        )
        return (*_METADATA, *(name.partition("/")[0] for name in names))

    def read_path(self, path: Path) -> SavedFile | None:
        if not (path / "MLmodel").is_file():
            return None
        from crossload.libraries.mlflow.folders import ModelFolder

        return ModelFolder(path)

    def identify(self, file: SavedFile) -> Identity | None:
        from crossload.libraries.mlflow.folders import ModelFolder

        if not isinstance(file, ModelFolder):
            return None
        from crossload.libraries.mlflow.user_files import CASES
        from crossload.portable.pickled.identity import identify_pickle

        claims = (library.identify(file.model) for library in _BOOSTERS)
        own = next(filter(None, claims), None) or identify_pickle(file.model)
        if own is None:
            raise Unreadable(
                f"its model {file.member} holds no object of a library that crossload knows"
            )
        settings = {**own.settings, "flavour": file.flavour_name, "copy suffix": own.copy_suffix}
        code = ["code"] if (file.folder / "code").is_dir() else []
        requires = own.requires or own.case.requires
        return Identity(CASES[own.case], settings, requires, suffix="", code_folders=code)

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        from crossload.libraries.mlflow.folders import ENVIRONMENT_FILES, MANIFEST, ModelFolder

        if not isinstance(file, ModelFolder):
            return
        for library in _BOOSTERS:
            library.infer_versions(file.model, origin)
        origin.state(file.flavour.distribution, file.stated_version, MANIFEST)
        origin.manifests.update({file.folder / name: _PINNED for name in ENVIRONMENT_FILES})
