"""Keras: its models in HDF5, SavedModel and `.keras` files and in pickles, and its Tokenizer."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Collection

from crossload.libraries.keras import formats
from crossload.libraries.keras.runtime import BACKENDS, PACKAGES
from crossload.plugin import Identity, Library, Objects, Origin, SavedFile
from crossload.portable.steps import release_of

#: The releases that have a Tokenizer in each module.
_TOKENIZERS = {
    "keras_preprocessing.text": ("keras-preprocessing", ">=1.0"),
    "keras.preprocessing.text": ("keras", "<2.13"),
    "keras.src.preprocessing.text": ("keras", ">=2.13,<3"),
    "keras.src.legacy.preprocessing.text": ("keras", ">=3"),
}


class Plugin(Library):
    distributions = {name: name.replace("_core", "").replace("_", "-") for name in PACKAGES}
    wheels_only = ("tensorflow", "tensorflow-cpu", "h5py", "grpcio")
    own_warnings = (
        "^(Skipping variable loading|No training conf|Compiled the loaded)|destroy the mask"
    )

    def objects(self) -> Objects:
        from crossload.libraries.keras.objects import KerasObjects

        return KerasObjects()

    def model_members(self, folder: Path) -> Collection[str]:
        return formats.members_of(folder)

    def read_path(self, path: Path) -> SavedFile | None:
        return formats.read(path)

    def requirement(self, distribution: str) -> str:
        return "keras | tensorflow | tensorflow-cpu | keras-preprocessing"

    def identify(self, file: SavedFile) -> Identity | None:
        if not isinstance(file, formats.KerasFile):
            return None
        from crossload.libraries.keras.user_files import JaxFileCase, KerasFileCase, TorchFileCase

        path, settings = Path(file.name), file.settings()
        # Keras 3 goes by the name, so the copy has the format that its name stands for.
        suffix = next((one for one in formats.SUFFIXES if path.name.endswith(one)), "")
        is_named = suffix and path.is_file() and (file.has_model or suffix == file.suffix)
        identity = Identity(
            {"jax": JaxFileCase, "torch": TorchFileCase}.get(_chosen_backend(), KerasFileCase),
            settings,
            suffix=(suffix or path.suffix) if path.is_file() else "",
            copy_suffix=None if is_named else file.suffix or ".keras",
            has_known_writer=bool(file.version or file.releases),
            side_files=file.side_files,
        )
        whole = replace(identity, copy_suffix=".keras", side_files=())
        return replace(identity, formats={"keras": whole})

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        if isinstance(file, formats.KerasFile):
            origin.infer("keras", file.releases, "the layout of the file")
            _state(file.version, origin)
            if not (file.has_model or file.side_files):
                # Only a file that names a Python is given all of --script.
                origin.pythons = (_python_for(release_of(file.version or "3")),)
        for module in origin.modules & _TOKENIZERS.keys():
            origin.infer(*_TOKENIZERS[module], f"the module {module}")
        for call in file.calls() if origin.packages & set(PACKAGES) else ():
            if formats.is_pickled_model(call):
                _state(formats.version_in_pickle(call), origin)


def _state(version: str, origin: Origin) -> None:
    if version.endswith("-tf"):
        origin.infer("tensorflow", "<2.3", f"the version {version} of tf.keras")
    if (2, 16) <= release_of(version) < (3,):
        origin.infer("keras", "2.15.0", f"tf_keras {version}, which continues it")
    else:
        origin.state("keras", version.replace("-tf", ""))


def _python_for(release: tuple[int, ...]) -> str:
    """As in constraints.toml."""
    lasts = {(2, 4): "3.7", (2, 8): "3.8", (2, 12): "3.10", (3,): "3.11"}
    return next((python for last, python in lasts.items() if release < last), "3.12")


def _chosen_backend() -> str:
    """A worker has neither the user's variables nor their home folder."""
    settings = Path(os.environ.get("KERAS_HOME") or Path.home() / ".keras", "keras.json")
    text = settings.read_text("utf-8") if settings.is_file() else ""
    return os.environ.get("KERAS_BACKEND") or next((b for b in BACKENDS if f'"{b}"' in text), "")
