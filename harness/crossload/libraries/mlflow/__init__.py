"""MLflow's model folders. MLflow itself is needed only for a pyfunc class."""

from __future__ import annotations

from typing import TYPE_CHECKING, Collection

from crossload.libraries import lightgbm, skops, torch, xgboost
from crossload.plugin import Identity, Library, Origin, Unreadable

if TYPE_CHECKING:
    from pathlib import Path

    from crossload.plugin import SavedFile

#: The packages whose versions a folder's requirements can choose, besides those of the reader.
_PINNED = ("scikit-learn", "xgboost", "lightgbm", "pandas", "numpy", "scipy", "cloudpickle")
#: What MLflow writes beside the model.
_METADATA = (
    *("MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt", "constraints.txt"),
    *("metadata", "code", "input_example.json", "serving_input_example.json"),
)
_BOOSTERS = (xgboost.Plugin(), lightgbm.Plugin())


class Plugin(Library):
    distributions = {"mlflow": "mlflow-skinny"}

    def model_members(self, folder: Path) -> Collection[str]:
        if not (folder / "MLmodel").is_file():
            return ()
        from crossload.libraries.mlflow.folders import FLAVOURS, PYFUNC, PYFUNC_KEYS, flavours_in

        stated = flavours_in(folder)
        names = [stated[name].get(FLAVOURS[name].file_key, "") for name in FLAVOURS.keys() & stated]
        if not names:
            own = (stated.get(PYFUNC, {}).get(key) for key in PYFUNC_KEYS)
            names = [name.replace("\\", "/").rpartition("/")[2] for name in own if name]
            names += ["artifacts"] if names else []
        return (*_METADATA, *(name.partition("/")[0] for name in names))

    def read_path(self, path: Path) -> SavedFile | None:
        if not (path / "MLmodel").is_file():
            return None
        from crossload.libraries.mlflow.folders import read_folder

        return read_folder(path)

    def identify(self, file: SavedFile) -> Identity | None:
        from crossload.libraries.mlflow.folders import EXPORTED, ModelFolder, PyfuncFolder

        if not isinstance(file, (ModelFolder, PyfuncFolder)):
            return None
        from crossload.libraries.mlflow.exported import ExportedCase
        from crossload.libraries.mlflow.pyfunc import PyfuncCase
        from crossload.libraries.mlflow.user_files import CASES
        from crossload.portable.pickled.identity import identify_pickle

        code = ["code"] if (file.folder / "code").is_dir() else []
        if isinstance(file, PyfuncFolder):
            return Identity(
                PyfuncCase, {"pickles": list(file.pickled)}, suffix="", code_folders=code
            )
        claims = (one.identify(file.model) for one in (*_BOOSTERS, skops.Plugin(), torch.Plugin()))
        own = Identity(ExportedCase) if file.model.kind == EXPORTED else None
        own = own or next(filter(None, claims), None) or identify_pickle(file.model)
        if own is None or own.case not in CASES:
            raise Unreadable(
                f"its model {file.member} is in a form that crossload does not read in a folder",
                "Give the model's own file in that folder.",
            )
        settings = {**own.settings, "flavour": file.flavour_name, "copy suffix": own.copy_suffix}
        requires = own.requires or own.case.requires
        return Identity(CASES[own.case], settings, requires, suffix="", code_folders=code)

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        from crossload.libraries.mlflow import folders

        if isinstance(file, folders.PyfuncFolder):
            origin.modules.update(["mlflow", *filter(None, [file.script.stem])])
            origin.companions.update(("pandas", *(["joblib"] if file.pickled else [])))
        elif isinstance(file, folders.ModelFolder):
            for library in _BOOSTERS:
                library.infer_versions(file.model, origin)
            origin.state(file.flavour.distribution, file.stated_version, folders.MANIFEST)
            origin.state("skops", file.model.versions.get("skops"))
            origin.companions.update(["numpy"] if file.flavour_name == "pytorch" else [])
        else:
            return
        origin.manifests.update({file.folder / n: _PINNED for n in folders.ENVIRONMENT_FILES})
